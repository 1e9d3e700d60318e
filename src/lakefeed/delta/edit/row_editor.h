#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "lakefeed/core/row_set.h"
#include "lakefeed/delta/edit/copy_note.h"
#include "lakefeed/delta/write/table_writer.h"

namespace lakefeed::delta {

/// The one operation behind every change to rows: remove these positions from these files, and add
/// these rows. It writes change data if the table asks for it. Each worker may call it at once.
class RowEditor {
 public:
  /// `use_vectors` is empty to follow the table's `delta.enableDeletionVectors`.
  RowEditor(Transaction& transaction, const FileOptions& files, const Budget& budget,
            Context& context, std::optional<bool> use_vectors);

  /// The table to read from: the transaction's base under its planned definition.
  const Table& table() const { return table_; }
  /// The columns of rows that are passed in: the table's, then any row ids.
  const SchemaPtr& schema() const { return schema_; }
  const Budget& budget() const { return budget_; }
  Context& context() const { return context_; }
  Transaction& transaction() const { return transaction_; }
  /// Whether Update and NoteDeleted need the rows as they were.
  bool records_changes() const { return records_changes_; }

  Status Insert(int worker, const BatchPtr& rows);
  Status Update(int worker, const BatchPtr& before, const BatchPtr& after);
  Status NoteDeleted(int worker, const BatchPtr& rows);

  /// Call it once for each file, with the positions of its updated and deleted rows. A file that
  /// has then lost more than `max_vector_share` of its rows is rewritten, even with vectors on.
  Status RemoveRows(int worker, const DataFile& file, RowSet positions,
                    double max_vector_share = 1);

  /// Ends all files, and returns the numbers of rows inserted, updated and deleted.
  Result<std::map<std::string, int64_t>> Finish();

  /// `options` with what the commit should say about the rows that were copied. After Finish.
  CommitOptions WithCopyNote(CommitOptions options) const;

 private:
  struct Writers {
    TableWriter rows;
    TableWriter copies;
    TableWriter changes;
  };

  Status Record(int worker, const BatchPtr& rows, std::string_view change);
  Status CopyOthers(int worker, const DataFile& file, const RowSet& removed);
  Status AddWithVector(const DataFile& file, const RowSet& deleted, int64_t rows);

  Transaction& transaction_;
  Budget budget_;
  Context& context_;
  Table table_;
  SchemaPtr schema_;
  bool records_changes_;
  bool use_vectors_;
  CopyRecorder copied_;
  std::deque<Writers> writers_;
  std::atomic<int64_t> inserted_ = 0;
  std::atomic<int64_t> updated_ = 0;
  std::atomic<int64_t> removed_ = 0;
};

/// The files of `transaction`'s base, to be read under the definition that it plans.
Table PlannedTable(const Transaction& transaction);

}  // namespace lakefeed::delta
