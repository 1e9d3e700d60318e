#include "lakefeed/delta/changes/copies.h"

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <unordered_map>
#include <utility>

#include "lakefeed/delta/changes/row_identity.h"

namespace lakefeed::delta {
namespace {

/// One of the two streams, with the batches that a search has read ahead.
class Lane {
 public:
  Lane(ReaderPtr rows, Sign sign, int64_t window_bytes, Context& context, Netter& netter)
      : rows_(std::move(rows)),
        sign_(sign),
        window_bytes_(window_bytes),
        context_(context),
        netter_(netter) {}

  Result<bool> HasRows() { return held_.empty() ? Load() : true; }
  const arrow::RecordBatch& batch() const { return *held_.front().rows; }
  int64_t row() const { return row_; }

  /// Moves past rows that are held. Unless they have `cancelled`, the netter gets them.
  Status Advance(int64_t count, bool cancelled) {
    while (count > 0) {
      const int64_t step = std::min(count, batch().num_rows() - row_);
      for (int64_t i = 0; i < step && !cancelled; ++i) kept_.push_back(row_ + i);
      row_ += step;
      count -= step;
      if (row_ == batch().num_rows()) ARROW_RETURN_NOT_OK(EndBatch());
    }
    return Status::OK();
  }

  Status KeepTheRest() {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const bool more, HasRows());
      if (!more) return Status::OK();
      ARROW_RETURN_NOT_OK(Advance(batch().num_rows() - row_, /*cancelled=*/false));
    }
  }

  void BeginSearch() {
    search_batch_ = 0;
    search_row_ = row_;
  }

  /// The hashes of the search's next rows, at most `count`. None once the window or stream ends.
  Result<std::span<const uint64_t>> NextHashes(int64_t count) {
    if (search_batch_ == held_.size()) {
      ARROW_ASSIGN_OR_RAISE(const bool more, bytes_ < window_bytes_ ? Load() : false);
      if (!more) return std::span<const uint64_t>();
    }
    Held& held = held_[search_batch_];
    if (held.hashes.empty()) held.hashes = HashRows(*held.rows);
    count = std::min(count, held.rows->num_rows() - search_row_);
    const auto hashes = std::span<const uint64_t>(held.hashes).subspan(search_row_, count);
    search_row_ += count;
    if (search_row_ == held.rows->num_rows()) {
      ++search_batch_;
      search_row_ = 0;
    }
    return hashes;
  }

 private:
  struct Held {
    BatchPtr rows;
    int64_t bytes;
    std::vector<uint64_t> hashes;  ///< Empty until a search needs them.
  };

  Result<bool> Load() {
    while (rows_) {
      ARROW_RETURN_NOT_OK(context_.cancellation().Check());
      ARROW_ASSIGN_OR_RAISE(const BatchPtr next, rows_->Next());
      if (!next) rows_ = nullptr;
      if (!next || next->num_rows() == 0) continue;
      context_.progress().Advance(next->num_rows());
      held_.push_back({next, BatchBytes(*next) + (next->num_rows() * int64_t{sizeof(uint64_t)})});
      bytes_ += held_.back().bytes;
      return true;
    }
    return false;
  }

  Status EndBatch() {
    BatchPtr rows = std::move(held_.front().rows);
    bytes_ -= held_.front().bytes;
    held_.pop_front();
    row_ = 0;
    if (kept_.empty()) return Status::OK();
    if (std::ssize(kept_) < rows->num_rows()) {
      ARROW_ASSIGN_OR_RAISE(rows, TakeRows(rows, kept_));
    }
    kept_.clear();
    return netter_.Add(rows, sign_);
  }

  ReaderPtr rows_;
  Sign sign_;
  int64_t window_bytes_;
  Context& context_;
  Netter& netter_;
  std::deque<Held> held_;
  int64_t bytes_ = 0;
  int64_t row_ = 0;            ///< In the first batch that is held.
  std::vector<int64_t> kept_;  ///< Its rows so far that did not cancel.
  size_t search_batch_ = 0;
  int64_t search_row_ = 0;
};

