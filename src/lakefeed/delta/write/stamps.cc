#include "lakefeed/delta/write/stamps.h"

#include <algorithm>

#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/log/features.h"
#include "lakefeed/delta/scan/file_reader.h"

namespace lakefeed::delta {

Status StampRowIds(const Table& latest, const Snapshot& planned, bool keeps_row_ids,
                   Actions& commit) {
  constexpr const char* kDomain = "delta.rowTracking";
  constexpr const char* kMark = "rowIdHighWaterMark";
  if (!Supports(planned.protocol, "rowTracking") ||
      planned.PropertyIsTrue("delta.rowTrackingSuspended")) {
    return Status::OK();
  }
  const int64_t before =
      IntMember(ParseJson(latest.snapshot().Domain(kDomain).value_or("")), kMark).value_or(-1);
  int64_t mark = before;
  for (DataFile& file : commit.adds) {
    if (!file.default_row_commit_version) file.default_row_commit_version = latest.version() + 1;
    if (file.base_row_id) continue;
    ARROW_ASSIGN_OR_RAISE(const int64_t rows, CountRows(latest, file));
    file.base_row_id = mark + 1;
    mark += rows;
  }
  if (mark != before) commit.domains.push_back({kDomain, DumpJson({{kMark, mark}})});
  if (planned.PropertyIsTrue("delta.enableRowTracking")) {
    commit.commit_info["tags"] = {
        {"delta.rowTracking.preserved", keeps_row_ids ? "true" : "false"}};
  }
  return Status::OK();
}

Status StampCommitTime(const Table& latest, const Snapshot& planned, Actions& commit) {
  constexpr const char* kEnabled = "delta.enableInCommitTimestamps";
  if (!planned.PropertyIsTrue(kEnabled)) return Status::OK();
  int64_t time_ms = NowMillis();
  if (latest.snapshot().exists()) {
    ARROW_ASSIGN_OR_RAISE(const int64_t previous_ms, latest.CommitTimeMs(latest.version()));
    time_ms = std::max(time_ms, previous_ms + 1);
    if (commit.metadata && !latest.snapshot().PropertyIsTrue(kEnabled)) {
      StringMap& properties = commit.metadata->configuration;
      properties["delta.inCommitTimestampEnablementVersion"] = std::to_string(latest.version() + 1);
      properties["delta.inCommitTimestampEnablementTimestamp"] = std::to_string(time_ms);
    }
  }
  commit.commit_info["inCommitTimestamp"] = time_ms;
  commit.commit_info["timestamp"] = time_ms;
  return Status::OK();
}

}  // namespace lakefeed::delta
