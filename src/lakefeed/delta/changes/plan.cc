#include "lakefeed/delta/changes/plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "lakefeed/core/outage.h"
#include "lakefeed/core/parallel.h"
#include "lakefeed/delta/changes/lineage.h"
#include "lakefeed/delta/edit/copy_note.h"
#include "lakefeed/delta/log/column_mapping.h"
#include "lakefeed/delta/log/commit_info.h"
#include "lakefeed/delta/log/features.h"
#include "lakefeed/delta/log/listing.h"

namespace lakefeed::delta {
namespace {

constexpr std::string_view kRemedy =
    "start again from a snapshot, with --from snapshot or start=\"snapshot\"";

struct Commit {
  Actions actions;
  int64_t time_ms = 0;
};

Table WithoutFiles(const Table& table) { return {table.storage(), table.snapshot().Header()}; }

Status LogWasCleaned(const Table& table, int64_t version) {
  return ChangesAreGone(table, version, "its part of the log has been cleaned up");
}

/// Whether a commit's change data can be trusted to lead from one version's rows to the next's.
/// That of delta-rs has equal rows only once, and lacks updates that give a row that was there.
bool HasExactChangeData(const Actions& commit) {
  const auto names_delta_rs = [&](const char* member) {
    return StringMember(commit.commit_info, member).value_or("").starts_with("delta-rs");
  };
  return commit.ChangesData() && !names_delta_rs("engineInfo") && !names_delta_rs("clientVersion");
}

Result<Commit> ReadCommit(const Table& table, int64_t version, bool for_netting) {
  const auto read = [&]() -> Result<Commit> {
    ARROW_ASSIGN_OR_RAISE(Actions actions, table.ReadCommit(version));
    if (for_netting && !HasExactChangeData(actions)) actions.change_files.clear();
    if (const auto time = IntMember(actions.commit_info, "inCommitTimestamp"))
      return Commit{std::move(actions), *time};
    ARROW_ASSIGN_OR_RAISE(const auto file, table.storage()->Stat(CommitPath(version)));
    return Commit{std::move(actions), file.modified_ms};
  }();
  return IsKind(read.status(), ErrorKind::kNotFound) ? LogWasCleaned(table, version) : read;
}

/// The state before the oldest version that the log can still build, by undoing its commit.
Result<Table> Undo(const Table& table, bool for_netting) {
  ARROW_ASSIGN_OR_RAISE(Commit commit, ReadCommit(table, table.version(), for_netting));
  Actions& done = commit.actions;
  const auto is_readable = [&](const DataFile& file) {
    return !file.data_change || !done.change_files.empty() ||
           (!done.metadata &&
            file.partition_values.size() >= table.snapshot().metadata.partition_columns.size());
  };
  if (!std::ranges::all_of(done.removes, is_readable)) return LogWasCleaned(table, table.version());
  std::vector<Actions> undo = {{.adds = std::move(done.removes), .removes = std::move(done.adds)}};
  ARROW_ASSIGN_OR_RAISE(Snapshot before,
                        Replay(table.snapshot().ToActions(), std::move(undo), table.version() - 1));
  return Table(table.storage(), std::move(before));
}

Result<Table> StateBefore(const Table& end, int64_t start, bool for_netting) {
  if (start == 0) return Table(end.storage(), Snapshot());
  auto before = end.AtVersion(start - 1);
  if (before.ok() || IsOutageOrStop(before.status())) return before;
  ARROW_ASSIGN_OR_RAISE(const LogListing log, end.storage()->List(kLogFolder).Map(ParseListing));
  if (SegmentFor(log, start - 1).ok()) return before;
  if (!SegmentFor(log, start).ok()) return LogWasCleaned(end, start);
  ARROW_ASSIGN_OR_RAISE(const Table oldest, end.AtVersion(start));
  return Undo(oldest, for_netting);
}

/// Tells a rewrite as if it had been made by deletion vector.
void LeaveOutCopies(const CopyNote& note, std::vector<FileChange>& changes) {
  std::erase_if(changes, [&](const FileChange& change) {
    return !change.before && note.copies.contains(change.file().path);
  });
  for (FileChange& change : changes) {
    const auto vector = note.left_behind.find(change.file().path);
    if (change.after || vector == note.left_behind.end()) continue;
    DataFile marked = change.file();
    marked.deletion_vector = vector->second;
    change.after = std::move(marked);
  }
}

/// Follows the live files through the commits. A `remove` need not describe its file, and an `add`
/// may repeat one, so the actions alone do not tell what changed.
class Planner {
 public:
  explicit Planner(const Table& before) : definition_(WithoutFiles(before)) {
    for (const DataFile& file : before.snapshot().files) live_.emplace(file.Key(), file);
    if (before.snapshot().exists()) plan_.eras.push_back({definition_, definition_});
  }

