#include "lakefeed/delta/changes/feed.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/arguments.h"
#include "lakefeed/core/calendar.h"
#include "lakefeed/core/outage.h"
#include "lakefeed/delta/edit/options.h"
#include "lakefeed/delta/log/features.h"
#include "lakefeed/delta/log/listing.h"

namespace lakefeed::delta {
namespace {

void ParseStart(Arguments& in, FeedOptions& options) {
  const std::string text = in.Text("start").value_or("0");
  const auto version = ParseNumber<int64_t>(text);
  const auto time = ParseIsoTime(Strip(text));
  options.from_snapshot = Lower(text) == "snapshot";
  if (version && *version >= 0) {
    options.start = *version;
  } else if (time) {
    options.start_micros = time->micros;
  } else if (!options.from_snapshot) {
    in.Reject(fmt::format(
        "the start is '{}'; give a version, a time such as '2025-03-31 18:00', or snapshot",
        Excerpt(text)));
  }
}

/// `table` itself if it has that version. Its log may have grown since it was opened.
Result<Table> TableAt(const Table& table, int64_t version) {
  if (version == table.version()) return table;
  ARROW_ASSIGN_OR_RAISE(const Table other, table.AtVersion(version));
  return other.snapshot().exists() ? other : Table::Open(table.storage());
}

std::optional<int64_t> WrittenMs(const Table& table) {
  const auto file = table.storage()->Stat(CommitPath(table.version()));
  return file.ok() ? std::optional(file->modified_ms) : std::nullopt;
}

/// The version after `table`'s, from that one commit.
Result<Table> OneLater(const Table& table) {
  std::vector<Actions> commit(1);
  ARROW_ASSIGN_OR_RAISE(commit[0], table.ReadCommit(table.version() + 1));
  Actions state = table.snapshot().ToActions();
  state.removes.clear();
  ARROW_ASSIGN_OR_RAISE(Snapshot next,
                        Replay(std::move(state), std::move(commit), table.version() + 1));
  ARROW_RETURN_NOT_OK(CheckReadable(next));
  return Table(table.storage(), std::move(next));
}

/// The first version to read. It may be the one that `latest` does not have yet.
Result<int64_t> StartOf(const Table& latest, const FeedOptions& options) {
  if (options.start_micros) {
    const auto earlier = latest.VersionAtTime(*options.start_micros - 1);
    if (IsKind(earlier.status(), ErrorKind::kUsage)) return 0;
    return earlier.Map([](int64_t version) { return version + 1; });
  }
  if (options.start <= latest.version() + 1) return options.start;
  return Fail(ErrorKind::kUsage,
              "there is no version {} of {}, whose latest is {}; if the table was made anew, start "
              "again from a snapshot, with --from snapshot or start=\"snapshot\"",
              options.start, latest.location(), latest.version());
}

// A commit can give a table a new id, so the one that counts is that of the last version read.
Status CheckId(const Table& latest, const std::string& id, int64_t read_version) {
  if (latest.snapshot().metadata.id == id) return Status::OK();
  if (read_version >= 0 && read_version < latest.version()) {
    const auto then = latest.AtVersion(read_version);
    if (IsOutageOrStop(then.status())) return then.status();
    if (then.ok() && then->snapshot().metadata.id == id) return Status::OK();
  }
  return TableWasMadeAnew(latest, fmt::format("its id is no longer {}", Excerpt(id)));
}

Result<Changes> Read(const Table& end, std::optional<int64_t> start,
                     const std::optional<Table>& before, const FeedOptions& options,
                     Context& context) {
  ARROW_ASSIGN_OR_RAISE(
      ChangePlan plan,
      start ? PlanChanges(end, *start, before, options.net, context) : PlanSnapshot(end));
  ARROW_ASSIGN_OR_RAISE(const auto reader, ChangeReader::Make(std::move(plan), options.selection,
                                                              options.budget, context));
  Changes changes{.start = start.value_or(end.version()),
                  .end = end.version(),
                  .table_id = end.snapshot().metadata.id,
                  .empty = reader->empty(),
                  .schema = reader->schema(),
                  .open = [reader] { return reader->Read(); }};
  if (!options.net || !start) return changes;
  ARROW_ASSIGN_OR_RAISE(const int64_t time_ms, changes.empty ? 0 : end.CommitTimeMs(end.version()));
  ARROW_ASSIGN_OR_RAISE(changes.open, reader->Net(end.version(), time_ms, context));
  return changes;
}

}  // namespace

Result<FeedOptions> ParseFeedOptions(const Json& arguments) {
  Arguments in(arguments);
  FeedOptions options{.end = in.Number<int64_t>("end"),
                      .table_id = in.Text("table_id"),
                      .net = in.Flag("net").value_or(false),
                      .selection = {in.List("columns").value_or(Names()),
                                    TakeCondition(in, "where"), in.Text("prefix").value_or("")},
                      .follow = in.Flag("follow").value_or(false),
                      .each_version = in.Flag("each_version").value_or(false)};
  ParseStart(in, options);
  options.interval_ms = in.DurationMs("interval").value_or(options.interval_ms);
  if (options.interval_ms <= 0) in.Reject("the interval must be longer than zero");
  if (options.end && (*options.end < 0 || *options.end < options.start - 1))
    in.Reject(fmt::format("the end, {}, is before the start", *options.end));
  ARROW_ASSIGN_OR_RAISE(options.budget, Budget::Make(in.Size("memory"), in.Number<int>("workers")));
  ARROW_RETURN_NOT_OK(in.Finish());
  return options;
}

Result<Changes> ReadChanges(const Table& table, const FeedOptions& options, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const Table end, TableAt(table, options.end.value_or(table.version())));
  if (options.from_snapshot) return Read(end, std::nullopt, std::nullopt, options, context);
  if (options.table_id) ARROW_RETURN_NOT_OK(CheckId(end, *options.table_id, options.start - 1));
  ARROW_ASSIGN_OR_RAISE(const int64_t start, StartOf(end, options));
  return Read(end, start, std::nullopt, options, context);
}

