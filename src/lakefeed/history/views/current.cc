#include "lakefeed/history/views/current.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "lakefeed/core/key_codec.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/index/join.h"

namespace lakefeed::history {
namespace {

// Other writers cut the log's bounds down to milliseconds.
int64_t LoggedBound(const delta::DataFile& file, bool upper) {
  const Json stats = ParseJson(file.stats);
  const auto text =
      StringMember(Member(stats, upper ? "maxValues" : "minValues"), kTimestampColumn.c_str());
  const auto bound = ParseIsoTime(text.value_or(""));
  if (!bound) return upper ? kMaxMicros : kMinMicros;
  return bound->micros + (upper ? 1000 : 0);
}

Status KeepAllButMarkers(const Workspace& workspace, const SchemaPtr& fields, const Era& era,
                         CurrentRows& current) {
  return current.space.Scan(workspace, fields, [&](int, const BatchPtr& batch, int64_t first) {
    const SystemValues system(*batch);
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (era.Holds(system.Timestamp(row)) && !system.IsDeleted(row))
        current.live.Insert(first + row);
    }
    return Status::OK();
  });
}

Status KeepNewestOfEachKey(const Workspace& workspace, const SchemaPtr& fields, const Names& key,
                           const TieBreak& ties, const Era& era, CurrentRows& current,
                           bool with_markers = false) {
  EntrySetBuilder builder(workspace);
  ARROW_RETURN_NOT_OK(
      current.space.Scan(workspace, fields, [&](int worker, const BatchPtr& batch, int64_t first) {
        const SystemValues system(*batch);
        const EncodedKeys keys(ColumnsNamed(*batch, key), batch->num_rows());
        const std::vector<uint64_t> ranks = ties.Ranks(*batch);
        for (int64_t row = 0; row < batch->num_rows(); ++row) {
          const int64_t timestamp = system.Timestamp(row);
          if (!era.Holds(timestamp)) continue;
          ARROW_RETURN_NOT_OK(
              builder[worker].Add({.key = keys[row],
                                   .version = static_cast<uint64_t>(timestamp - era.from),
                                   .hash = ranks[row],
                                   .row = first + row,
                                   .absent = system.IsDeleted(row)}));
        }
        return Status::OK();
      }));
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr entries, builder.Finish());
  return ForEachPartition(workspace, {.probed = entries.get()}, [&](const Partition& partition) {
    ARROW_RETURN_NOT_OK(partition.Probe(*entries, [](const Entry& entry, KeyTable::Slot& newest) {
      if (std::tie(entry.version, entry.hash, entry.row) >=
          std::tie(newest.version, newest.hash, newest.seen)) {
        newest.hash = entry.hash;
        newest.version = entry.version;
        newest.seen = entry.row;
        newest.absent = entry.absent;
      }
      return Status::OK();
    }));
    for (const KeyTable::Slot& newest : partition.table().slots()) {
      if (with_markers || !newest.absent) current.live.Insert(newest.seen);
    }
    return Status::OK();
  });
}

}  // namespace

// Files are read newest first, so those from before the full load are never opened.
Result<Era> FindEra(const Workspace& workspace, const HistoryTable& history, int64_t as_of) {
  const auto& files = history.table.snapshot().files;
  std::vector<std::pair<int64_t, size_t>> newest_first;
  for (size_t i = 0; i < files.size(); ++i) {
    if (LoggedBound(files[i], false) <= as_of)
      newest_first.emplace_back(LoggedBound(files[i], true), i);
  }
  std::ranges::sort(newest_first, std::greater());
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields, SystemAnd(history, {}));
  Era era;
  std::vector<int64_t> latest(files.size(), INT64_MIN);
  for (const auto& [bound, index] : newest_first) {
    if (bound < era.from) break;
    int64_t& file_latest = latest[index];
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr batches,
                          delta::ReadFile(history.table, files[index], fields, workspace.budget));
    ARROW_RETURN_NOT_OK(ForEachBatch(*batches, [&](const BatchPtr& batch) {
      const SystemValues system(*batch);
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        const int64_t timestamp = system.Timestamp(row);
        if (timestamp > as_of) continue;
        file_latest = std::max(file_latest, timestamp);
        if (timestamp > era.from && system.IsFullLoad(row)) era.from = timestamp;
      }
      return workspace.context.cancellation().Check();
    }));
    era.until = std::max(era.until, file_latest);
  }
  for (size_t i = 0; i < files.size(); ++i) {
    if (latest[i] >= era.from) era.files.push_back(files[i]);
  }
  return era;
}

