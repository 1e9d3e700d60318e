#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "lakefeed/delta/write/transaction.h"
#include "lakefeed/history/care/chore.h"

namespace lakefeed::history {

struct Removal {
  std::vector<delta::DataFile> files;
  SchemaPtr fields;
  /// Says which rows of a batch go. It gets `fields` and perhaps more, and the number of the file's
  /// rows before the batch. It is called on several threads.
  std::function<Result<std::vector<bool>>(const delta::DataFile&, const BatchPtr&, int64_t)> choose;
  Names key;  ///< New files get statistics for it.
  /// Whether to rewrite every file that has a deletion vector, for the rows that this hides.
  bool purges_vectors = false;
};

/// Replaces each file that has a chosen row by a copy without those, and adds to the counts of
/// `result`. It writes no change data.
Status RemoveRows(const Removal& removal, const ChoreAttempt& attempt,
                  delta::Transaction& transaction, ChoreResult& result);

}  // namespace lakefeed::history
