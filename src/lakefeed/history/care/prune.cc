#include <algorithm>
#include <map>
#include <utility>

#include "lakefeed/history/care/removal.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/views/current.h"

namespace lakefeed::history {
namespace {

std::string WhyNot(const delta::Table& table) {
  const auto history = HistoryTable::From(table);
  const bool is_damaged = !history.ok() && HasSettings(table.snapshot().metadata.configuration);
  if (is_damaged || (history.ok() && !history->settings.mirror)) return "";
  return fmt::format("it {} no history of rows; vacuum frees the space of its earlier versions",
                     history.ok() ? "is a mirror, and has" : "has");
}

/// No later than now, or than the last load if the source's clock is ahead: what is loaded from
/// here on must stay readable.
Result<int64_t> Horizon(const Workspace& workspace, const HistoryTable& history, int64_t asked) {
  const int64_t now = NowMicros();
  if (asked <= now) return asked;
  ARROW_ASSIGN_OR_RAISE(const Era era, FindEra(workspace, history, kMaxMicros));
  return std::min(asked, std::max(now, era.until));
}

// Of the rows up to the horizon, only those that were live then are part of any later answer.
Result<ChoreResult> Prune(const ChoreAttempt& attempt, int64_t asked) {
  const delta::Snapshot& snapshot = attempt.table.snapshot();
  ARROW_ASSIGN_OR_RAISE(HistoryTable history, HistoryTable::From(attempt.table));
  ARROW_ASSIGN_OR_RAISE(const int64_t horizon, Horizon(attempt.workspace, history, asked));
  ChoreResult result{.version = snapshot.version};
  if (history.settings.pruned_before_micros >= horizon) return result;
  result.changes = {"history now begins at " + FormatInstant(horizon)};
  ARROW_ASSIGN_OR_RAISE(const CurrentRows then,
                        FindCurrentRows(attempt.workspace, history, horizon));
  std::map<std::string, int64_t> first_rows;
  for (size_t i = 0; i < then.space.files().size(); ++i)
    first_rows[then.space.files()[i].path] = then.space.first_row(i);

  ARROW_ASSIGN_OR_RAISE(
      const delta::Filter is_old,
      delta::MakeFilter(snapshot, fmt::format("{0} IS NULL OR {0} <= TIMESTAMP '{1}'",
                                              kTimestampColumn, FormatInstant(horizon))));
  Removal removal{.files = delta::FilesThatMayMatch(snapshot, is_old), .key = history.settings.key};
  ARROW_ASSIGN_OR_RAISE(removal.fields, SystemAnd(history, {}));
  removal.choose = [&](const delta::DataFile& file, const BatchPtr& batch, int64_t before) {
    const auto first = first_rows.find(file.path);
    const SystemValues system(*batch);
    std::vector<bool> goes(batch->num_rows());
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      goes[row] = system.Timestamp(row) <= horizon &&
                  (first == first_rows.end() || !then.live.Contains(first->second + before + row));
    }
    return goes;
  };

  delta::Transaction transaction(attempt.table, attempt.id);
  delta::Snapshot wanted = transaction.planned();
  history.settings.pruned_before_micros = horizon;
  wanted.metadata.configuration = WithSettings(wanted.metadata.configuration, history.settings);
  ARROW_RETURN_NOT_OK(transaction.SetMetadata(std::move(wanted)));
  // Loads may go on appending later rows.
  transaction.NoteRead(is_old);
  ARROW_RETURN_NOT_OK(RemoveRows(removal, attempt, transaction, result));
  if (attempt.dry_run) return result;
  const delta::Operation operation{kPruneOperation,
                                   {{"before", FormatInstant(horizon)}},
                                   {{"numDeletedRows", result.rows_removed}}};
  ARROW_ASSIGN_OR_RAISE(const delta::Table table,
                        transaction.Commit(operation, attempt.workspace.context));
  result.version = table.version();
  result.committed = true;
  return result;
}

}  // namespace

std::optional<int64_t> ParseAgeMs(std::string_view text) {
  const std::string lower = Lower(text);
  for (size_t at = lower.find('m'); at != std::string::npos; at = lower.find('m', at + 1)) {
    if (!Contains(std::string_view("is"), lower[at + 1])) return std::nullopt;
  }
  return ParseDurationMs(text);
}

Chore PruneBefore(int64_t micros) {
  return {.why_not = WhyNot,
          .attempt = [micros](const ChoreAttempt& attempt) { return Prune(attempt, micros); }};
}

Chore ParsePrune(Arguments& in) {
  const std::string text = in.Text("before").value_or("");
  const auto age_ms = ParseAgeMs(text);
  const Result<int64_t> time =
      age_ms ? NowMicros() - (std::min(*age_ms, NowMillis()) * 1000) : ParseInstant(text);
  if (!time.ok()) {
    in.Reject(
        "--before takes a time such as 2025-03-31, or an age such as 90d (or 4w, 12h, 30 minutes)");
  }
  return PruneBefore(time.ValueOr(0));
}

}  // namespace lakefeed::history