Result<CurrentRows> AllRowsOf(const delta::Table& table) {
  ARROW_ASSIGN_OR_RAISE(RowSpace space, RowSpace::Make(table, table.snapshot().files));
  RowSet live(space.rows());
  for (int64_t row = 0; row < space.rows(); ++row) live.Insert(row);
  return CurrentRows{std::move(space), std::move(live)};
}

Result<BatchPtr> CurrentRows::KeepLive(const BatchPtr& batch, int64_t first_row) const {
  return KeepRows(batch, [&](int64_t row) { return live.Contains(first_row + row); });
}

Status CheckKeyIsKnown(const Workspace& workspace, const HistoryTable& history) {
  const Settings& settings = history.settings;
  if (!history.inherited || !settings.key.empty() ||
      !settings.heritage.value_or(Heritage()).delta_column.empty()) {
    return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(const RowSpace space,
                        RowSpace::Make(history.table, history.table.snapshot().files));
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields,
                        delta::SelectFields(history.table.schema(), {kFullLoadColumn}));
  return space.Scan(workspace, fields, [&](int, const BatchPtr& batch, int64_t) {
    if (As<arrow::BooleanArray>(*batch->column(0)).true_count() == batch->num_rows())
      return Status::OK();
    return Fail(ErrorKind::kUsage,
                "lakefeed did not load {}, and no latest_pk_version beside it names its key; load "
                "it once, which records the key",
                history.table.location());
  });
}

Result<CurrentRows> FindCurrentRows(const Workspace& workspace, const HistoryTable& history,
                                    int64_t as_of_micros) {
  if (history.settings.mirror) return AllRowsOf(history.table);
  ARROW_ASSIGN_OR_RAISE(const Era era, FindEra(workspace, history, as_of_micros));
  ARROW_ASSIGN_OR_RAISE(RowSpace space, RowSpace::Make(history.table, era.files));
  const int64_t rows = space.rows();
  CurrentRows current{std::move(space), RowSet(rows), era.until};
  workspace.context.progress().Begin("Finding current rows", rows);
  // One load on its own has each key once, unless sql2deltalake made it.
  const bool one_load =
      era.from == era.until && era.from != kMinMicros && !history.settings.heritage;
  const Names key = one_load ? Names() : history.settings.KeyAt(as_of_micros);
  const TieBreak ties(history);
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields, SystemAnd(history, ties.With(key)));
  ARROW_RETURN_NOT_OK(key.empty()
                          ? KeepAllButMarkers(workspace, fields, era, current)
                          : KeepNewestOfEachKey(workspace, fields, key, ties, era, current));
  return current;
}

Result<CurrentRows> FindNewestRows(const Workspace& workspace, const HistoryTable& history) {
  ARROW_ASSIGN_OR_RAISE(RowSpace space,
                        RowSpace::Make(history.table, history.table.snapshot().files));
  const int64_t rows = space.rows();
  CurrentRows newest{std::move(space), RowSet(rows)};
  const Names& key = history.settings.key;
  const TieBreak ties(history);
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields, SystemAnd(history, ties.With(key)));
  ARROW_RETURN_NOT_OK(KeepNewestOfEachKey(workspace, fields, key, ties, {.until = kMaxMicros},
                                          newest, /*with_markers=*/true));
  return newest;
}

}  // namespace lakefeed::history
