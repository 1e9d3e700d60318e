#include "lakefeed/history/spread/spread_load.h"

#include <utility>

#include "lakefeed/core/arguments.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/load/attempts.h"
#include "lakefeed/history/load/commit_changes.h"
#include "lakefeed/history/spread/orders.h"
#include "lakefeed/history/spread/prepared.h"
#include "lakefeed/history/spread/spread_index.h"

namespace lakefeed::history {
namespace {

struct Request {
  LoadOptions options;
  Division division;
};

Result<Request> ParseRequest(Json arguments) {
  Json own = Json::object();
  for (const char* name : {"cores", "slices", "partition_column", "batch_rows"}) {
    own[name] = Member(arguments, name);
    arguments.erase(name);
  }
  Arguments in(own);
  Request request{.division = {in.Number<int>("cores").value_or(1), in.Number<int>("slices"),
                               in.Text("partition_column").value_or("")}};
  ARROW_ASSIGN_OR_RAISE(request.options, ParseLoadOptions(arguments));
  LoadOptions& options = request.options;
  options.batch_rows = in.Number<int64_t>("batch_rows");
  const int slices = request.division.slices.value_or(1);
  if (slices < 1 || slices > kMaxSlices)
    in.Reject(fmt::format("the number of slices must be from 1 to {}", kMaxSlices));
  if (options.detect == Detect::kLog || options.follow) {
    in.Reject(
        "a change log is one stream, and following runs for ever; use lakefeed.load for them, "
        "which can go on from a load on Spark");
  }
  if (options.workers) in.Reject("on Spark, give slices in place of workers");
  ARROW_RETURN_NOT_OK(in.Finish());
  return request;
}

Result<Json> Load(const Request& request, const delta::Cluster& cluster, bool leaves_append,
                  Context& context) {
  const auto started = std::chrono::steady_clock::now();
  LoadResult result;
  Json more = Json::object();
  const auto load = [&](Session& session, const Attempt& attempt) -> Status {
    if (const auto mark = FindLogMark(session.table)) context.Notice(LeftSlotNotice(*mark));
    if (leaves_append && session.plan.key_changed)
      return Fail(ErrorKind::kUsage, "a new key takes one commit; use lakefeed.spark.load for it");
    ARROW_RETURN_NOT_OK(request.options.dry_run ? Status::OK() : SettlePrepared(session.table));
    Stages stages(session, request.division, cluster, attempt.id);
    Result<Manifest> index = ObtainManifest(session, stages, !attempt.index_damaged);
    ARROW_RETURN_NOT_OK(About(session.label, index.status()));
    Handover handover;
    SpreadCrew crew(session, stages, std::move(*index), attempt.id,
                    leaves_append ? &handover : nullptr);
    const Status status = CommitChanges(session, crew).Value(&result);
    stages.job().Conclude(status);
    if (!status.ok() || !leaves_append) return status;
    ARROW_ASSIGN_OR_RAISE(const delta::Table table,
                          delta::Table::Open(session.table.storage(), result.version));
    more["target"] = table.storage()->AbsoluteLocation();
    ARROW_ASSIGN_OR_RAISE(more["ticket"], NotePrepared(table, session.plan.settings.key,
                                                       crew.timestamp_micros(), handover));
    for (const delta::DataFile& file : handover.files) stages.job().Keep(file.DecodedPath());
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(RunSession(request.options, context, load));
  Conclude(result, started, context);
  more.update(ToJson(result));
  return more;
}

/// The rows of one slice as a first load stores them.
class SliceReader {
 public:
  SliceReader(Json order, std::string slice) : order_(std::move(order)), slice_(std::move(slice)) {}

  Result<BatchPtr> Next() {
    if (!shaper_) ARROW_RETURN_NOT_OK(Begin());
    if (streams_.empty()) return nullptr;
    const Session& session = shipped_->session();
    const auto began = Throttle::Clock::now();
    ARROW_ASSIGN_OR_RAISE(const db::SourceBatch batch, streams_[0]->Next(context_.cancellation()));
    if (!batch.rows) {
      streams_.clear();
      ARROW_RETURN_NOT_OK(session.source->ConfirmSnapshot());
      return nullptr;
    }
    if (session.throttle) {
      ARROW_RETURN_NOT_OK(
          session.throttle->Wait(batch.rows->num_rows(), began, context_.cancellation()));
    }
    ARROW_ASSIGN_OR_RAISE(const ShapedRows rows, shaper_->Shape(batch));
    return Stamped(*rows.batch, {.timestamp_micros = order_.at("timestamp"), .is_full_load = true},
                   session.plan.table_schema);
  }

 private:
  Status Begin() {
    ARROW_ASSIGN_OR_RAISE(shipped_, TaskSession::Make(order_, nullptr, context_));
    ARROW_RETURN_NOT_OK(shipped_->Connect(order_));
    const Session& session = shipped_->session();
    auto shaper = std::make_unique<Shaper>(session.plan, Shaper::Input::kSourceRows);
    db::ScanRequest request = session.Request(*shaper);
    request.slice = slice_;
    ARROW_ASSIGN_OR_RAISE(streams_, session.source->Scan(request));
    shaper_ = std::move(shaper);
    return Status::OK();
  }

  Json order_;
  std::string slice_;
  Context context_;
  std::unique_ptr<TaskSession> shipped_;
  std::unique_ptr<Shaper> shaper_;
  db::RowStreams streams_;
};

}  // namespace

Result<Json> SpreadLoad(const Json& arguments, const delta::Cluster& cluster, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const Request request, ParseRequest(arguments));
  return Load(request, cluster, /*leaves_append=*/false, context);
}

Result<Json> PrepareLoad(const Json& arguments, const delta::Cluster& cluster, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const Request request, ParseRequest(arguments));
  const LoadOptions& options = request.options;
  // What a change of options implies would be forgotten if the append failed.
  if (options.mode == Mode::kOverwrite || options.mode == Mode::kMirror || options.dry_run ||
      options.accept_changes || !options.current_table.empty()) {
    return Fail(ErrorKind::kUsage,
                "the modes overwrite and mirror, dry_run, accept_changes and current_table are "
                "more than an append; use lakefeed.spark.load for them");
  }
  return Load(request, cluster, /*leaves_append=*/true, context);
}

