#include "lakefeed/history/follow.h"

#include <algorithm>
#include <utility>

#include "lakefeed/history/log/slot_loader.h"

namespace lakefeed::history {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds kFirstPause(100);
constexpr milliseconds kLongestPause(30'000);

/// Loads tables in rounds: from the log, or else one after another.
class Rounds {
 public:
  Rounds(std::span<const LoadOptions> tables, Context& context)
      : tables_(tables), context_(context) {
    if (UsesSlot(tables.front())) slot_.emplace(tables, context);
  }

  /// With an interval, the log is read for that long, and other sources are left alone as long.
  std::vector<Result<LoadResult>> Run(SlotLoader::Interval interval) {
    const auto started = Clock::now();
    std::vector<Result<LoadResult>> results;
    if (slot_) {
      results = slot_->Advance(interval);
      for (Result<LoadResult>& result : results) {
        if (result.ok()) Conclude(*result, started, context_);
      }
      return results;
    }
    const Status waited = context_.cancellation().Sleep(interval.value_or(milliseconds()));
    for (const LoadOptions& table : tables_)
      results.push_back(waited.ok() ? Load(table, context_) : waited);
    return results;
  }

 private:
  std::span<const LoadOptions> tables_;
  Context& context_;
  std::optional<SlotLoader> slot_;
};

class Follower {
 public:
  Follower(std::span<const LoadOptions> tables, Context& context, const FollowObserver& observer)
      : rounds_(tables, context),
        context_(context),
        observer_(observer),
        interval_(tables.front().follow_interval_ms),
        totals_(tables.size()) {}

  Result<std::vector<LoadResult>> Run() {
    const auto started = Clock::now();
    SlotLoader::Interval interval;
    milliseconds pause = kFirstPause;
    while (!stopped_) {
      const Status failure = Report(rounds_.Run(interval));
      if (context_.cancellation().requested()) break;
      if (failure.ok()) {
        first_ = false;
        pause = kFirstPause;
        interval = interval_;
        continue;
      }
      if (first_ || !IsWorthRetrying(failure)) return failure;
      observer_.retrying(failure);
      std::ignore =
          context_.cancellation().Sleep(std::exchange(pause, std::min(2 * pause, kLongestPause)));
      interval.reset();
    }
    for (LoadResult& total : totals_) {
      total.seconds = SecondsSince(started);
      total.notices = context_.notices();
    }
    return std::move(totals_);
  }

 private:
  static bool IsWorthRetrying(const Status& failure) {
    return ExitCode(KindOf(failure)) == ExitCode(ErrorKind::kUnavailable);
  }

  /// Gives the gravest failure.
  Status Report(std::vector<Result<LoadResult>> results) {
    Status failure;
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i].ok()) {
        if (failure.ok() || IsWorthRetrying(failure)) failure = results[i].status();
        continue;
      }
      LoadResult& result = *results[i];
      const Names all = context_.notices();
      result.notices.assign(all.begin() + std::exchange(notices_shown_, std::ssize(all)),
                            all.end());
      AddUp(totals_[i], result);
      if (first_ || result.kind != LoadKind::kNone || !result.notices.empty())
        stopped_ |= !observer_.loaded(i, result);
    }
    return failure;
  }

  Rounds rounds_;
  Context& context_;
  const FollowObserver& observer_;
  milliseconds interval_;
  std::vector<LoadResult> totals_;
  int64_t notices_shown_ = 0;
  bool first_ = true;
  bool stopped_ = false;
};

}  // namespace

Result<std::vector<Result<LoadResult>>> LoadTables(std::span<const LoadOptions> tables,
                                                   Context& context) {
  ARROW_RETURN_NOT_OK(CheckTogether(tables));
  return Rounds(tables, context).Run(std::nullopt);
}

Result<std::vector<LoadResult>> Follow(std::span<const LoadOptions> tables, Context& context,
                                       const FollowObserver& observer) {
  ARROW_RETURN_NOT_OK(CheckTogether(tables));
  return Follower(tables, context, observer).Run();
}

}  // namespace lakefeed::history