Status ChangeCursor::Refresh() {
  ARROW_ASSIGN_OR_RAISE(Table latest, latest_.Latest());
  if (!latest.snapshot().exists()) return TableWasMadeAnew(latest, "its log is gone");
  ARROW_RETURN_NOT_OK(CheckId(latest, latest_.snapshot().metadata.id, latest_.version()));
  if (latest.version() < latest_.version()) {
    return TableWasMadeAnew(latest, fmt::format("it went from version {} back to {}",
                                                latest_.version(), latest.version()));
  }
  latest_ = std::move(latest);
  return Status::OK();
}

bool ChangeCursor::IsDone() const {
  if (!next_) return false;
  return options_.end ? *next_ > *options_.end : !options_.follow && *next_ > latest_.version();
}

// Opening each version of a replay would list the log each time. While the last commit that was
// read has kept its time, the log is the same one.
Result<Table> ChangeCursor::Reach(int64_t version) const {
  if (before_ && before_written_ms_ && version < latest_.version()) {
    auto next = OneLater(*before_);
    if (next.ok() && WrittenMs(*before_) == before_written_ms_) return next;
  }
  return TableAt(latest_, version);
}

Result<std::optional<Changes>> ChangeCursor::Step(Context& context) {
  if (!next_ && !options_.from_snapshot) {
    if (options_.table_id)
      ARROW_RETURN_NOT_OK(CheckId(latest_, *options_.table_id, options_.start - 1));
    ARROW_ASSIGN_OR_RAISE(const int64_t start, StartOf(latest_, options_));
    // A mistake in the options should not wait for the first commit.
    ARROW_RETURN_NOT_OK(Read(latest_, latest_.version() + 1, std::nullopt, options_, context));
    next_ = start;
  } else if (options_.start_micros && !before_) {
    // The time may lie ahead, so that new commits are still too early.
    ARROW_ASSIGN_OR_RAISE(next_, StartOf(latest_, options_));
  }
  int64_t last = options_.end.value_or(latest_.version());
  if (options_.follow) last = std::min(last, latest_.version());
  if (next_ > last) return std::nullopt;
  if (next_ && options_.each_version) last = *next_;
  auto end = Reach(last);
  // The planner says more clearly that the log no longer reaches back that far.
  if (!end.ok() && next_ && last < latest_.version())
    ARROW_RETURN_NOT_OK(PlanChanges(latest_, *next_, before_, options_.net, context));
  ARROW_RETURN_NOT_OK(end.status());
  ARROW_ASSIGN_OR_RAISE(Changes changes, Read(*end, next_, before_, options_, context));
  const bool is_snapshot = !next_;
  next_ = last + 1;
  if (options_.each_version) before_written_ms_ = WrittenMs(*end);
  before_ = std::move(*end);
  return changes.empty && !is_snapshot ? std::nullopt : std::optional(std::move(changes));
}

Result<std::optional<Changes>> ChangeCursor::Next(Context& context,
                                                  const std::function<void()>& waiting) {
  while (!IsDone()) {
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    const auto caught_up = [&] { return options_.follow && next_ > latest_.version(); };
    const Status refreshed = caught_up() ? Refresh() : Status::OK();
    const bool idle = caught_up();
    auto step = refreshed.ok() ? Step(context) : refreshed;
    const bool waits = options_.follow && next_ && IsKind(step.status(), ErrorKind::kUnavailable);
    if (!waits && (!step.ok() || *step)) return step;
    if (waits) context.Notice("will try again: " + UserMessage(step.status()));
    if (!waits && !idle) continue;
    if (waiting) waiting();
    ARROW_RETURN_NOT_OK(
        context.cancellation().Sleep(std::chrono::milliseconds(options_.interval_ms)));
  }
  return std::nullopt;
}

}  // namespace lakefeed::delta
