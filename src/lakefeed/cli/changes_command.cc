#include "lakefeed/cli/changes_command.h"

#include <cstdio>
#include <utility>

#include "lakefeed/cli/row_output.h"
#include "lakefeed/delta/changes/feed.h"
#include "lakefeed/delta/perform.h"

namespace lakefeed::cli {
namespace {

/// Prints a cursor's steps. Those with the same columns make one stream, so CSV has one header.
class StepPrinter {
 public:
  StepPrinter(const delta::Table& table, const delta::FeedOptions& options, const RowOutput& output,
              Invocation& call)
      : cursor_(table, options), output_(output), call_(call) {}

  /// The first version that has not been printed in full, once there has been a step.
  std::optional<int64_t> resume_at() const { return resume_at_; }

  Status Run() {
    ARROW_RETURN_NOT_OK(Advance());
    while (rows_) {
      const SchemaPtr schema = rows_->schema();
      if (output_.is_table()) {
        ARROW_RETURN_NOT_OK(output_.Write(*rows_, "", std::nullopt, call_));
        ARROW_RETURN_NOT_OK(Advance());
        continue;
      }
      const ReaderPtr alike = MakeReader(schema, [&] { return NextBatch(*schema); });
      ARROW_RETURN_NOT_OK(output_.Write(*alike, "", std::nullopt, call_));
    }
    return Status::OK();
  }

 private:
  Status Advance() {
    if (std::fflush(stdout) != 0)
      return Fail(ErrorKind::kFailed, "cannot write to standard output");
    if (rows_) resume_at_ = end_ + 1;
    rows_ = nullptr;
    ARROW_ASSIGN_OR_RAISE(const auto step,
                          cursor_.Next(call_.context, [&] { call_.ShowNotices(); }));
    call_.ShowNotices();
    if (!step) return Status::OK();
    rows_ = step->open();
    end_ = step->end;
    return Status::OK();
  }

  Result<BatchPtr> NextBatch(const arrow::Schema& schema) {
    while (rows_ && rows_->schema()->Equals(schema)) {
      ARROW_ASSIGN_OR_RAISE(BatchPtr batch, rows_->Next());
      if (batch) return batch;
      ARROW_RETURN_NOT_OK(Advance());
    }
    return nullptr;
  }

  delta::ChangeCursor cursor_;
  const RowOutput& output_;
  Invocation& call_;
  ReaderPtr rows_;  ///< Null after the last step.
  int64_t end_ = 0;
  std::optional<int64_t> resume_at_;
};

Result<int> RunChanges(Invocation& call) {
  ARROW_RETURN_NOT_OK(call.Require({"target"}));
  ARROW_ASSIGN_OR_RAISE(const RowOutput output, RowOutput::From(call));
  const Json place = {{"target", call.Take("target")},
                      {"storage_options", call.Take("storage_options")}};
  call.arguments["start"] = call.Take("from");
  call.arguments["end"] = call.Take("to");
  ARROW_ASSIGN_OR_RAISE(const delta::FeedOptions options, delta::ParseFeedOptions(call.arguments));
  const bool in_steps = options.follow || options.each_version;
  if (in_steps && output.is_file()) {
    return Fail(ErrorKind::kUsage,
                "-o writes one range whole; with --follow or --each-version, redirect the output");
  }
  ARROW_ASSIGN_OR_RAISE(const delta::Table table, delta::OpenTable(place));
  if (in_steps) {
    StepPrinter printer(table, options, output, call);
    const Status status = printer.Run();
    const bool stopped = call.context.cancellation().requested();
    const auto next = printer.resume_at();
    if (next && !status.ok() && (stopped || IsKind(status, ErrorKind::kUnavailable)))
      call.context.Notice(fmt::format("stopped; go on with --from {}", *next));
    if (!options.follow || !stopped) ARROW_RETURN_NOT_OK(status);
    return 0;
  }
  ARROW_ASSIGN_OR_RAISE(const delta::Changes changes, WithProgress(call.context, [&] {
                          return delta::ReadChanges(table, options, call.context);
                        }));
  ARROW_RETURN_NOT_OK(output.Write(*changes.open(), table.location(), std::nullopt, call,
                                   {{"from", changes.start}, {"to", changes.end}}));
  return 0;
}

}  // namespace

Command ChangeFeedCommand() {
  const Flags own = {
      TargetArgument(),
      Value("--from", "N|TIME|snapshot", "The first version (default: 0), or all rows as inserts"),
      Value("--to", "N", "The last version (default: the latest)"),
      Switch("--net", "Cancel equal rows, leaving only inserts and deletes"),
      Switch("--follow", "Keep printing new versions until stopped"),
      Value("--interval", "TIME", "With --follow, the time between looks (default: 10s)"),
      Switch("--each-version", "Take one version at a time, in its own columns"),
      Value("--columns", "A,B", "Only these columns"),
      Value("--where", "SQL", "Only the rows that match"),
      Value("--prefix", "TEXT", "Put this before the names of the feed's own columns")};
  return {"changes",
          "Print or export the rows that a Delta table's commits added and removed",
          own + RowOutput::OwnFlags() + Flags{MemoryFlag()},
          {"lakefeed changes lake/orders --from 12 --net",
           "lakefeed changes lake/orders --from '2025-03-31 18:00' -o changes.parquet",
           "lakefeed changes lake/orders --from snapshot --follow --json"},
          RunChanges};
}

}  // namespace lakefeed::cli
