#pragma once

#include <functional>
#include <memory>

#include "lakefeed/sync/plan/tasks.h"
#include "lakefeed/sync/result.h"

namespace lakefeed::sync {

/// One go at one table: what it may use, and where it reports.
struct Attempt {
  const Job& job;
  const Task& task;
  std::shared_ptr<db::Pool> source_pool;
  std::shared_ptr<db::Pool> target_pool;
  int workers = 1;
  int64_t memory_bytes = 0;
  Transform transform;  ///< This and the next may be empty.
  std::function<Status(const Json&)> on_batch;
  TableResult& result;
  Context& context;

  const TableSpec& spec() const { return *task.spec; }
  Result<Budget> budget() const { return Budget::Make(memory_bytes, workers); }

  /// Opens the job's source, be it a database or a Delta table.
  Result<std::unique_ptr<db::Source>> OpenSource(const db::Selector& selector) const;

  /// `transform`, which also counts the rows that it gets as read.
  Transform CountingTransform() const;

  /// Counts a batch, and tells `on_batch`. Not thread-safe.
  Status NoteBatch() const;
};

}  // namespace lakefeed::sync
