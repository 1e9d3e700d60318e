#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "lakefeed/delta/scan/scan.h"
#include "lakefeed/history/care/chore.h"
#include "lakefeed/history/format/erased_keys.h"
#include "lakefeed/history/format/history_table.h"

namespace lakefeed::history {

/// The rows that an erasure takes: every version of each key of which any version matches.
class ErasedRows {
 public:
  /// `identity` names the columns that tell whose a row is. By default they are the table's key,
  /// or else those that `where` reads.
  static Result<std::unique_ptr<ErasedRows>> Find(const ChoreAttempt& attempt,
                                                  const std::string& where, const Names& identity);

  ErasedRows(const ChoreAttempt& attempt, expr::Expression where);

  /// The table's, if a load made it.
  const Settings& settings() const { return settings_; }
  /// Whether batches begin with the system columns.
  bool has_history() const { return has_history_; }
  const SchemaPtr& fields() const { return fields_; }
  int64_t keys() const;
  /// The columns by which loads will know the rows.
  const Names& known_by() const;

  /// Which rows of a batch of fields() go. Thread-safe.
  Result<std::vector<bool>> Choose(const arrow::RecordBatch& batch) const;

  /// Lists the keys that loads must leave out.
  Status SaveInto(StringMap& properties) const;

 private:
  /// One way to tell rows apart: the identity, the key, or a former key.
  struct Definition {
    ErasedList found;
    /// Whether the condition reads only what a delete marker has under this key.
    bool markers_can_match = false;
  };
  class Batch;

  /// Gets the rows of each batch, one batch at a time.
  using Visit = std::function<Status(const Batch&, int64_t row)>;

  Status Define(const Names& given);
  size_t DefinitionOf(const Names& columns) const;
  /// That of the rows loaded at that time. Without a key then, that of the nearest key.
  size_t DefinitionAt(int64_t micros) const;
  Status ForEachRow(const std::vector<delta::DataFile>& files, const Visit& visit);
  Status Note(const Batch& batch, int64_t row, size_t definition);
  Status FindMatches();
  Status CrossChangeOfKey(size_t change, bool forwards);
  Status RefuseIfMasked() const;

  const ChoreAttempt& attempt_;
  expr::Expression where_;
  Settings settings_;
  bool has_history_ = false;
  std::vector<Definition> definitions_;
  size_t identity_ = SIZE_MAX;  ///< Only if there is one besides the key.
  bool identity_is_condition_ = false;
  SchemaPtr fields_;
  std::mutex mutex_;
};

}  // namespace lakefeed::history