Result<Json> PlanSlices(const Json& arguments, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const Request request, ParseRequest(arguments));
  const LoadOptions& options = request.options;
  Session session{options, Workspace(Budget(), context), delta::Table(nullptr, {})};
  session.selector = options.selector;
  ARROW_ASSIGN_OR_RAISE(session.source,
                        db::OpenSource(options.source, options.selector, context.cancellation()));
  ARROW_ASSIGN_OR_RAISE(session.plan, MakePlan(options, *session.source, nullptr, context));
  ARROW_ASSIGN_OR_RAISE(const db::Slicing slicing,
                        SliceSource(session, request.division, 0, /*source_outlives=*/false));
  ARROW_ASSIGN_OR_RAISE(Json order, ShipSession(session, session.plan));
  order["source"] = ShipSource(session, slicing, static_cast<int>(slicing.conditions.size()));
  order["timestamp"] = session.source->moment().clock_micros;
  return Json{
      {"order", DumpJson(order)}, {"slices", slicing.conditions}, {"notices", context.notices()}};
}

Result<RowSource> ReadSlice(const Json& order, const std::string& slice) {
  Context context;
  ARROW_ASSIGN_OR_RAISE(const auto shipped, TaskSession::Make(order, nullptr, context));
  const SchemaPtr schema = shipped->session().plan.table_schema;
  return RowSource{schema, [=] {
                     const auto reader = std::make_shared<SliceReader>(order, slice);
                     return MakeReader(schema, [reader] {
                       return CatchExceptions([&] { return reader->Next(); });
                     });
                   }};
}

}  // namespace lakefeed::history
