#pragma once

#include <optional>
#include <vector>

#include "lakefeed/history/load/crew.h"
#include "lakefeed/history/spread/stages.h"

namespace lakefeed::history {

/// Compares on a cluster: slices of the source are listed, shares of the keys are matched with the
/// index, and what changed is read again from its slice and written.
class SpreadComparer : public Comparer {
 public:
  /// Where the last comparison left what it found.
  struct Findings {
    Answers written;
    std::vector<SavedSet> updates;
    std::vector<SavedSet> gone;
    std::vector<SavedSet> replaced;  ///< In a mirror, the keys of the rows that were written.
    bool appendable = true;
  };

  SpreadComparer(const Session& session, Stages& stages, const Manifest& index, Crew& crew)
      : session_(session), stages_(stages), index_(index), crew_(crew) {}

  Result<Changes> CompareExactly() override;
  Result<Changes> CompareAllRows(Unread unread) override;
  Result<Changes> CompareFrom(const db::Cursor& cursor) override;
  Result<int64_t> CountNewRows(const Plan& columns_of) override;
  Result<Changes> CopyAllRows();

  const Findings& findings() const { return findings_; }

  /// What a task needs to write rows of this load.
  Json Writing() const;

 private:
  struct Pass {
    std::string_view method;
    bool only_keys = false;
    bool copies = false;
    Unread unread = Unread::kDeleted;
    std::optional<db::Cursor> cursor;
    const Plan* plan = nullptr;
  };

  Result<Changes> Compare(const Pass& pass);
  Json Reading(const Pass& pass) const;
  Result<Answers> List(const Pass& pass);
  Result<Answers> Match(const Pass& pass, const Answers& listed, bool fetches);
  bool RowsStayedPut(const Answers& listed) const;
  Result<Answers> LookAgain(const std::vector<SavedSet>& gone);
  Status ConfirmDeletes(const Pass& pass, Changes& changes);
  std::vector<Json> FetchTasks(const Answers& listed, const Answers& matched,
                               bool can_look_up) const;
  Status Fetch(const Pass& pass, const Answers& listed, const Answers& matched, Changes& changes);

  const Session& session_;
  Stages& stages_;
  const Manifest& index_;
  Crew& crew_;
  db::Slicing slicing_;
  bool is_sliced_ = false;
  Findings findings_;
};

}  // namespace lakefeed::history
