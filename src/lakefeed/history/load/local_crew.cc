#include "lakefeed/history/load/local_crew.h"

#include <utility>
#include <vector>

#include "lakefeed/delta/maintain/optimize.h"
#include "lakefeed/history/load/history_writer.h"
#include "lakefeed/history/load/mirror.h"
#include "lakefeed/history/load/resume.h"

namespace lakefeed::history {
namespace {

class LocalCrew : public Crew {
 public:
  LocalCrew(const Session& session, PartialCopy start, const std::string& id, int64_t clock_micros)
      : Crew(session, start.index.facts, id, clock_micros),
        session_(session),
        index_(std::move(start.index)),
        kept_files_(std::move(start.files)),
        writer_(session, transaction(), timestamp_micros(),
                kept_files_.empty() ? FileNoter(session, transaction(), timestamp_micros())
                                    : nullptr) {}

  bool resumes() const override { return !kept_files_.empty(); }

  Result<Changes> Detect() override { return DetectChanges(session_, index_); }

  Result<bool> CanApply(const Changes& changes) override {
    if (changes.any() && !changes.spool) return false;
    return session_.plan.settings.mirror ? CanMergeIntoMirror(session_, known(), changes) : true;
  }

  Result<Changes> CopyAllRows() override {
    if (resumes()) return CompleteCopy(session_, index_);
    return history::CopyAllRows(session_, index_, [&](int worker, const BatchPtr& rows) {
      return writer_.WriteFullLoadRows(worker, rows);
    });
  }

  Status RewriteHistory(LoadResult& result) override {
    Shaper shaper(session_.plan, Shaper::Input::kStoredRows);
    ARROW_RETURN_NOT_OK(writer_.RewriteHistory(shaper));
    result.misfits += shaper.misfits();
    result.rounded += shaper.rounded();
    return Status::OK();
  }

  Result<delta::CommitOptions> StageRows(const Changes& changes, bool full,
                                         bool needs_empty_marker) override {
    if (!session_.plan.settings.mirror) {
      ARROW_RETURN_NOT_OK(AddKeptFiles());
      if (changes.spool) ARROW_RETURN_NOT_OK(writer_.WriteChangedRows(changes));
      ARROW_RETURN_NOT_OK(writer_.WriteMarkers(*changes.differences.gone));
      if (needs_empty_marker) ARROW_RETURN_NOT_OK(writer_.WriteEmptyFullLoad());
    } else if (!full && changes.any()) {
      return MergeIntoMirror(session_, changes, transaction(), writer_.file_options());
    }
    ARROW_RETURN_NOT_OK(writer_.Finish());
    return delta::CommitOptions();
  }

  Status SaveIndex(const delta::Table& table, const IndexFacts& facts, const Changes& changes,
                   bool full) override {
    const Differences& differences = changes.differences;
    if (facts == index_.facts && table.version() == index_.saved_at_version &&
        differences.updates->size() == 0) {
      return Status::OK();
    }
    session_.workspace.context.progress().Begin("Saving the key index", 0);
    index_.facts = facts;
    if (full) index_.segments.clear();
    index_.Add(differences.updates);
    if (!full) index_.Add(differences.gone);
    return SaveKeyIndex(session_.workspace, table, session_.plan.settings.key, std::move(index_));
  }

  Status Compact(const delta::Table& table) override {
    const Workspace& workspace = session_.workspace;
    return delta::CompactSmallFiles(table, writer_.file_options(), workspace.budget,
                                    workspace.context)
        .status();
  }

 private:
  Status AddKeptFiles() {
    for (const delta::DataFile& file : kept_files_) {
      if (IsKind(session_.table.storage()->Stat(file.DecodedPath()).status(),
                 ErrorKind::kNotFound)) {
        return Fail(ErrorKind::kConflict,
                    "another load removed the files to resume from; run again");
      }
      transaction().Add(file);
    }
    return Status::OK();
  }

  const Session& session_;
  KeyIndex index_;
  std::vector<delta::DataFile> kept_files_;  ///< Of an interrupted load; `index_` has their rows.
  HistoryWriter writer_;
};

}  // namespace

Result<std::unique_ptr<Crew>> MakeLocalCrew(const Session& session, KeyIndex index,
                                            const std::string& id, int64_t clock_micros) {
  ARROW_ASSIGN_OR_RAISE(std::optional<PartialCopy> partial, FindPartialCopy(session));
  return std::make_unique<LocalCrew>(
      session, std::move(partial).value_or(PartialCopy{.index = std::move(index)}), id,
      clock_micros);
}

}  // namespace lakefeed::history
