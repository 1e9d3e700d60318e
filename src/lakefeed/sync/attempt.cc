#include "lakefeed/sync/attempt.h"

#include "lakefeed/sync/lake/lake_source.h"
#include "lakefeed/sync/plan/names.h"

namespace lakefeed::sync {

Result<std::unique_ptr<db::Source>> Attempt::OpenSource(const db::Selector& selector) const {
  if (job.source.engine)
    return db::OpenSource(job.source.locator, selector, context.cancellation());
  ARROW_ASSIGN_OR_RAISE(auto storage,
                        storage::OpenStorage(selector.table, job.source.storage_options));
  ARROW_ASSIGN_OR_RAISE(const delta::Table table, delta::Table::Open(std::move(storage)));
  ARROW_ASSIGN_OR_RAISE(const Budget share, budget());
  return LakeSource(table, DisplayName(task.from), share, context);
}

Transform Attempt::CountingTransform() const {
  return [this](const BatchPtr& rows) {
    result.rows_read += rows->num_rows();
    return transform(rows);
  };
}

Status Attempt::NoteBatch() const {
  ++result.batches;
  return on_batch ? About("on_batch", on_batch(ToJson(result))) : Status::OK();
}

}  // namespace lakefeed::sync
