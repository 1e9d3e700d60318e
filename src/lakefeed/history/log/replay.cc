#include "lakefeed/history/log/replay.h"

#include <algorithm>
#include <utility>

#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/log/omissions.h"

namespace lakefeed::history {
namespace {

SchemaPtr SpoolSchema(const Plan& plan) {
  arrow::FieldVector fields = plan.data_schema->fields();
  fields.insert(fields.end(), SystemFields().begin(), SystemFields().begin() + 2);
  return arrow::schema(std::move(fields));
}

}  // namespace

Replay::Replay(const Session& session, const KeyIndex& index, const LoggedSource& source,
               db::ChangeLog& log)
    : session_(session),
      index_(index),
      source_(source),
      log_(log),
      shaper_(source.plan, Shaper::Input::kSourceRows),
      spool_(std::make_shared<RowSpool>(session.workspace.spill, SpoolSchema(source.plan))),
      entries_(session.workspace),
      backlog_(session.workspace.spill),
      last_{.position = -1,
            .commit_micros = std::max<int64_t>(0, index.facts.last_timestamp_micros)} {}

// Commit times can tie, run backwards, and precede the first copy; timestamps must not.
Status Replay::Take(db::ChangeBatch batch) {
  for (db::Change& change : batch.changes) {
    if (change.position != last_.position) {
      last_ = {change.position, std::max(change.commit_micros, last_.commit_micros + 1)};
    }
    change.commit_micros = last_.commit_micros;
  }
  session_.workspace.context.progress().Advance(std::ssize(batch.changes));
  if (const auto& on_batch = session_.options.hooks.on_batch; on_batch && batch.values.rows)
    ARROW_RETURN_NOT_OK(on_batch(std::ssize(batch.changes)));
  std::erase_if(batch.omissions, [&](const db::Omission& omission) {
    const auto& columns = source_.plan.columns;
    return omission.column < std::ssize(columns) && columns[omission.column].mask == Mask::kNull;
  });
  if (backlog_.size() == 0 && batch.omissions.empty()) return Absorb(std::move(batch));
  return backlog_.Put(std::move(batch));
}

Status Replay::Absorb(db::ChangeBatch batch) {
  const db::Change first = batch.changes.front();
  if (first.commit_micros >= logged_.end_micros) return Status::OK();
  if (first.kind == db::ChangeKind::kTruncate) {
    logged_.truncations.push_back({spool_->rows(), first.commit_micros});
    return Status::OK();
  }
  auto completed = log_.Complete(*source_.table, std::move(batch));
  // An expression can fail on a row that never met it, such as one from before it was defined.
  if (IsKind(completed.status(), ErrorKind::kFailed) ||
      IsKind(completed.status(), ErrorKind::kUsage)) {
    StopAt(first);
    return Status::OK();
  }
  ARROW_RETURN_NOT_OK(completed.status());
  if (!completed->omissions.empty()) StopAt(completed->changes[completed->omissions.front().row]);
  return AddRows(std::move(*completed));
}

void Replay::StopAt(const db::Change& change) {
  if (change.commit_micros >= logged_.end_micros) return;
  logged_.end_micros = change.commit_micros;
  stuck_at_ = change.position;
}

Status Replay::AddRows(db::ChangeBatch batch) {
  ARROW_ASSIGN_OR_RAISE(const auto kept, shaper_.DropErased(batch.values));
  if (batch.values.rows->num_rows() == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const ShapedRows rows, shaper_.Shape(batch.values));
  arrow::TimestampBuilder timestamps(InstantType(), arrow::default_memory_pool());
  arrow::BooleanBuilder deleted;
  ARROW_RETURN_NOT_OK(timestamps.Reserve(rows.size()));
  ARROW_RETURN_NOT_OK(deleted.Reserve(rows.size()));
  for (int64_t row = 0; row < rows.size(); ++row) {
    const db::Change& change = batch.changes[kept ? (*kept)[row] : row];
    timestamps.UnsafeAppend(change.commit_micros);
    deleted.UnsafeAppend(change.kind == db::ChangeKind::kDelete);
    ARROW_RETURN_NOT_OK(
        entries_[0].Add({rows.keys[row], PackChange(change.commit_micros, change.kind),
                         rows.hashes[row], spool_->rows() + row}));
  }
  arrow::ArrayVector columns = rows.batch->columns();
  ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), timestamps.Finish());
  ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), deleted.Finish());
  return spool_->Put(*arrow::RecordBatch::Make(spool_->schema(), rows.size(), std::move(columns)))
      .status();
}

