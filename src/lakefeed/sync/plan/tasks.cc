#include "lakefeed/sync/plan/tasks.h"

#include <algorithm>
#include <map>
#include <set>

#include "lakefeed/db/tables.h"
#include "lakefeed/sync/lake/listing.h"
#include "lakefeed/sync/plan/entry.h"

namespace lakefeed::sync {
namespace {

Result<db::TableList> ListSource(const Job& job, const std::shared_ptr<db::Pool>& pool,
                                 const Cancellation& cancellation) {
  if (job.source.engine) return db::ListTables(job.source.locator, pool, cancellation);
  std::vector<Entry> patterns;
  for (const TableSpec& spec : job.tables) {
    if (const Entry entry(job, spec, ""); entry.is_pattern()) patterns.push_back(entry);
  }
  if (patterns.empty()) return db::TableList();
  const auto wanted = [&](const db::TableName& table) {
    return std::ranges::any_of(patterns, [&](const Entry& entry) {
      return table.name.empty() ? Matches(entry.source().schema, table.schema) : entry.Takes(table);
    });
  };
  return ListLake(job.source, wanted, cancellation);
}

/// A name is taken as it stands before it is split, and then in any letter case.
const db::ListedTable* Find(const db::TableList& list, const Entry& entry,
                            const std::string& default_schema) {
  const auto only = [&](const auto& is_it) -> const db::ListedTable* {
    if (std::ranges::count_if(list.tables, is_it, &db::ListedTable::name) != 1) return nullptr;
    return &*std::ranges::find_if(list.tables, is_it, &db::ListedTable::name);
  };
  const db::TableName& split = entry.source();
  for (const db::TableName& name : {split, db::TableName{default_schema, entry.spec().source}}) {
    if (const auto* found = only([&](const db::TableName& table) { return table == name; }))
      return found;
  }
  const std::string folded = FoldCase(DisplayName(split));
  return only([&](const db::TableName& table) { return FoldCase(DisplayName(table)) == folded; });
}

class Planner {
 public:
  Planner(const Job& job, db::TableList list, Context& context)
      : job_(job), list_(std::move(list)), context_(context) {}

  Result<std::vector<Task>> Plan() {
    std::vector<Entry> entries;
    std::vector<Task> named(job_.tables.size());
    for (const TableSpec& spec : job_.tables) {
      const Entry& entry = entries.emplace_back(job_, spec, list_.default_schema);
      if (entry.is_pattern()) continue;
      ARROW_ASSIGN_OR_RAISE(named[entries.size() - 1], Named(entry));
    }
    std::vector<Task> tasks;
    for (size_t i = 0; i < entries.size(); ++i) {
      if (entries[i].is_pattern()) {
        ARROW_RETURN_NOT_OK(Expand(entries[i], tasks));
      } else {
        tasks.push_back(std::move(named[i]));
      }
    }
    if (WritesToItsSource(job_)) ARROW_RETURN_NOT_OK(DropOwnCopies(tasks));
    ARROW_RETURN_NOT_OK(CheckDestinations(tasks));
    ARROW_RETURN_NOT_OK(Select(tasks));
    return tasks;
  }

 private:
  Task Make(const Entry& entry, const db::ListedTable& table) const {
    const db::TableName to = entry.DestinationOf(table.name);
    return {.spec = &entry.spec(),
            .name = table.name.name,
            .source = DisplayName(table.name),
            .destination = DisplayName(to),
            .selector = {.table = table.selector},
            .from = table.name,
            .to = to,
            .place = PlaceOf(job_, to, ""),
            .estimated_rows = table.estimated_rows,
            .from_pattern = entry.is_pattern()};
  }

  // A table that is not listed is left for the source to find, or to explain.
  db::ListedTable Unlisted(const Entry& entry) const {
    const db::TableName& name = entry.source();
    if (!job_.source.engine) return {name, LocationOf(job_.source.locator, name)};
    return {name, job_.source.default_schema.empty() ? entry.spec().source
                                                     : db::QuoteTable(*job_.source.engine, name)};
  }

  Result<Task> Named(const Entry& entry) {
    const TableSpec& spec = entry.spec();
    const bool is_query = !spec.query.empty();
    if (is_query && !job_.source.engine) {
      return Fail(ErrorKind::kUsage,
                  "{}: a query needs a database as the source; name a table, with a filter",
                  spec.name);
    }
    const db::ListedTable* listed = is_query ? nullptr : Find(list_, entry, list_.default_schema);
    Task task = Make(entry, listed != nullptr ? *listed : Unlisted(entry));
    task.name = spec.name;
    task.source = is_query ? spec.name : spec.source;
    if (!spec.destination.empty() && !SplitName(spec.destination).is_pattern)
      task.destination = spec.destination;
    if (is_query) task.selector = {.query = spec.query};
    if (!is_query) has_own_entry_.insert(task.from);
    return task;
  }

