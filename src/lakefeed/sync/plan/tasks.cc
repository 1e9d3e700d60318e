#include "lakefeed/sync/plan/tasks.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "lakefeed/db/same_database.h"
#include "lakefeed/db/tables.h"
#include "lakefeed/storage/location.h"
#include "lakefeed/sync/copy/sink_plan.h"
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

  Result<Tasks> Plan() {
    std::vector<Task> named(job_.tables.size());
    for (const TableSpec& spec : job_.tables) {
      const Entry& entry = entries_.emplace_back(job_, spec, list_.default_schema);
      if (entry.is_pattern()) continue;
      ARROW_ASSIGN_OR_RAISE(named[entries_.size() - 1], Named(entry));
    }
    std::vector<Task> tasks;
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (entries_[i].is_pattern()) {
        ARROW_RETURN_NOT_OK(Expand(entries_[i], tasks));
      } else {
        tasks.push_back(std::move(named[i]));
      }
    }
    if (WritesToItsSource(job_)) ARROW_RETURN_NOT_OK(DropOwnCopies(tasks));
    DropRepeats(tasks);
    ARROW_RETURN_NOT_OK(CheckDestinations(tasks));
    ARROW_RETURN_NOT_OK(CheckCurrentTables(tasks));
    ARROW_RETURN_NOT_OK(NameWatermarks(tasks));
    ARROW_RETURN_NOT_OK(Select(tasks));
    return Tasks{std::move(tasks), list_.default_schema, in_turn_};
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

  // The target's user may have another default schema. A MySQL target may not exist yet.
  Result<std::string> TargetDefault() const {
    if (!job_.target.engine || job_.target.locator == job_.source.locator)
      return list_.default_schema;
    const auto list = db::ListTables(job_.target.locator, nullptr, context_.cancellation());
    if (IsKind(list.status(), ErrorKind::kUnavailable)) return list.status();
    return list.ok() ? list->default_schema : "";
  }

  // Else each run would copy the last run's copies.
  Status DropOwnCopies(std::vector<Task>& tasks) {
    ARROW_ASSIGN_OR_RAISE(const std::string target_default, TargetDefault());
    const auto origin = [&](const Task& task) {
      return PlaceOf(job_, task.from, list_.default_schema);
    };
    std::set<std::string> written;
    std::set<std::string> copies;
    for (Task& task : tasks) {
      const std::string place = PlaceOf(job_, task.to, target_default);
      if (task.spec->query.empty() && origin(task) == place) {
        return Fail(
            ErrorKind::kUsage,
            "{} would be copied onto itself; give another target, a destination or a table_prefix",
            task.source);
      }
      // A bare name would be looked for along the search path, and the source found.
      if (task.to.schema.empty() && target_default != list_.default_schema)
        task.to.schema = target_default;
      written.insert(place);
      if (task.from_pattern) copies.insert(place);
    }
    std::erase_if(tasks, [&](const Task& task) {
      return task.from_pattern && copies.contains(origin(task));
    });
    in_turn_ = std::ranges::any_of(tasks, [&](const Task& task) {
      return !task.spec->query.empty() || written.contains(origin(task));
    });
    return Status::OK();
  }

  const Entry& EntryOf(const Task& task) const { return entries_[task.spec - job_.tables.data()]; }

  // Of patterns that take one table to one place, the narrower has it, and else the first.
  void DropRepeats(std::vector<Task>& tasks) const {
    std::map<std::pair<db::TableName, std::string>, const Entry*> owners;
    for (const Task& task : tasks) {
      if (!task.from_pattern) continue;
      const Entry*& owner = owners[{task.from, task.place}];
      if (owner == nullptr || EntryOf(task).IsNarrowerThan(*owner)) owner = &EntryOf(task);
    }
    std::erase_if(tasks, [&](const Task& task) {
      return task.from_pattern && owners[{task.from, task.place}] != &EntryOf(task);
    });
  }

  // A table that leaves a pattern for an entry of its own must find its watermark again.
  Names WatermarkKeys(const Task& task) const {
    const Incremental& options = task.spec->incremental;
    if (!options.key.empty()) return {options.key};
    Names sources = {task.source};
    if (task.spec->query.empty()) {
      sources.push_back(DisplayName(task.from));
      const std::string& chosen = job_.source.default_schema;
      if (task.from.schema == (chosen.empty() ? list_.default_schema : chosen))
        sources.push_back(DisplayName({"", task.from.name}));
    }
    Names keys;
    for (const std::string& source : sources) {
      std::string key = fmt::format("{}->{}:{}", source, task.destination, options.column);
      if (!Contains(keys, key)) keys.push_back(std::move(key));
    }
    return keys;
  }

  static bool IsKeyOfAnother(const Task& task, const std::vector<Task>& tasks) {
    const std::string& key = task.spec->incremental.key;
    return !key.empty() && std::ranges::any_of(tasks, [&](const Task& other) {
      return other.place != task.place && other.spec->incremental.key == key;
    });
  }

  // Under one watermark, each table would skip the rows below the other's.
  Status NameWatermarks(std::vector<Task>& tasks) const {
    std::map<Names, const Task*> users;
    for (Task& task : tasks) {
      const TableSpec& spec = *task.spec;
      if (spec.incremental.column.empty() || !spec.copy_mode) continue;
      // A replacing mode only moves a watermark on, and a given key could be another table's.
      const bool replaces = Replaces(*spec.copy_mode);
      if (replaces && IsKeyOfAnother(task, tasks)) continue;
      task.watermark_keys = WatermarkKeys(task);
      if (replaces) continue;
      const std::string file = std::filesystem::path(spec.incremental.store).lexically_normal();
      const bool is_in_commit = file.empty() && !job_.target.engine;
      for (const std::string& key : task.watermark_keys) {
        const auto [first, is_new] =
            users.emplace(Names{file, is_in_commit ? task.place : "", key}, &task);
        if (is_new) continue;
        return Fail(ErrorKind::kUsage,
                    "{} and {} would share the watermark '{}', and miss rows; {}",
                    first->second->name, task.name, key,
                    task.from_pattern ? "leave watermark_key out of a pattern"
                                      : "give each a watermark_key of its own");
      }
    }
    return Status::OK();
  }

  // Entries that name one destination mean it, and run in turn. A pattern may do so by accident.
  static Status CheckDestinations(const std::vector<Task>& tasks) {
    std::map<std::string, const Task*> taken;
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

  Status CheckCurrentTables(const std::vector<Task>& tasks) const {
    std::map<std::string, const Task*> taken;
    for (const Task& task : tasks)
      taken.emplace(NormalLocation(LocationOf(job_.target.locator, task.to)), &task);
    for (const Task& task : tasks) {
      const std::string location = CurrentTableOf(job_, task);
      if (location.empty()) continue;
      const auto [first, is_new] = taken.emplace(NormalLocation(location), &task);
      if (is_new) continue;
      return Fail(
          ErrorKind::kUsage,
          "the current table of {} would go to {}, which is {}'s; give it another 'current'",
          task.source, location, first->second->source);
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
  std::vector<Entry> entries_;
  std::set<db::TableName> has_own_entry_;
  bool in_turn_ = false;
};

}  // namespace

bool WritesToItsSource(const Job& job) {
  if (job.source.engine != job.target.engine) return false;
  if (job.source.engine) return db::IsSameDatabase(job.source.locator, job.target.locator);
  if (storage::IsRemote(job.source.locator) || storage::IsRemote(job.target.locator))
    return Strip(job.source.locator, "/") == Strip(job.target.locator, "/");
  std::error_code ignored;
  return std::filesystem::equivalent(storage::LocalPath(job.source.locator).ValueOr(""),
                                     storage::LocalPath(job.target.locator).ValueOr(""), ignored);
}

std::string CurrentTableOf(const Job& job, const Task& task) {
  const CurrentPlace& current = task.spec->current;
  if (current.kind == CurrentPlace::Kind::kBeside)
    return LocationOf(job.target.locator, {task.to.schema, task.to.name + "_current"});
  return current.kind == CurrentPlace::Kind::kUnder ? LocationOf(current.location, task.to)
                                                    : current.location;
}

bool IsOurOwn(const db::TableName& table) {
  return table.name == "__syncdb_watermarks" || table.name.starts_with("__lakefeed_");
}

Result<Tasks> PlanTasks(const Job& job, const std::shared_ptr<db::Pool>& pool, Context& context) {
  ARROW_ASSIGN_OR_RAISE(db::TableList list, ListSource(job, pool, context.cancellation()));
  return Planner(job, std::move(list), context).Plan();
}

}  // namespace lakefeed::sync
