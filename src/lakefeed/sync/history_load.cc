#include "lakefeed/sync/history_load.h"

#include <mutex>
#include <utility>

#include "lakefeed/delta/log/schema.h"
#include "lakefeed/sync/expectations.h"
#include "lakefeed/sync/lake/findings.h"
#include "lakefeed/sync/lake/sql_types.h"
#include "lakefeed/sync/plan/names.h"
#include "lakefeed/sync/rows/before_shaping.h"
#include "lakefeed/sync/rows/transformed.h"

namespace lakefeed::sync {
namespace {

Result<std::unique_ptr<db::Source>> Open(const Attempt& attempt, const db::Selector& selector,
                                         const SchemaPtr& stored) {
  ARROW_ASSIGN_OR_RAISE(std::unique_ptr<db::Source> source, attempt.OpenSource(selector));
  if (!attempt.transform) return source;
  const history::ShapeOptions& shape = attempt.spec().load.shape;
  ARROW_ASSIGN_OR_RAISE(const Budget budget, attempt.budget());
  attempt.result.rows_read = 0;
  auto rows = Transformed(*source, attempt.spec(),
                          {attempt.CountingTransform(), shape.filter.value_or(""),
                           stored ? BeforeShaping(*stored, source->relation(), shape) : nullptr},
                          budget, attempt.context);
  if (rows.ok()) ARROW_RETURN_NOT_OK(source->ConfirmSnapshot());
  return rows;
}

history::LoadHooks HooksFor(const Attempt& attempt) {
  history::LoadHooks hooks;
  if (attempt.transform || !attempt.job.source.engine) {
    hooks.open_source = [&](const db::Selector& selector, const SchemaPtr& stored, Context&) {
      return Open(attempt, selector, stored);
    };
  }
  if (const db::Expectations& expect = attempt.spec().expect; !expect.empty()) {
    hooks.check = [&](const delta::Table& table, const Budget& budget, Context& context) {
      ARROW_ASSIGN_OR_RAISE(const db::Findings findings, Examine(table, expect, budget, context));
      attempt.result.expectations_failed = FailedExpectations(expect, findings);
      return Verdict(attempt.result.expectations_failed);
    };
  }
  hooks.on_batch = [&, mutex = std::make_shared<std::mutex>()](int64_t rows) {
    const std::scoped_lock lock(*mutex);
    if (!attempt.transform) attempt.result.rows_read += rows;
    return attempt.NoteBatch();
  };
  return hooks;
}

}  // namespace

Result<history::LoadOptions> LoadOptionsFor(const Attempt& attempt) {
  const Job& job = attempt.job;
  const TableSpec& spec = attempt.spec();
  history::LoadOptions options = spec.load;
  options.source = job.source.locator;
  options.selector = attempt.task.selector;
  options.selector.pool = attempt.source_pool;
  options.target = LocationOf(job.target.locator, attempt.task.to);
  options.current_table = CurrentTableOf(job, attempt.task);
  options.storage_options = job.target.storage_options;
  options.workers_is_limit = !spec.load.workers;
  options.workers = attempt.workers;
  options.memory_bytes = attempt.memory_bytes;
  options.dry_run = job.dry_run;
  options.batch_rows = spec.batch_rows;
  if (options.delta_column.empty()) options.delta_column = spec.incremental.column;
  for (const auto& [column, sql_type] : spec.type_overrides) {
    ARROW_ASSIGN_OR_RAISE(const TypePtr type, DeltaTypeForSql(sql_type));
    options.shape.types[column] = delta::TypeName(*type);
  }
  if (attempt.transform) {
    // The filter is applied before the load sees what the table has recorded.
    options.shape.filter = options.shape.filter.value_or("");
    options.shape.transformed = true;
  }
  options.hooks = HooksFor(attempt);
  return options;
}

Status Record(const Attempt& attempt, const Result<history::LoadResult>& load) {
  TableResult& result = attempt.result;
  if (IsKind(load.status(), ErrorKind::kCheckFailed) && result.expectations_failed.empty())
    result.expectations_failed = {"max_deletes: " + UserMessage(load.status())};
  ARROW_RETURN_NOT_OK(load.status());
  result.load = *load;
  result.version = load->version;
  result.changes = {.table_created = load->created,
                    .columns_added = load->columns_added,
                    .columns_dropped = load->columns_dropped};
  if (load->dry_run) return Status::OK();
  result.rows_written = load->inserted + load->updated + load->deleted;
  if (attempt.spec().load.mode != history::Mode::kMirror) result.rows_soft_deleted = load->deleted;
  return Status::OK();
}

}  // namespace lakefeed::sync