  const Table& definition() const { return definition_; }

  /// The columns are those of `end`, even if its checkpoint disagrees with the commits.
  ChangePlan Finish(const Table& end) {
    plan_.eras.back().last = WithoutFiles(end);
    return std::move(plan_);
  }

  /// Rows that were copied with the columns `netted_as`, if given, are left out. With others, a
  /// copy may lack a column that has since been restored.
  Status Apply(Commit commit, int64_t version, const std::string* netted_as) {
    Actions& actions = commit.actions;
    const bool alike = netted_as != nullptr && !actions.metadata &&
                       *netted_as == definition_.snapshot().metadata.schema_string;
    const auto note = alike ? NoteOf(actions) : std::nullopt;
    std::vector<FileChange> changes = MoveFiles(actions);
    const size_t old_era = std::max<size_t>(plan_.eras.size(), 1) - 1;
    const auto new_files =
        std::ranges::count_if(changes, [](const FileChange& change) { return !change.before; });
    ARROW_RETURN_NOT_OK(Redefine(actions, version, new_files < std::ssize(live_)));
    if (note) LeaveOutCopies(*note, changes);
    if (!actions.change_files.empty()) changes.clear();
    for (DataFile& file : actions.change_files) {
      file.data_change = true;
      changes.push_back({.after = std::move(file), .is_change_data = true});
    }
    for (FileChange& change : changes) {
      const bool removes_data = change.before && change.before->data_change;
      if (!removes_data && !(change.after && change.after->data_change)) continue;
      change.era = change.after ? plan_.eras.size() - 1 : old_era;
      change.version = version;
      change.time_ms = commit.time_ms;
      plan_.changes.push_back(std::move(change));
    }
    return Status::OK();
  }

 private:
  // A note is checked against the files' row counts, which a `remove` lacks.
  std::optional<CopyNote> NoteOf(Actions& actions) const {
    if (Member(actions.commit_info, kCopyNoteMember).is_null()) return std::nullopt;
    for (DataFile& removed : actions.removes) {
      const auto live = live_.find(removed.Key());
      if (live != live_.end()) removed.stats = live->second.stats;
    }
    return CopyNote::Of(actions);
  }

  std::vector<FileChange> MoveFiles(Actions& actions) {
    std::vector<FileChange> changes;
    std::unordered_map<std::string, size_t> by_path;
    for (const DataFile& removed : actions.removes) {
      auto file = live_.extract(removed.Key());
      if (file.empty()) continue;
      file.mapped().data_change = removed.data_change;
      by_path[removed.DecodedPath()] = changes.size();
      changes.push_back({.before = std::move(file.mapped())});
    }
    for (DataFile& added : actions.adds) {
      if (!live_.insert_or_assign(added.Key(), added).second) continue;
      const auto removed = by_path.extract(added.DecodedPath());
      (removed.empty() ? changes.emplace_back() : changes[removed.mapped()]).after =
          std::move(added);
    }
    return changes;
  }

