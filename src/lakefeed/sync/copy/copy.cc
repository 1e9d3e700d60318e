#include "lakefeed/sync/copy/copy.h"

#include <atomic>
#include <utility>

#include "lakefeed/core/parallel.h"
#include "lakefeed/core/throttle.h"
#include "lakefeed/sync/copy/sink_plan.h"
#include "lakefeed/sync/copy/watermark.h"
#include "lakefeed/sync/expectations.h"
#include "lakefeed/sync/lake/lake_sink.h"
#include "lakefeed/sync/plan/names.h"
#include "lakefeed/sync/rows/before_shaping.h"
#include "lakefeed/sync/rows/columns.h"
#include "lakefeed/sync/rows/transformed.h"

namespace lakefeed::sync {
namespace {

class Copier {
 public:
  /// The columns `as_text` are read as the source prints them.
  Copier(const Attempt& attempt, CopyMode mode, const Budget& budget, std::vector<int> as_text)
      : attempt_(attempt), mode_(mode), budget_(budget), as_text_(std::move(as_text)) {}

  Status Run() {
    context_.progress().Begin("Connecting", 0);
    ARROW_RETURN_NOT_OK(OpenSink());
    ARROW_RETURN_NOT_OK(OpenRows());
    ARROW_RETURN_NOT_OK(Prepare());
    if (job_.dry_run) return Status::OK();
    ARROW_RETURN_NOT_OK(WriteRows());
    if (plan_.sink.soft_delete && !plan_.sink.soft_delete->keys_are_written)
      ARROW_RETURN_NOT_OK(WriteLiveKeys());
    ARROW_RETURN_NOT_OK(origin_->ConfirmSnapshot());
    transformed_.reset();
    origin_.reset();
    return Finish();
  }

  /// The column with a value that only its text can carry to a database of the same kind.
  std::optional<int> misfit_column() const { return misfit_column_; }

 private:
  db::Source& source() const { return transformed_ ? *transformed_ : *origin_; }

  bool is_same_engine() const {
    return job_.target.engine && job_.target.engine == job_.source.engine;
  }

  Status OpenSink() {
    if (job_.target.engine) {
      return db::OpenSink(job_.target.locator, attempt_.task.to,
                          {attempt_.target_pool, budget_, job_.dry_run}, context_)
          .Value(&sink_);
    }
    ARROW_ASSIGN_OR_RAISE(auto storage,
                          storage::OpenStorage(LocationOf(job_.target.locator, attempt_.task.to),
                                               job_.target.storage_options));
    ARROW_ASSIGN_OR_RAISE(const delta::Table table, delta::Table::OpenOrEmpty(std::move(storage)));
    if (table.snapshot().exists()) lake_schema_ = table.snapshot().schema;
    return LakeSink(table, budget_, result_.version, context_).Value(&sink_);
  }

  Status OpenRows() {
    db::Selector selector = attempt_.task.selector;
    selector.pool = attempt_.source_pool;
    // Keys older than the watermark would mark rows that no later run reads again.
    if (mode_ != CopyMode::kSoftDelete || spec_.incremental.column.empty())
      selector.position_held = [](const std::string&) { return std::nullopt; };
    ARROW_ASSIGN_OR_RAISE(origin_, attempt_.OpenSource(selector));
    if (!origin_->moment().notice.empty()) context_.Notice(origin_->moment().notice);
    filter_ = spec_.load.shape.filter.value_or("");
    if (!spec_.incremental.column.empty() && Replaces(mode_))
      context_.Notice("incremental_column was set aside, since this mode replaces all rows");
    ARROW_ASSIGN_OR_RAISE(increment_, Increment::Find(attempt_.task, job_.source.engine, *origin_,
                                                      filter_, *sink_, context_));
    if (increment_) {
      filter_ = increment_->filter();
      result_.watermark_value = increment_->earlier_value();
    }
    if (!attempt_.transform) return RequestFor(*origin_, spec_, filter_, budget_).Value(&request_);
    request_.batch_rows = INT64_MAX;
    return Transformed(*origin_, spec_,
                       {attempt_.CountingTransform(), filter_, EarlierColumns(), job_.dry_run},
                       budget_, context_)
        .Value(&transformed_);
  }

