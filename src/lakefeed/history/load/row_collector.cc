#include "lakefeed/history/load/row_collector.h"

#include <utility>

namespace lakefeed::history {

RowCollector::RowCollector(const Session& session, Shaper::Input input, Keep keep, KnownRows known,
                           const Plan* columns_of)
    : session_(session),
      shaper_(columns_of != nullptr ? *columns_of : session.plan, input),
      entries_(session.workspace),
      known_(std::move(known)) {
  if (keep == Keep::kRows) {
    spool_ = std::make_shared<RowSpool>(session.workspace.spill, session.plan.data_schema);
  }
}

Status RowCollector::Scan(const db::ScanRequest& request, const Also& also) {
  ARROW_ASSIGN_OR_RAISE(db::RowStreams streams, session_.source->Scan(request));
  return Read(std::move(streams), also);
}

Status RowCollector::Read(db::RowStreams streams, const Also& also) {
  return session_.Pump(std::move(streams), shaper_, [&](int worker, const ShapedRows& rows) {
    rows_read_ += rows.size();
    if (also) ARROW_RETURN_NOT_OK(also(worker, rows.batch));
    return Add(entries_[worker], rows);
  });
}

Result<Changes> RowCollector::Compare(std::string_view method, std::span<const EntrySetPtr> known,
                                      Comparison comparison) {
  known_ = KnownRows();
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr entries, Entries());
  comparison.key_fields = session_.plan.key_schema;
  comparison.row_bound = spool_ ? spool_->rows() : 0;
  // The entries of a keyed copy are its index as they stand.
  comparison.skip_updates = comparison.replace_index && !spool_ && !session_.plan.key.empty();
  session_.workspace.context.progress().Begin("Comparing", 0);
  auto reconciled = Reconcile(session_.workspace, known, *entries, comparison);
  const bool fetched =
      comparison.unread == Unread::kExpected || comparison.unread == Unread::kAskedFor;
  ARROW_RETURN_NOT_OK(fetched ? reconciled.status() : ExplainRepeat(session_, reconciled.status()));
  Differences differences = std::move(*reconciled);
  if (comparison.skip_updates) differences.updates = entries;
  return Changes{method,     std::move(differences), spool_,
                 rows_read_, shaper_.misfits(),      shaper_.rounded()};
}

Status RowCollector::Add(EntryAppender& entries, const ShapedRows& rows) {
  const int64_t count = rows.size();
  if (!spool_) {
    for (int64_t row = 0; row < count; ++row) {
      Entry entry = rows.EntryAt(row);
      entry.row = fixed_number_;
      ARROW_RETURN_NOT_OK(entries.Add(entry));
    }
    return Status::OK();
  }
  std::vector<uint64_t> key_hashes(count);
  for (int64_t row = 0; row < count; ++row) key_hashes[row] = HashBytes(rows.EntryAt(row).key);
  const std::vector<bool> skipped = known_.Recognise(key_hashes, rows.hashes);
  ARROW_ASSIGN_OR_RAISE(const BatchPtr doubtful,
                        KeepRows(rows.batch, [&](int64_t row) { return !skipped[row]; }));
  int64_t next_row = kNoRow;
  if (doubtful->num_rows() > 0) {
    ARROW_ASSIGN_OR_RAISE(next_row, spool_->Put(*doubtful));
  }
  for (int64_t row = 0; row < count; ++row) {
    Entry entry = rows.EntryAt(row);
    if (!skipped[row]) entry.row = next_row++;
    ARROW_RETURN_NOT_OK(entries.AddTo(BucketOf(key_hashes[row]), entry));
  }
  return Status::OK();
}

Status ExplainRepeat(const Session& session, const Status& outcome) {
  if (!IsKind(outcome, ErrorKind::kData) || session.source->isolation() == db::Isolation::kSnapshot)
    return outcome;
  RowCollector keys(session, Shaper::Input::kSourceKeys, RowCollector::Keep::kEntriesOnly);
  ARROW_RETURN_NOT_OK(keys.Scan());
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr entries, keys.Entries());
  const Status again =
      FindCandidates(session.workspace, {}, *entries, session.plan.key_schema).status();
  return again.ok() ? RowsMoved() : again;
}

}  // namespace lakefeed::history