Result<Replayed> Replay::Finish(const db::LogReader& reader) {
  if (reader.stuck && last_.position >= reader.position) StopAt(last_);
  ARROW_RETURN_NOT_OK(FillOmissions(
      {session_, source_.plan, source_.relation_fingerprint, *spool_, reader.position,
       !source_.values_rewritten, source_.plan.settings.shape.misfits_as_null && !reader.lenient},
      backlog_, [&](db::ChangeBatch batch) { return Absorb(std::move(batch)); }));
  std::erase_if(logged_.truncations, [&](const Truncation& truncation) {
    return truncation.timestamp_micros >= logged_.end_micros;
  });
  logged_.rows = spool_->rows();
  ARROW_ASSIGN_OR_RAISE(logged_.entries, entries_.Finish());
  ARROW_ASSIGN_OR_RAISE(Versions versions, ChooseVersions(session_, index_, logged_));
  ARROW_RETURN_NOT_OK(AddMarkers(*versions.truncated, versions.differences.changed_rows));
  const bool contradicted = Contradicts(versions, reader.lenient);
  return Replayed{.changes = {.method = "log",
                              .differences = std::move(versions.differences),
                              .spool = spool_,
                              .misfits = shaper_.misfits(),
                              .rounded = shaper_.rounded()},
                  .last_timestamp_micros = versions.last_timestamp_micros,
                  .position = stuck_at_.value_or(reader.position),
                  .stuck = reader.stuck || stuck_at_.has_value(),
                  .contradicted = contradicted};
}

// Rows come and go without a log entry when a partition does, which `lenient` allows for. But if
// keys are converted, a second row for a live key may be another row.
bool Replay::Contradicts(const Versions& versions, bool lenient) const {
  const Plan& plan = source_.plan;
  if (lenient) return !plan.KeyIs(&ColumnPlan::is_lossless) && versions.inserted_live_key;
  return versions.inserted_live_key ||
         (versions.changed_absent_key && plan.settings.shape.filter.empty());
}

Status Replay::AddMarkers(const EntrySet& truncated, RowSet& chosen) {
  if (truncated.size() == 0) return Status::OK();
  RowSet all(spool_->rows() + truncated.size());
  all.InsertAll(chosen);
  for (int64_t row = 0; row < truncated.size(); ++row) all.Insert(spool_->rows() + row);
  chosen = std::move(all);
  Names keys;
  int64_t bytes = 0;
  arrow::TimestampBuilder timestamps(InstantType(), arrow::default_memory_pool());
  const auto flush = [&]() -> Status {
    if (keys.empty()) return Status::OK();
    bytes = 0;
    ARROW_ASSIGN_OR_RAISE(BatchPtr rows,
                          DecodeKeys(std::exchange(keys, {}), source_.plan.key_schema));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr times, timestamps.Finish());
    ARROW_ASSIGN_OR_RAISE(rows, rows->AddColumn(0, kTimestampColumn, times));
    ARROW_ASSIGN_OR_RAISE(rows, Stamped(*rows, {.is_deleted = true}, spool_->schema()));
    return spool_->Put(*rows).status();
  };
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    ARROW_RETURN_NOT_OK(truncated.ForEach(bucket, [&](const Entry& entry) {
      bytes += std::ssize(keys.emplace_back(entry.key));
      ARROW_RETURN_NOT_OK(timestamps.Append(static_cast<int64_t>(entry.version)));
      const bool full =
          std::ssize(keys) >= kMaxBatchRows || bytes >= session_.workspace.budget.batch_bytes();
      return full ? flush() : Status::OK();
    }));
  }
  return flush();
}

}  // namespace lakefeed::history