  /// What the transform gave before. To a database, text stands for any type.
  SchemaPtr EarlierColumns() const {
    if (!sink_->exists()) return nullptr;
    arrow::FieldVector fields;
    for (const std::string& name : sink_->columns()) {
      if (mode_ == CopyMode::kSnapshot && Lower(name) == "_synced_at") continue;
      fields.push_back(lake_schema_ ? lake_schema_->GetFieldByName(name)
                                    : arrow::field(name, arrow::utf8()));
    }
    return BeforeShaping(arrow::Schema(std::move(fields)), origin_->relation(), spec_.load.shape);
  }

  // Text loses nothing, and spares a pass to choose a type that the table has already. A column
  // that may hold text must get the same digits in every run, or its keys would not match.
  void PreferText(const std::vector<int>& columns) {
    for (const int index : columns) {
      const db::Column& column = source().relation().columns[index];
      const bool is_open = column.type_follows_data && job_.source.engine != db::Engine::kSqlite;
      const bool has_type = sink_->exists() || job_.target.engine == db::Engine::kSqlite ||
                            !OptionFor(spec_.type_overrides, column.name, spec_).empty();
      if (is_same_engine() ? is_open || column.is_rounded : is_open && has_type)
        as_text_.push_back(index);
    }
  }

  Status Prepare() {
    const db::Relation& relation = source().relation();
    ARROW_ASSIGN_OR_RAISE(const auto selected, SelectColumns(relation, spec_, context_));
    PreferText(selected);
    ARROW_RETURN_NOT_OK(ChooseScanColumns(source(), spec_, selected, as_text_, request_));
    ARROW_ASSIGN_OR_RAISE(projection_, Projection::Make(relation, request_.columns, spec_));
    ARROW_ASSIGN_OR_RAISE(
        plan_, PlanCopy(mode_, spec_, source(), request_.columns, *projection_, context_));
    plan_.sink.source_engine = job_.source.engine;
    if (auto& soft = plan_.sink.soft_delete) soft->keys_are_written = filter_.empty();
    return sink_->Prepare(plan_.sink).Value(&result_.changes);
  }

  /// Reads and shapes on one thread for each stream, while this one writes.
  Status Pump(db::Source& from, const db::ScanRequest& request, Projection& projection,
              const std::function<Status(const BatchPtr&)>& write) {
    ARROW_ASSIGN_OR_RAISE(const db::RowStreams streams, from.Scan(request));
    Handoff<BatchPtr> handoff;
    std::atomic<size_t> reading = streams.size();
    std::optional<Throttle> throttle;
    if (spec_.load.max_rows_per_second) throttle.emplace(*spec_.load.max_rows_per_second);
    const auto read = [&](db::RowStream& stream, const Cancellation& stop) -> Status {
      while (true) {
        ARROW_RETURN_NOT_OK(stop.Check());
        const auto began = Throttle::Clock::now();
        ARROW_ASSIGN_OR_RAISE(const db::SourceBatch batch, stream.Next(stop));
        if (!batch.rows) return Status::OK();
        auto rows = projection.Apply(batch);
        if (!rows.ok() && !batch.misfits.empty() && is_same_engine())
          misfit_column_ = request.columns[batch.misfits[0].column].column;
        ARROW_RETURN_NOT_OK(rows.status());
        if (!handoff.Put(std::move(*rows))) return Status::OK();
        if (throttle) ARROW_RETURN_NOT_OK(throttle->Wait(batch.rows->num_rows(), began, stop));
      }
    };
    const auto drain = [&]() -> Status {
      while (const std::optional<BatchPtr> rows = handoff.Take()) {
        ARROW_RETURN_NOT_OK(write(*rows));
        context_.progress().Advance((*rows)->num_rows());
      }
      return Status::OK();
    };
    const int threads = static_cast<int>(streams.size()) + 1;
    return RunWorkers(threads, context_.cancellation(), [&](int thread, const Cancellation& stop) {
      const Status status =
          CatchExceptions([&] { return thread == 0 ? drain() : read(*streams[thread - 1], stop); });
      if (thread == 0 || !status.ok() || reading.fetch_sub(1) == 1) handoff.Close();
      return status;
    });
  }

  Status WriteRows() {
    // A database takes rows no faster than one stream gives them, and keeps them in that order.
    const bool in_any_order = !job_.target.engine && !spec_.batch_rows && !spec_.batch_share &&
                              (plan_.sink.key_is_unique || plan_.sink.key.empty());
    request_.max_streams = in_any_order ? budget_.workers() : 1;
    const bool whole = filter_.empty() || transformed_;
    context_.progress().Begin("Copying", whole ? source().relation().estimated_rows : 0);
    ARROW_RETURN_NOT_OK(Pump(source(), request_, *projection_, [&](const BatchPtr& rows) {
      if (!transformed_) result_.rows_read += rows->num_rows();
      ARROW_RETURN_NOT_OK(sink_->Write(rows));
      result_.rows_written += rows->num_rows();
      return attempt_.NoteBatch();
    }));
    projection_->Report(context_);
    return Status::OK();
  }

