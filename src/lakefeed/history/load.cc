#include "lakefeed/history/load.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/history/load/attempts.h"
#include "lakefeed/history/load/commit_changes.h"
#include "lakefeed/history/load/rebuild.h"
#include "lakefeed/history/log/slot_loader.h"

namespace lakefeed::history {

std::string_view LoadKindName(LoadKind kind) {
  if (kind == LoadKind::kNone) return "none";
  return kind == LoadKind::kFull ? "full" : "incremental";
}

Json ToJson(const LoadResult& result) {
  return {{"kind", LoadKindName(result.kind)},
          {"version", OrNull(result.version)},
          {"inserted", result.inserted},
          {"updated", result.updated},
          {"deleted", result.deleted},
          {"seconds", result.seconds},
          {"rows", result.rows},
          {"source", result.source},
          {"method", result.method},
          {"timestamp",
           result.timestamp_micros ? Json(FormatInstant(*result.timestamp_micros)) : Json()},
          {"misfits", result.misfits},
          {"rounded", result.rounded},
          {"schema_changes", result.schema_changes},
          {"dry_run", result.dry_run},
          {"notices", result.notices}};
}

void AddUp(LoadResult& total, const LoadResult& later) {
  const LoadResult earlier = std::exchange(total, later);
  total.kind = std::max(earlier.kind, later.kind);
  if (later.method == "log" && !earlier.method.empty()) total.method = earlier.method;
  if (!later.timestamp_micros) total.timestamp_micros = earlier.timestamp_micros;
  for (const auto count : {&LoadResult::inserted, &LoadResult::updated, &LoadResult::deleted,
                           &LoadResult::misfits, &LoadResult::rounded}) {
    total.*count += earlier.*count;
  }
  total.created |= earlier.created;
  for (const auto list :
       {&LoadResult::schema_changes, &LoadResult::columns_added, &LoadResult::columns_dropped}) {
    (total.*list).insert((total.*list).begin(), (earlier.*list).begin(), (earlier.*list).end());
  }
}

void Conclude(LoadResult& result, std::chrono::steady_clock::time_point started, Context& context) {
  if (result.misfits > 0) {
    context.Notice(Counted(result.misfits, "value") + " did not fit and became NULL");
  }
  if (result.rounded > 0) context.Notice("--type rounded " + Counted(result.rounded, "value"));
  result.notices = context.notices();
  result.seconds = SecondsSince(started);
}

Result<LoadResult> Load(const LoadOptions& options, Context& context) {
  const auto started = std::chrono::steady_clock::now();
  LoadResult result;
  const auto load = [&](Session& session, const Attempt& attempt) {
    if (const auto mark = FindLogMark(session.table)) context.Notice(LeftSlotNotice(*mark));
    auto index = ObtainKeyIndex(session, !attempt.index_damaged);
    ARROW_RETURN_NOT_OK(About(session.label, index.status()));
    return CommitChanges(session, std::move(*index), std::nullopt, attempt.id).Value(&result);
  };
  if (UsesSlot(options)) {
    const auto results = SlotLoader({&options, 1}, context).Advance(std::nullopt);
    ARROW_ASSIGN_OR_RAISE(result, results.front());
  } else {
    ARROW_RETURN_NOT_OK(RunSession(options, context, load));
  }
  Conclude(result, started, context);
  return result;
}

}  // namespace lakefeed::history
