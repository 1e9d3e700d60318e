#include "lakefeed/delta/maintain/vacuum.h"

#include <algorithm>

#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/log/checkpoint_writer.h"
#include "lakefeed/delta/log/cleanup.h"
#include "lakefeed/delta/log/features.h"
#include "lakefeed/delta/maintain/table_files.h"

namespace lakefeed::delta {
namespace {

constexpr int64_t kHourMs = 3'600'000;
constexpr int64_t kInFlightMs = 24 * kHourMs;

}  // namespace

VacuumOptions ParseVacuumOptions(Arguments& in) {
  return {in.DurationMs("retain"), in.Flag("force").value_or(false),
          in.Flag("dry_run").value_or(false)};
}

Json ToJson(const VacuumResult& result) {
  return {{"files", result.files},
          {"bytes", result.bytes},
          {"log_files", result.log_files},
          {"dry_run", result.dry_run}};
}

Result<VacuumResult> Vacuum(const Table& table, const VacuumOptions& options, Context& context) {
  storage::Storage& storage = *table.storage();
  const int64_t now_ms = NowMillis();
  context.progress().Begin("Listing files", 0);
  // Listing comes first, so that whatever is committed meanwhile is in the snapshot.
  ARROW_ASSIGN_OR_RAISE(const auto candidates, ListTableFiles(storage));
  ARROW_ASSIGN_OR_RAISE(const Table latest, table.Latest());
  if (!latest.snapshot().exists())
    return Fail(ErrorKind::kUsage, "the Delta table at {} is gone", table.location());
  ARROW_RETURN_NOT_OK(About(table.location(), CheckWritable(latest.snapshot())));
  ARROW_ASSIGN_OR_RAISE(const int64_t usual_ms, TombstoneRetentionMs(latest.snapshot()));
  const int64_t retain_ms = options.retain_ms.value_or(usual_ms);
  if (retain_ms < usual_ms && !options.force) {
    return Fail(ErrorKind::kUsage,
                "the table keeps removed files for {:g} hours, and readers or time travel may need "
                "them; add --force to keep them for less",
                static_cast<double>(usual_ms) / kHourMs);
  }
  LastUses uses(latest);
  const auto is_change_data = [](const auto& file) {
    return file.path.starts_with("_change_data/");
  };
  // Older change data goes by its own age, like any file that the snapshot does not mention.
  if (retain_ms < kInFlightMs && std::ranges::any_of(candidates, is_change_data))
    ARROW_RETURN_NOT_OK(uses.AddChangeData(latest, now_ms - kInFlightMs));
  // The log forgets a removal after the usual retention, so such a file is only known to be that
  // old.
  const bool unmentioned_are_known = retain_ms <= usual_ms;
  VacuumResult result{.dry_run = options.dry_run};
  context.progress().Begin("Deleting files", 0);
  for (const storage::FileInfo& file : candidates) {
    const auto last_use = uses.Of(file.path);
    const bool expired = last_use
                             ? *last_use <= now_ms - retain_ms
                             : unmentioned_are_known &&
                                   file.modified_ms <= now_ms - std::max(retain_ms, kInFlightMs);
    if (!expired || uses.HasNamesakeAfter(file.path, now_ms - retain_ms)) continue;
    result.files.push_back(file.path);
    result.bytes += file.size;
  }
  const Status removed =
      options.dry_run ? Status::OK() : RemoveFiles(storage, result.files, context.cancellation());
  if (IsKind(removed, ErrorKind::kCancelled))
    return Fail(ErrorKind::kCancelled, "interrupted; some unused files are left");
  ARROW_RETURN_NOT_OK(removed);
  if (!unmentioned_are_known) {
    context.Notice(
        "files that the log no longer mentions were kept; to retain files for this long, "
        "set delta.deletedFileRetentionDuration");
  }
  ARROW_ASSIGN_OR_RAISE(result.log_files, CleanLog(latest, now_ms, options.dry_run));
  return result;
}

}  // namespace lakefeed::delta
