#include <map>
#include <utility>

#include "lakefeed/history/index/segment_files.h"
#include "lakefeed/history/load/fetch.h"
#include "lakefeed/history/load/history_writer.h"
#include "lakefeed/history/load/row_collector.h"
#include "lakefeed/history/spread/steps.h"

namespace lakefeed::history {
namespace {

db::ScanRequest RequestFor(const Step& step, const RowCollector& rows, const Json& slice) {
  db::ScanRequest request = rows.Request();
  request.slice = slice.at("condition");
  if (const Json& cursor = Member(step.task().order, "cursor"); cursor.is_object())
    request.cursor = {cursor.at("column"), cursor.at("watermark")};
  return request;
}

/// Reads the rows of some slices that were found to have changed, and writes them.
class Fetcher {
 public:
  Fetcher(Step& step, delta::Transaction& transaction)
      : step_(step),
        writer_(session_, transaction, step.task().Number("timestamp")),
        updates_(session_.workspace),
        replaced_(session_.workspace) {}

  Result<Json> Run() {
    for (const SavedSet& saved : ParseSavedSets(step_.task().order.at("wanted"))) {
      ARROW_ASSIGN_OR_RAISE(wanted_.emplace_back(), OpenInPlace(*step_.task().storage, saved));
    }
    for (const Json& slice : step_.task().order.at("slices")) ARROW_RETURN_NOT_OK(Take(slice));
    ARROW_RETURN_NOT_OK(session_.source->ConfirmSnapshot());
    session_.source.reset();
    ARROW_RETURN_NOT_OK(writer_.Finish());
    Json answer = counts_;
    ARROW_ASSIGN_OR_RAISE(const EntrySetPtr updates, updates_.Finish());
    ARROW_ASSIGN_OR_RAISE(answer["updates"], step_.Save(updates));
    ARROW_ASSIGN_OR_RAISE(const EntrySetPtr replaced, replaced_.Finish());
    ARROW_ASSIGN_OR_RAISE(answer["replaced"], step_.Save(replaced));
    return answer;
  }

 private:
  Status Take(const Json& slice) {
    ARROW_ASSIGN_OR_RAISE(const Changes changes, Read(slice));
    const Tally& tally = changes.differences.tally;
    counts_["inserted"] += tally.inserted;
    counts_["updated"] += tally.updated;
    counts_["missed"] += tally.missed;
    counts_["misfits"] += changes.misfits;
    counts_["rounded"] += changes.rounded;
    ARROW_RETURN_NOT_OK(writer_.WriteChangedRows(changes));
    for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
      ARROW_RETURN_NOT_OK(changes.differences.updates->ForEach(
          bucket, [&](const Entry& entry) { return updates_[0].AddTo(bucket, entry); }));
    }
    return session_.plan.settings.mirror ? NoteReplaced(changes) : Status::OK();
  }

  Result<EntrySetPtr> WantedOf(int64_t slice) const {
    EntrySetBuilder own(session_.workspace);
    for (const EntrySetPtr& set : wanted_) {
      ARROW_RETURN_NOT_OK(set->ForEach(slice % kBuckets, [&](const Entry& entry) {
        return entry.row == slice ? own[0].Add(entry) : Status::OK();
      }));
    }
    ARROW_ASSIGN_OR_RAISE(const EntrySetPtr wanted, own.Finish());
    return session_.plan.key.empty() ? CountCopies(session_.workspace, *wanted) : wanted;
  }

  Result<Changes> Read(const Json& slice) {
    ARROW_ASSIGN_OR_RAISE(const EntrySetPtr wanted, WantedOf(slice.at("number")));
    if (step_.task().Flag("can_look_up")) {
      const KeyIndex listed{.facts = {.live_rows = slice.at("rows")}};
      ARROW_ASSIGN_OR_RAISE(std::optional<Changes> fetched,
                            FetchRows(session_, listed, wanted, ""));
      if (fetched) return std::move(*fetched);
    }
    RowCollector rows(session_, Shaper::Input::kSourceRows, RowCollector::Keep::kRows);
    ARROW_RETURN_NOT_OK(rows.Scan(RequestFor(step_, rows, slice)));
    return ExplainedCompare(rows, wanted);
  }

  // The listing had no repeated key.
  static Result<Changes> ExplainedCompare(RowCollector& rows, const EntrySetPtr& wanted) {
    auto changes = rows.Compare("", {&wanted, 1}, {.unread = Unread::kExpected});
    if (!IsKind(changes.status(), ErrorKind::kData)) return changes;
    return RowsMoved();
  }

  Status NoteReplaced(const Changes& changes) {
    Shaper shaper(session_.plan, Shaper::Input::kStoredRows);
    return changes.spool->Replay(
        changes.differences.changed_rows, 1, session_.workspace.context.cancellation(),
        [&](int, const BatchPtr& batch) -> Status {
          ARROW_ASSIGN_OR_RAISE(const ShapedRows rows, shaper.Shape({batch}));
          for (int64_t row = 0; row < rows.size(); ++row)
            ARROW_RETURN_NOT_OK(replaced_[0].Add({.key = rows.keys[row]}));
          return Status::OK();
        });
  }

  Step& step_;
  Session& session_ = step_.session();
  HistoryWriter writer_;
  std::vector<EntrySetPtr> wanted_;  ///< Their buckets are those of slices, and not of keys.
  EntrySetBuilder updates_;
  EntrySetBuilder replaced_;
  std::map<std::string, int64_t> counts_;
};

Result<Json> List(Step& step, delta::Transaction& transaction) {
  const delta::Task& task = step.task();
  Session& session = step.session();
  HistoryWriter writer(session, transaction, task.Number("timestamp"));
  RowCollector rows(
      session, task.Flag("only_keys") ? Shaper::Input::kSourceKeys : Shaper::Input::kSourceRows,
      RowCollector::Keep::kEntriesOnly);
  const bool copies = task.Flag("copies");
  if (!copies) rows.NumberAll(task.Number("number"));
  ARROW_RETURN_NOT_OK(
      rows.Scan(RequestFor(step, rows, task.order), [&](int worker, const BatchPtr& batch) {
        return copies ? writer.WriteFullLoadRows(worker, batch) : Status::OK();
      }));
  ARROW_RETURN_NOT_OK(session.source->ConfirmSnapshot());
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr entries, rows.Entries());
  Json answer = {{"rows", entries->size()},
                 {"misfits", rows.shaper().misfits()},
                 {"rounded", rows.shaper().rounded()},
                 {"isolation", static_cast<int>(session.source->isolation())}};
  session.source.reset();
  ARROW_RETURN_NOT_OK(writer.Finish());
  ARROW_ASSIGN_OR_RAISE(answer["listed"], step.Save(entries));
  return answer;
}

}  // namespace

Result<Json> ListSlice(Step& step) {
  ARROW_RETURN_NOT_OK(step.Connect());
  return step.Writing([&](delta::Transaction& transaction) { return List(step, transaction); });
}

Result<Json> FetchChanges(Step& step) {
  ARROW_RETURN_NOT_OK(step.Connect());
  return step.Writing(
      [&](delta::Transaction& transaction) { return Fetcher(step, transaction).Run(); });
}

}  // namespace lakefeed::history