  Status Expand(const Entry& entry, std::vector<Task>& tasks) {
    const std::string& schema = entry.source().schema;
    const auto is_meant = [&](const std::string& name) { return Matches(schema, name); };
    if (!schema.empty() && std::ranges::none_of(list_.schemas, is_meant)) {
      return Fail(ErrorKind::kUsage, "the source has no schema '{}'; it has {}", schema,
                  list_.schemas.empty() ? "none" : Join(list_.schemas));
    }
    bool any = false;
    for (const db::ListedTable& table : list_.tables) {
      if (table.is_view || !entry.Takes(table.name) || IsOurOwn(table.name)) continue;
      // Of two schemas that differ only in letter case, the one that is named is meant.
      if (table.name.schema != schema && Contains(list_.schemas, schema)) continue;
      any = true;
      if (!has_own_entry_.contains(table.name)) tasks.push_back(Make(entry, table));
    }
    if (!any) context_.Notice(fmt::format("no table matches '{}'", entry.spec().source));
    return Status::OK();
  }

  // Else each run would copy the last run's copies.
  Status DropOwnCopies(std::vector<Task>& tasks) const {
    const auto place = [&](const db::TableName& table) {
      return PlaceOf(job_, table, list_.default_schema);
    };
    std::set<std::string> copies;
    for (const Task& task : tasks) {
      if (!task.from_pattern) continue;
      if (place(task.from) == place(task.to)) {
        return Fail(
            ErrorKind::kUsage,
            "{} would be copied onto itself; give another target, a destination or a table_prefix",
            task.source);
      }
      copies.insert(place(task.to));
    }
    std::erase_if(tasks, [&](const Task& task) {
      return task.from_pattern && copies.contains(place(task.from));
    });
    return Status::OK();
  }

  // Entries that name one destination mean it, and run in turn. A pattern may do so by accident.
  Status CheckDestinations(std::vector<Task>& tasks) const {
    std::map<std::string, const Task*> taken;
    std::set<std::pair<db::TableName, std::string>> routes;
    std::erase_if(tasks, [&](const Task& task) {
      return !routes.emplace(task.from, task.place).second && task.from_pattern;
    });
    for (const Task& task : tasks) {
      if (task.to.name.empty()) {
        return Fail(ErrorKind::kUsage, "{}: '{}' names no table; write it as SCHEMA.TABLE",
                    task.name, task.destination);
      }
      const auto [first, is_new] = taken.emplace(task.place, &task);
      if (is_new || !(task.from_pattern || first->second->from_pattern)) continue;
      return Fail(ErrorKind::kUsage,
                  "{} and {} would both go to {}; exclude one, or give it a destination of its own",
                  first->second->source, task.source, task.destination);
    }
    return Status::OK();
  }

  Status Select(std::vector<Task>& tasks) const {
    for (Task& task : tasks) task.selected = job_.select.empty();
    for (const std::string& pattern : job_.select) {
      bool any = false;
      for (Task& task : tasks) {
        const Names names = {task.spec->name, task.name, task.source, task.from.name,
                             DisplayName(task.from)};
        if (std::ranges::none_of(names, [&](const auto& name) { return Matches(pattern, name); }))
          continue;
        task.selected = true;
        any = true;
      }
      if (any) continue;
      return Fail(ErrorKind::kUsage,
                  "--select '{}' matches no table of the job; see them with --dry-run", pattern);
    }
    return Status::OK();
  }

  const Job& job_;
  db::TableList list_;
  Context& context_;
  std::set<db::TableName> has_own_entry_;
};

}  // namespace

bool WritesToItsSource(const Job& job) {
  return db::ResolveLocator(job.source.locator) == db::ResolveLocator(job.target.locator);
}

bool IsOurOwn(const db::TableName& table) {
  return table.name == "__syncdb_watermarks" || table.name.starts_with("__lakefeed_");
}

Result<Tasks> PlanTasks(const Job& job, const std::shared_ptr<db::Pool>& pool, Context& context) {
  ARROW_ASSIGN_OR_RAISE(db::TableList list, ListSource(job, pool, context.cancellation()));
  Tasks tasks{.default_schema = list.default_schema};
  ARROW_ASSIGN_OR_RAISE(tasks.all, Planner(job, std::move(list), context).Plan());
  return tasks;
}

}  // namespace lakefeed::sync
