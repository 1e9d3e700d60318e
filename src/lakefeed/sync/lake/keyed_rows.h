#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lakefeed/core/row_spool.h"
#include "lakefeed/db/sink.h"
#include "lakefeed/delta/edit/row_editor.h"

namespace lakefeed::sync {

/// Gathers the rows and live keys of a plan that writes by key, and then merges them into a table.
class KeyedRows {
 public:
  /// `schema` has the columns to write, as the table has them. `plan` must outlive this.
  KeyedRows(const db::SinkPlan& plan, const SchemaPtr& schema, const Budget& budget);

  /// Batches have that schema. With `only_key`, all but the key's columns are NULL.
  Status Put(const BatchPtr& rows, bool only_key);

  /// Rows that would stay as they are, are not written again.
  Status MergeInto(delta::RowEditor& editor) const;

 private:
  Result<std::unique_ptr<RowSpool>> LastOfEachKey(Context& context) const;

  const db::SinkPlan& plan_;
  Budget budget_;
  std::shared_ptr<Spill> spill_;
  std::vector<int> key_;
  RowSpool keys_;
  RowSpool rows_;
};

/// SQL for the time that a soft delete sets.
std::string SoftDeleteTime(const db::SoftDelete& soft_delete);

}  // namespace lakefeed::sync
