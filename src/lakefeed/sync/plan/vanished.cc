#include "lakefeed/sync/plan/vanished.h"

#include <algorithm>
#include <set>

#include "lakefeed/db/tables.h"
#include "lakefeed/sync/lake/listing.h"
#include "lakefeed/sync/plan/entry.h"

namespace lakefeed::sync {

Result<Names> FindVanished(const Job& job, const Tasks& tasks,
                           const std::shared_ptr<db::Pool>& target_pool,
                           const Cancellation& cancellation) {
  std::vector<Entry> patterns;
  for (const TableSpec& spec : job.tables) {
    const Entry entry(job, spec, tasks.default_schema);
    if (entry.is_pattern()) patterns.push_back(entry);
  }
  if (patterns.empty()) return Names();
  db::TableList list;
  if (job.target.engine) {
    ARROW_ASSIGN_OR_RAISE(list, db::ListTables(job.target.locator, target_pool, cancellation));
  }
  const std::string default_schema = list.default_schema;
  std::set<std::string> filled;
  for (const Task& task : tasks.all) filled.insert(PlaceOf(job, task.to, default_schema));
  std::set<std::string> current_tables;
  for (const Task& task : tasks.all)
    current_tables.insert(NormalLocation(CurrentTableOf(job, task)));
  const auto is_left_over = [&](const db::TableName& table) {
    return !current_tables.contains(NormalLocation(LocationOf(job.target.locator, table))) &&
           !IsOurOwn(table) && !filled.contains(PlaceOf(job, table, default_schema)) &&
           std::ranges::any_of(patterns, [&](const Entry& entry) {
             return entry.CouldFill(table, default_schema);
           });
  };
  if (!job.target.engine) {
    ARROW_ASSIGN_OR_RAISE(list, ListLake(job.target, is_left_over, cancellation));
  }
  Names vanished;
  for (const db::ListedTable& table : list.tables) {
    if (!table.is_view && is_left_over(table.name)) vanished.push_back(DisplayName(table.name));
  }
  return vanished;
}

}  // namespace lakefeed::sync
