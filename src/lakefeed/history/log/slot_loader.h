#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lakefeed/history/log/feed.h"
#include "lakefeed/history/log/slot_roster.h"
#include "lakefeed/history/shared_slot.h"

namespace lakefeed::history {

inline bool UsesSlot(const LoadOptions& options) {
  return options.detect == Detect::kLog && !db::TracksKeys(options.source);
}

/// Refuses tables that cannot be loaded in one call.
Status CheckTogether(std::span<const LoadOptions> tables);

/// Loads tables of one database through one slot. Each table commits by itself, and the slot is
/// acknowledged only as far as all of them have. The source and the log's options are the first's.
class SlotLoader {
 public:
  using Interval = std::optional<std::chrono::milliseconds>;

  /// Both must outlive it.
  SlotLoader(std::span<const LoadOptions> tables, Context& context);

  /// For a job: see LoadThroughSlot. All arguments must outlive it.
  SlotLoader(std::span<const LoadOptions> tables, std::span<Context* const> contexts,
             const SlotPolicy& policy, Context& context);

  /// Ends the waits for the slot once every table is cancelled or has failed. For any thread.
  void StopIfUnwanted();

  /// Reads up to the log's present end or, with an interval, for that long or until a commit is
  /// due. Gives a result for each table; one table's failure does not stop the others.
  std::vector<Result<LoadResult>> Advance(Interval interval);

 private:
  struct Member {
    Member(LoadOptions own, Context& caller) : options(std::move(own)), context(caller) {}

    LoadOptions options;  ///< With its share of a job's budget.
    Context& context;
    Feed feed{options, context};
    Status failure;
    std::atomic<bool> has_failed = false;  ///< For other threads.
    std::string name;                      ///< As the log has it, if that is known.
    /// The slot must keep the log from here on for it. Zero if that is not known.
    int64_t needs_from = 0;

    void Record(Status status);
  };

  using Members = std::vector<Member*>;

  /// Those that have not failed, and for which `wanted` holds.
  Members Select(const std::function<bool(const Feed&)>& wanted = nullptr);
  /// Records what `step` gives for each. A job's tables share its workers and memory for that.
  Status ForEach(const Members& members, const std::function<Status(Member&)>& step);

  static std::vector<db::LoggedTablePtr> TablesOf(const Members& members);

  void AttemptWithRestarts(Interval interval);
  Status Attempt(Interval interval);
  Status Connect(const Cancellation& stop);
  Status Prepare(const Members& members, const std::string& snapshot);
  Status CheckSoleUser(std::span<const db::LoggedTablePtr> tables);
  Status SettleRoster();
  Status Enrol(const Members& members);
  Status ReadAndCommit(const Members& members, db::LogLimits limits);
  Status Resynchronise();
  void Acknowledge(int64_t at_most = INT64_MAX);
  Status LimitRetention(int64_t limit);

  const LoadOptions& options_;
  Context& context_;
  const SlotPolicy* policy_ = nullptr;  ///< Set for a job.
  Cancellation stop_{&context_.cancellation()};
  std::optional<SlotRoster> roster_;
  std::deque<Member> members_;
  std::string slot_;
  std::unique_ptr<db::ChangeLog> log_;
  bool in_use_ = false;  ///< Some table's commit depends on the slot.
  int64_t acknowledged_ = 0;
};

}  // namespace lakefeed::history
