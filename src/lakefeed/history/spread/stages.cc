#include "lakefeed/history/spread/stages.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/random.h"
#include "lakefeed/delta/spread/shipping.h"
#include "lakefeed/history/load/fetch.h"
#include "lakefeed/history/plan/shape.h"
#include "lakefeed/history/spread/orders.h"

namespace lakefeed::history {
namespace {

/// Whether a row that moves between ranges of `column`, and is missed, comes with a later load.
bool CatchesUp(const Session& session, int column) {
  const Plan& plan = session.plan;
  if (!plan.cursor) return true;
  return plan.cursor->column.column == column || IsRowVersion(session, *plan.cursor) ||
         std::ranges::any_of(SourceKey(plan),
                             [&](const auto& key) { return key.column == column; });
}

}  // namespace

int Division::WritersFor(int64_t rows) const {
  constexpr int64_t kFewestRows = 100'000;
  constexpr int64_t kMostRows = 8'000'000;
  const int64_t tasks = std::max(std::min<int64_t>(cores, rows / kFewestRows), rows / kMostRows);
  return static_cast<int>(std::clamp<int64_t>(tasks, 1, kMaxSlices));
}

Result<db::Slicing> SliceSource(const Session& session, const Division& division,
                                int64_t known_rows, bool source_outlives) {
  const db::Relation& relation = session.source->relation();
  const int64_t rows = std::max(known_rows, relation.estimated_rows);
  // Not every database knows the size, and none knows that of a query.
  db::SliceRequest request{
      .count = rows > 0 ? division.TasksFor(rows) : division.slices.value_or(division.cores),
      .source_outlives = source_outlives};
  if (!division.partition_column.empty()) {
    ARROW_ASSIGN_OR_RAISE(request.column,
                          FindSourceColumn(relation, session.plan.settings.shape,
                                           division.partition_column, "partition_column"));
  }
  ARROW_ASSIGN_OR_RAISE(const db::Engine engine, db::EngineOf(session.options.source));
  ARROW_ASSIGN_OR_RAISE(db::Slicing slicing, db::Slice(*session.source, engine, request));
  Context& context = session.workspace.context;
  if (slicing.conditions.size() == 1 && request.count > 1)
    context.Notice("the source was read as one slice; a partition_column with many values cuts it");
  if (slicing.conditions.size() == 1 || !slicing.snapshot.empty()) return slicing;
  context.Notice("each slice was read at a moment of its own, and not under one snapshot");
  if (slicing.by_key) return slicing;
  if (request.column && !CatchesUp(session, *request.column)) {
    return Fail(ErrorKind::kUsage,
                "in this mode, a row whose '{}' changes during the load could be missed for good; "
                "make the partition_column the delta column or a column of the key",
                division.partition_column);
  }
  context.Notice(
      "a full load may miss or repeat a row whose partition column changes meanwhile, until the "
      "next load");
  return slicing;
}

// An earlier attempt had the same id, and what it committed is not this one's to remove.
Stages::Stages(const Session& session, Division division, delta::Cluster cluster,
               const std::string& id)
    : session_(session),
      division_(std::move(division)),
      job_(session.table.storage(), fmt::format("{}.{:08x}", id, RandomWord() >> 32U),
           std::move(cluster)) {
  job_.Uses(IndexPath());
}

Result<Answers> Stages::Run(const char* step, const std::string& title, const Json& common,
                            const std::vector<Json>& tasks, const Plan* plan) {
  ARROW_RETURN_NOT_OK(session_.workspace.context.cancellation().Check());
  if (tasks.empty()) return Answers();
  ARROW_ASSIGN_OR_RAISE(Json order, ShipSession(session_, plan != nullptr ? *plan : session_.plan));
  order["step"] = step;
  order.update(common);
  return job_.Run(fmt::format("{}: {}", session_.label, title), std::move(order), tasks);
}

std::vector<Json> Stages::FileTasks(std::span<const delta::DataFile> files) const {
  constexpr int64_t kGuessedRowBytes = 50;
  int64_t rows = 0;
  for (const delta::DataFile& file : files)
    rows += file.LoggedRows().value_or(file.size / kGuessedRowBytes);
  std::vector<Json> tasks;
  for (auto& group : delta::GroupFiles(files, division_.TasksFor(rows)))
    tasks.push_back({{"files", delta::ShipFiles(std::move(group))}});
  return tasks;
}

std::vector<Json> ShareTasks(int count) {
  const size_t shares = std::min<size_t>(count, kBuckets);
  std::vector<Json> tasks;
  tasks.reserve(shares);
  for (size_t i = 0; i < shares; ++i)
    tasks.push_back({{"from", kBuckets * i / shares}, {"until", kBuckets * (i + 1) / shares}});
  return tasks;
}

int64_t Total(const Answers& answers, const char* name) {
  int64_t total = 0;
  for (const Json& answer : answers) total += IntMember(answer, name).value_or(0);
  return total;
}

std::vector<SavedSet> SetsOf(const Answers& answers, const char* name) {
  std::vector<SavedSet> sets;
  for (const Json& answer : answers) {
    if (const Json& set = Member(answer, name); set.is_object()) sets.push_back(ParseSavedSet(set));
  }
  return sets;
}

int64_t SizeOf(std::span<const SavedSet> sets) {
  int64_t size = 0;
  for (const SavedSet& set : sets) size += set.size;
  return size;
}

}  // namespace lakefeed::history
