#include "lakefeed/history/load.h"

#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/history/load/attempts.h"
#include "lakefeed/history/load/commit_changes.h"
#include "lakefeed/history/load/rebuild.h"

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

Result<LoadResult> Load(const LoadOptions& options, Context& context) {
  const auto started = std::chrono::steady_clock::now();
  LoadResult result;
  ARROW_RETURN_NOT_OK(RunSession(options, context, [&](Session& session, const Attempt& attempt) {
    auto index = ObtainKeyIndex(session, !attempt.index_damaged);
    ARROW_RETURN_NOT_OK(About(session.source->relation().label, index.status()));
    return CommitChanges(session, std::move(*index), std::nullopt, attempt.id).Value(&result);
  }));
  if (result.misfits > 0) {
    context.Notice(Counted(result.misfits, "value") + " did not fit and became NULL");
  }
  if (result.rounded > 0) context.Notice("--type rounded " + Counted(result.rounded, "value"));
  result.notices = context.notices();
  result.seconds = SecondsSince(started);
  return result;
}

}  // namespace lakefeed::history
