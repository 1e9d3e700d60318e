#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "lakefeed/delta/edit/options.h"

// Applies inserted and retracted rows to a table that needs no key.
namespace lakefeed::delta {

struct SinkOptions {
  /// How far each source has been read, by the name of its `txn` action.
  /// Without a base version, changes whose positions the table has reached are not applied.
  std::map<std::string, int64_t> positions;
  /// The data is the table's whole new content, and not its changes.
  bool replace = false;
  /// The version that the changes were computed against; -1 for no table.
  std::optional<int64_t> base_version;
  std::optional<std::string> change_column;
  bool all_must_match = true;
  bool commit_positions = false;  ///< Even if no row changes.
  bool deletion_vectors = true;
  WriteOptions write;
};

SinkOptions ParseSinkOptions(Arguments& in);

/// Makes one commit or none, and creates the table if need be. `data` is read at most once.
/// The counts are `inserted`, `deleted`, `unmatched`, and `replayed` if the positions were known.
Result<Outcome> WriteChanges(storage::StoragePtr storage, const ReaderPtr& data,
                             const SinkOptions& options, Context& context);

/// The same for a front end, as PerformWrite is.
Result<Json> PerformWriteChanges(const Json& arguments, const ReaderPtr& data, Context& context);

}  // namespace lakefeed::delta
