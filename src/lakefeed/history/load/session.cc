#include "lakefeed/history/load/session.h"

#include <utility>

#include "lakefeed/core/machine.h"
#include "lakefeed/core/parallel.h"
#include "lakefeed/delta/edit/definition.h"
#include "lakefeed/history/takeover/adopt.h"

namespace lakefeed::history {
namespace {

std::string PositionIdOf(const std::string& lineage) { return "lakefeed:" + lineage; }

Result<std::unique_ptr<db::Source>> OpenSource(const Session& session, db::Selector selector) {
  const LoadOptions& options = session.options;
  Context& context = session.workspace.context;
  // A change log has snapshots of its own, and needs the definition as it is now.
  selector.position_held = nullptr;
  if (selector.pool && options.detect != Detect::kLog) {
    selector.position_held = [table = session.table](const std::string& lineage) {
      return table.snapshot().TxnVersion(PositionIdOf(lineage));
    };
  }
  if (!options.hooks.open_source)
    return db::OpenSource(options.source, selector, context.cancellation());
  if (options.detect == Detect::kLog) {
    return Fail(ErrorKind::kUsage,
                "--detect log reads a database's own rows, so it takes neither a transform nor a "
                "Delta table; leave it out");
  }
  return options.hooks.open_source(
      selector, session.history ? session.history->data_schema : nullptr, context);
}

Status CheckPosition(Session& session) {
  const db::Moment& moment = session.moment;
  const auto recorded = session.table.snapshot().TxnVersion(session.PositionId());
  const auto position = moment.replica_position ? moment.replica_position : moment.position;
  session.source_went_back = recorded && position && *position < *recorded;
  // The drop-in accepts every change of options, which says nothing about a restore.
  const bool accepted = session.options.accept_changes && !session.options.drop_in;
  if (!session.source_went_back || !moment.replica_position || accepted) return Status::OK();
  return Fail(ErrorKind::kUnavailable,
              "this replica is behind what {} already holds; run again when it has caught up, or "
              "add --accept-changes if the database was restored",
              session.table.location());
}

}  // namespace

Result<Session> Session::Open(const LoadOptions& options, delta::Table table, Context& context,
                              const std::string& snapshot) {
  ARROW_ASSIGN_OR_RAISE(const Budget budget, Budget::Make(options.memory_bytes, options.workers));
  Session session{options, Workspace(budget, context), std::move(table)};
  if (session.table.snapshot().exists()) {
    ARROW_ASSIGN_OR_RAISE(session.history, HistoryTable::From(session.table));
  } else {
    ARROW_RETURN_NOT_OK(delta::CheckFolderIsFree(session.table));
  }
  if (options.max_rows_per_second) {
    session.throttle = std::make_shared<Throttle>(*options.max_rows_per_second);
  }
  context.progress().Begin("Connecting", 0);
  const std::optional<Heritage> heritage = HeritageOf(session);
  db::Selector& selector = session.selector = options.selector;
  selector.snapshot = snapshot;
  selector.shows_row_version = heritage && heritage->shows_row_version;
  selector.old_types = heritage.has_value();
  ARROW_ASSIGN_OR_RAISE(session.source, OpenSource(session, selector));
  session.label = session.source->relation().label;
  session.moment = session.source->moment();
  if (!session.moment.notice.empty()) context.Notice(session.moment.notice);
  if (session.history && session.history->inherited)
    ARROW_RETURN_NOT_OK(About(session.label, Adopt(session, *session.history)));
  auto plan =
      MakePlan(options, *session.source, session.history ? &*session.history : nullptr, context);
  ARROW_RETURN_NOT_OK(About(session.label, plan.status()));
  session.plan = std::move(*plan);
  if (heritage) CarryOn(session, *heritage);
  ARROW_RETURN_NOT_OK(CheckPosition(session));
  return session;
}

std::string Session::PositionId() const { return PositionIdOf(moment.lineage); }

db::ScanRequest Session::Request(const Shaper& shaper) const {
  // A small batch stays in the processor's cache on its way, and keeps a limited rate even.
  constexpr int64_t kBatchRows = 2048;
  constexpr int64_t kBatchesPerSecond = 10;
  const int64_t batch_rows = options.max_rows_per_second.value_or(INT64_MAX) / kBatchesPerSecond;
  return {.columns = shaper.scan_columns(),
          .filter = plan.settings.shape.filter,
          .max_streams = workspace.budget.workers(),
          .split_small_tables = options.workers && !options.workers_is_limit,
          .batch_bytes = workspace.budget.batch_bytes(),
          .batch_rows = std::clamp<int64_t>(
              batch_rows, 1, std::max<int64_t>(1, options.batch_rows.value_or(kBatchRows)))};
}

Status Session::Pump(db::RowStreams streams, Shaper& shaper,
                     const std::function<Status(int, const ShapedRows&)>& body) const {
  const int count = static_cast<int>(streams.size());
  std::vector<Handoff<ShapedRows>> handoffs(2 * count <= AvailableCores() ? count : 0);
  const auto deliver = [&](size_t stream, const ShapedRows& rows) {
    workspace.context.progress().Advance(rows.size());
    ARROW_RETURN_NOT_OK(body(static_cast<int>(stream), rows));
    const auto& on_batch = options.hooks.on_batch;
    return on_batch && shaper.input() == Shaper::Input::kSourceRows ? on_batch(rows.size())
                                                                    : Status::OK();
  };
  const auto produce = [&](size_t stream, const Cancellation& stop) -> Status {
    while (true) {
      ARROW_RETURN_NOT_OK(stop.Check());
      const auto began = Throttle::Clock::now();
      ARROW_ASSIGN_OR_RAISE(db::SourceBatch batch, streams[stream]->Next(stop));
      if (!batch.rows) return Status::OK();
      ARROW_RETURN_NOT_OK(shaper.DropErased(batch));
      if (batch.rows->num_rows() == 0) continue;
      ARROW_ASSIGN_OR_RAISE(ShapedRows rows, shaper.Shape(batch));
      if (handoffs.empty()) {
        ARROW_RETURN_NOT_OK(deliver(stream, rows));
      } else if (!handoffs[stream].Put(std::move(rows))) {
        // Only a consumer that has failed closes early, and its error is the one to report.
        return Status::OK();
      }
      if (throttle) ARROW_RETURN_NOT_OK(throttle->Wait(batch.rows->num_rows(), began, stop));
    }
  };
  if (handoffs.empty()) return RunWorkers(count, workspace.context.cancellation(), produce);
  const auto consume = [&](size_t stream) -> Status {
    while (const std::optional<ShapedRows> rows = handoffs[stream].Take()) {
      ARROW_RETURN_NOT_OK(deliver(stream, *rows));
    }
    return Status::OK();
  };
  return RunWorkers(
      2 * count, workspace.context.cancellation(), [&](int thread, const Cancellation& stop) {
        const size_t stream = thread / 2;
        const Status status = CatchExceptions(
            [&] { return thread % 2 == 0 ? consume(stream) : produce(stream, stop); });
        handoffs[stream].Close();
        return status;
      });
}

}  // namespace lakefeed::history
