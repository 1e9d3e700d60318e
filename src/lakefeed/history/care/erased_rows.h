#pragma once

#include <cstdint>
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
  int64_t keys() const { return definitions_.front().found.size(); }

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

  Status Define(Names identity);
  size_t DefinitionOf(const Names& columns) const;
  Status Collect(const std::vector<delta::DataFile>& files, bool by_identity);

  const ChoreAttempt& attempt_;
  expr::Expression where_;
  Settings settings_;
  bool has_history_ = false;
  std::vector<Definition> definitions_;  ///< The identity is the first.
  SchemaPtr fields_;
  std::mutex mutex_;
};

}  // namespace lakefeed::history