using Lanes = std::array<Lane, 2>;
/// The rows to pass in each lane.
using Gap = std::array<int64_t, 2>;

/// The smallest gap after which a row is in both lanes, if it is a short one.
Result<std::optional<Gap>> ShortGap(Lanes& lanes) {
  constexpr int64_t kRows = 16;
  for (Lane& lane : lanes) lane.BeginSearch();
  ARROW_ASSIGN_OR_RAISE(const auto one, lanes[0].NextHashes(kRows));
  ARROW_ASSIGN_OR_RAISE(const auto other, lanes[1].NextHashes(kRows));
  for (int64_t sum = 1; sum < kRows; ++sum) {
    for (int64_t i = std::max<int64_t>(0, sum + 1 - std::ssize(other));
         i <= sum && i < std::ssize(one); ++i) {
      if (one[i] == other[sum - i]) return Gap{i, sum - i};
    }
  }
  return std::nullopt;
}

// Both lanes pick the same few rows as landmarks, by their hash. If they share none within the
// window, the gap is the whole window.
Result<Gap> LongGap(Lanes& lanes) {
  constexpr int64_t kStep = 64;
  constexpr uint64_t kRowsPerLandmark = 32;
  std::array<std::unordered_map<uint64_t, int64_t>, 2> landmarks;
  Gap seen = {0, 0};
  for (Lane& lane : lanes) lane.BeginSearch();
  for (size_t own = 0, idle = 0; idle < lanes.size(); own = 1 - own) {
    ARROW_ASSIGN_OR_RAISE(const auto hashes, lanes[own].NextHashes(kStep));
    idle = hashes.empty() ? idle + 1 : 0;
    for (const uint64_t hash : hashes) {
      if (hash % kRowsPerLandmark == 0) {
        const auto twin = landmarks[1 - own].find(hash);
        if (twin != landmarks[1 - own].end()) {
          seen[1 - own] = twin->second;
          return seen;
        }
        landmarks[own].emplace(hash, seen[own]);
      }
      ++seen[own];
    }
  }
  return seen;
}

/// Passes at least one row, and stops where the lanes seem to agree again.
Status PassDifference(Lanes& lanes) {
  ARROW_ASSIGN_OR_RAISE(const auto near, ShortGap(lanes));
  ARROW_ASSIGN_OR_RAISE(const Gap gap, near ? *near : LongGap(lanes));
  // Two different rows can have one hash.
  ARROW_RETURN_NOT_OK(lanes[0].Advance(gap == Gap{0, 0} ? 1 : gap[0], /*cancelled=*/false));
  return lanes[1].Advance(gap[1], /*cancelled=*/false);
}

}  // namespace

Status AddWithoutCopies(ReaderPtr minus, ReaderPtr plus, const Budget& budget, Context& context,
                        Netter& netter) {
  const int64_t window_bytes = budget.shared_table_bytes() / 4;
  Lanes lanes = {Lane(std::move(minus), Sign::kMinus, window_bytes, context, netter),
                 Lane(std::move(plus), Sign::kPlus, window_bytes, context, netter)};
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const bool has_minus, lanes[0].HasRows());
    ARROW_ASSIGN_OR_RAISE(const bool has_plus, lanes[1].HasRows());
    if (!has_minus || !has_plus) return lanes[has_minus ? 0 : 1].KeepTheRest();
    const int64_t run = SameRun(lanes[0].batch(), lanes[0].row(), lanes[1].batch(), lanes[1].row());
    if (run == 0) ARROW_RETURN_NOT_OK(PassDifference(lanes));
    for (Lane& lane : lanes) ARROW_RETURN_NOT_OK(lane.Advance(run, /*cancelled=*/true));
  }
}

}  // namespace lakefeed::delta