  // A row that the filter or the watermark passed over is still there, and must not be marked.
  Status WriteLiveKeys() {
    db::ScanRequest request{.columns = plan_.key, .batch_bytes = budget_.batch_bytes()};
    if (transformed_) {
      const Names names = SourceKeyNames();
      ARROW_ASSIGN_OR_RAISE(transformed_,
                            Transformed(*origin_, spec_, {attempt_.transform}, budget_, context_));
      if (transformed_->relation().estimated_rows == 0) return Status::OK();
      for (size_t i = 0; i < names.size(); ++i) {
        ARROW_ASSIGN_OR_RAISE(const int column,
                              FindColumn(source().relation(), spec_, names[i], "primary_key"));
        const TypePtr& planned = plan_.key[i].type;
        request.columns[i] = {column, source().CanReadAs(column, *planned)
                                          ? planned
                                          : source().relation().columns[column].type};
      }
    }
    ARROW_ASSIGN_OR_RAISE(const auto projection,
                          Projection::Make(source().relation(), request.columns, spec_));
    context_.progress().Begin("Reading keys", source().relation().estimated_rows);
    return Pump(source(), request, *projection,
                [&](const BatchPtr& keys) { return sink_->WriteKeys(keys); });
  }

  Names SourceKeyNames() const {
    Names names;
    for (const db::ScanColumn& part : plan_.key)
      names.push_back(source().relation().columns[part.column].name);
    return names;
  }

  Status Finish() {
    context_.progress().Begin("Applying", 0);
    ARROW_ASSIGN_OR_RAISE(const db::Applied applied, sink_->Apply());
    Names& failures = result_.expectations_failed;
    if (!spec_.expect.empty()) {
      ARROW_ASSIGN_OR_RAISE(const db::Findings findings, sink_->Examine(spec_.expect));
      failures = FailedExpectations(spec_.expect, findings);
    }
    const int64_t deleted = applied.deleted + applied.soft_deleted;
    if (const auto& limit = spec_.load.max_deletes;
        limit && !limit->Allows(deleted, applied.rows_before)) {
      failures.push_back(fmt::format("max_deletes: {} of {} would be deleted, and the limit is {}",
                                     WithCommas(deleted), Counted(applied.rows_before, "row"),
                                     limit->ToString()));
    }
    ARROW_RETURN_NOT_OK(Verdict(failures));
    ARROW_RETURN_NOT_OK(context_.cancellation().Check());
    ARROW_RETURN_NOT_OK(sink_->Commit(increment_ ? increment_->ForSink() : StringMap()));
    result_.rows_soft_deleted = applied.soft_deleted;
    if (!increment_) return Status::OK();
    result_.watermark_value = increment_->value();
    const Status saved = increment_->SaveInFile();
    return saved.ok() ? saved : MakeError(ErrorKind::kCommitUnknown, saved.message());
  }

  const Attempt& attempt_;
  const Job& job_ = attempt_.job;
  const TableSpec& spec_ = attempt_.spec();
  TableResult& result_ = attempt_.result;
  Context& context_ = attempt_.context;
  CopyMode mode_;
  Budget budget_;
  std::vector<int> as_text_;

  std::unique_ptr<db::Sink> sink_;
  SchemaPtr lake_schema_;
  std::unique_ptr<db::Source> origin_;
  std::unique_ptr<db::Source> transformed_;
  std::optional<Increment> increment_;
  std::string filter_;
  db::ScanRequest request_;
  std::unique_ptr<Projection> projection_;
  CopyPlan plan_;
  std::optional<int> misfit_column_;
};

}  // namespace

Status Copy(const Attempt& attempt, CopyMode mode) {
  ARROW_ASSIGN_OR_RAISE(const Budget budget, attempt.budget());
  const TableResult untouched = attempt.result;
  std::vector<int> as_text;
  while (true) {
    Copier copier(attempt, mode, budget, as_text);
    const Status status = copier.Run();
    const std::optional<int> column = copier.misfit_column();
    if (status.ok() || !column || Contains(as_text, *column)) return status;
    as_text.push_back(*column);
    attempt.result = untouched;
  }
}

}  // namespace lakefeed::sync
