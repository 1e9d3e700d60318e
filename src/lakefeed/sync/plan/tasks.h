#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lakefeed/db/pool.h"
#include "lakefeed/sync/job.h"

namespace lakefeed::sync {

/// One table of a job, with both of its ends named.
struct Task {
  const TableSpec* spec = nullptr;
  std::string name;
  std::string source;
  std::string destination;
  /// The watermark's key, and then those that other ways to name the source would give.
  Names watermark_keys;
  db::Selector selector;  ///< For Delta, `table` is a location.
  db::TableName from;
  db::TableName to;
  std::string place;  ///< Equal for tasks with one destination.
  int64_t estimated_rows = 0;
  bool from_pattern = false;
  bool selected = true;
};

/// Whether a database destination keeps watermarks or staged rows in it. Patterns pass over it.
bool IsOurOwn(const db::TableName& table);

/// Empty if the task keeps none.
std::string CurrentTableOf(const Job& job, const Task& task);

bool WritesToItsSource(const Job& job);

struct Tasks {
  std::vector<Task> all;       ///< In the job's order.
  std::string default_schema;  ///< The source's.
  bool in_turn = false;        ///< One may read what another writes.
};

/// `job` must outlive the tasks. `pool` is the source's.
Result<Tasks> PlanTasks(const Job& job, const std::shared_ptr<db::Pool>& pool, Context& context);

}  // namespace lakefeed::sync
