#include "lakefeed/sync/runs/digest.h"

namespace lakefeed::sync {
namespace {

void KeepIfLater(RunRecord& kept, const RunRecord& record) {
  if (record.finished_micros >= kept.finished_micros) kept = record;
}

void Note(TableRuns& table, const RunRecord& record) {
  KeepIfLater(record.step == kSyncStep ? table.last : table.upkeep[record.step], record);
  if (record.step != kSyncStep || record.failed()) return;
  if (!table.last_success || table.last_success->finished_micros <= record.finished_micros)
    table.last_success = record;
  table.recent_changes[record.finished_micros] = record.rows_written.value_or(0);
  if (table.recent_changes.size() > kRecentRuns)
    table.recent_changes.erase(table.recent_changes.begin());
}

}  // namespace

Result<RunsDigest> RunsDigest::Of(const delta::Table& runs, const Cancellation& cancellation) {
  RunsDigest digest;
  ARROW_RETURN_NOT_OK(ForEachRecord(runs, cancellation, [&](const RunRecord& record) {
    if (record.destination.empty()) {
      KeepIfLater(digest.failed_jobs[record.job], record);
    } else {
      Note(digest.tables[{record.destination, record.entry}], record);
    }
  }));
  return digest;
}

const RunRecord* RunsDigest::LastOf(const std::string& job, const std::string& destination,
                                    const std::string& entry) const {
  const auto table = tables.find({destination, entry});
  const RunRecord* own = table == tables.end() ? nullptr : &table->second.last;
  const auto whole = failed_jobs.find(job);
  if (whole == failed_jobs.end()) return own;
  return own != nullptr && own->finished_micros > whole->second.finished_micros ? own
                                                                                : &whole->second;
}

}  // namespace lakefeed::sync