  Status Redefine(const Actions& actions, int64_t version, bool keeps_files) {
    const Snapshot& old = definition_.snapshot();
    if (!actions.metadata && !actions.protocol && old.exists()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(
        Snapshot next,
        Replay(old.ToActions(), {{.protocol = actions.protocol, .metadata = actions.metadata}},
               version));
    ARROW_RETURN_NOT_OK(About(definition_.location(), CheckReadable(next)));
    const bool same_columns = next.metadata.schema_string == old.metadata.schema_string &&
                              next.metadata.partition_columns == old.metadata.partition_columns;
    const Table earlier = std::exchange(definition_, Table(definition_.storage(), std::move(next)));
    if (plan_.eras.empty() || (!keeps_files && !same_columns)) {
      plan_.eras.push_back({definition_, definition_});
    } else if (!same_columns && Narrows(earlier, definition_)) {
      plan_.eras.back().narrowed_in = version;
    }
    plan_.eras.back().last = definition_;
    return Status::OK();
  }

  Table definition_;
  std::unordered_map<std::string, DataFile> live_;  ///< By key.
  ChangePlan plan_;
};

// A checkpoint may have another id than the commits before it, so only opening it again can tell.
Status CheckSameTable(const Table& table) {
  const auto again = table.AtVersion(table.version());
  if (IsOutageOrStop(again.status())) return again.status();
  if (again.ok() && again->snapshot().metadata.id == table.snapshot().metadata.id)
    return Status::OK();
  return TableWasMadeAnew(table, "its log is now that of another table");
}

/// Whether `table` has the column `field` of `owner`, with the same name, type and place in files.
bool HasColumn(const Table& table, const Table& owner, const arrow::Field& field) {
  if (!table.snapshot().exists()) return false;
  const FieldPtr own = table.schema()->GetFieldByName(field.name());
  return own && own->type()->Equals(*field.type(), /*check_metadata=*/true) &&
         PhysicalName(*own, MappingOf(table.snapshot())) ==
             PhysicalName(field, MappingOf(owner.snapshot()));
}

/// Adds the columns that both ends of a range have, and a version `between` them lacks.
void FindInterrupted(const Table& base, const Table& between, const Table& end,
                     std::set<std::string>& names) {
  for (const FieldPtr& field : end.schema()->fields()) {
    if (HasColumn(base, end, *field) && !HasColumn(between, end, *field))
      names.insert(field->name());
  }
}

bool SameState(const std::optional<DataFile>& one, const std::optional<DataFile>& other) {
  return one && other ? one->Key() == other->Key() : !one && !other;
}

/// Joins the changes that follow one another in a file, so what came and went is not read at all.
void Telescope(ChangePlan& plan) {
  std::vector<FileChange> joined;
  std::map<std::pair<size_t, std::string>, size_t> latest;
  for (FileChange& change : plan.changes) {
    if (!change.is_change_data) {
      const auto [known, fresh] =
          latest.try_emplace({change.era, change.file().DecodedPath()}, joined.size());
      if (!fresh && SameState(joined[known->second].after, change.before)) {
        joined[known->second].after = std::move(change.after);
        continue;
      }
      known->second = joined.size();
    }
    joined.push_back(std::move(change));
  }
  std::erase_if(joined,
                [](const FileChange& change) { return SameState(change.before, change.after); });
  plan.changes = std::move(joined);
}

}  // namespace

const DataFile& FileChange::file() const {
  static const DataFile kNone;
  if (after) return *after;
  return before ? *before : kNone;
}

Result<ChangePlan> PlanChanges(const Table& end, int64_t start, std::optional<Table> before,
                               bool for_netting, Context& context) {
  constexpr int64_t kCommitsAtOnce = 64;
  if (start > end.version()) return Planner(WithoutFiles(end)).Finish(end);
  ARROW_ASSIGN_OR_RAISE(const Table base, before ? *before : StateBefore(end, start, for_netting));
  Planner planner(base);
  std::set<std::string> interrupted;
  const std::string* netted_as = for_netting ? &end.snapshot().metadata.schema_string : nullptr;
  const int workers = end.storage()->is_remote() ? storage::kParallelRequests : 1;
  for (int64_t first = start; first <= end.version(); first += kCommitsAtOnce) {
    std::vector<Commit> commits(std::min(kCommitsAtOnce, end.version() + 1 - first));
    ARROW_RETURN_NOT_OK(
        RunTasks(commits.size(), workers, context.cancellation(), [&](int, size_t i) {
          return ReadCommit(end, first + static_cast<int64_t>(i), for_netting).Value(&commits[i]);
        }));
    for (int64_t i = 0; i < std::ssize(commits); ++i) {
      const bool redefines = for_netting && commits[i].actions.metadata.has_value();
      ARROW_RETURN_NOT_OK(planner.Apply(std::move(commits[i]), first + i, netted_as));
      if (redefines) FindInterrupted(base, planner.definition(), end, interrupted);
    }
  }
  // With the same column at both ends, nothing else would tell the reader.
  for (const std::string& name : interrupted) {
    context.Notice(fmt::format(
        "column '{}' was dropped or changed and then came back, so it may be NULL in deleted rows "
        "that had a value; to keep a copy, start again from a snapshot",
        name));
  }
  if (planner.definition().snapshot().metadata.id != end.snapshot().metadata.id) {
    ARROW_RETURN_NOT_OK(CheckSameTable(end));
    if (before) ARROW_RETURN_NOT_OK(CheckSameTable(*before));
  }
  ChangePlan plan = planner.Finish(end);
  if (for_netting) Telescope(plan);
  return plan;
}

Result<ChangePlan> PlanSnapshot(const Table& table) {
  // A checkpoint is enough to read a version whose commit is gone.
  auto time_ms = table.CommitTimeMs(table.version());
  if (IsKind(time_ms.status(), ErrorKind::kNotFound)) time_ms = 0;
  ARROW_RETURN_NOT_OK(time_ms.status());
  ChangePlan plan = Planner(WithoutFiles(table)).Finish(table);
  for (const DataFile& file : table.snapshot().files)
    plan.changes.push_back({.after = file, .version = table.version(), .time_ms = *time_ms});
  return plan;
}

Status ChangesAreGone(const Table& table, int64_t version, std::string_view why) {
  return Fail(ErrorKind::kFailed, "the changes of version {} of {} are gone, because {}; {}",
              version, table.location(), why, kRemedy);
}

Status TableWasMadeAnew(const Table& table, std::string_view sign) {
  return Fail(ErrorKind::kFailed, "{} seems to have been made anew, since {}; {}", table.location(),
              sign, kRemedy);
}

}  // namespace lakefeed::delta
