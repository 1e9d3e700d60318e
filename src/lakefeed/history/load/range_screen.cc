#include "lakefeed/history/load/range_screen.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/key_codec.h"

namespace lakefeed::history {
namespace {

// A range's digest takes as many bytes as two of its keys.
constexpr int64_t kRowsPerRange = 1024;
constexpr int64_t kWantedRanges = 1024;
constexpr int64_t kMaxRanges = 4 * kWantedRanges;

// A server sums up a key in about a third of this, and lists one over a fast link in a fifth.
constexpr double kSlowSecondsPerKey = 0.75e-6;
constexpr int64_t kMinRows = 50'000;
constexpr double kMinListSeconds = 0.25;
constexpr int64_t kMaxMisses = 6;
// The link may have become fast since the list was last timed.
constexpr int64_t kTimingLifetimeMs = 7 * 24 * 3600 * 1000;

std::optional<db::RangeDigests> ParseDigests(const Json& memory) {
  const auto shift = IntMember(memory, "shift");
  if (!shift) return std::nullopt;
  db::RangeDigests digests{.shift = static_cast<int>(*shift)};
  for (const Json& range : Member(memory, "ranges")) {
    digests.ranges[range.at(0).get<int64_t>()] = {
        range.at(1).get<int64_t>(),
        range.at(2).is_null() ? std::nullopt : std::optional(range.at(2).get<int64_t>())};
  }
  return digests;
}

}  // namespace

RangeScreen::RangeScreen(const Session& session, const IndexFacts& facts)
    : session_(session), use_(session.options.range_digests), rows_(facts.live_rows) {
  // The server would compute digests at its full speed.
  if (use_ == DigestUse::kAuto && session.throttle) use_ = DigestUse::kNever;
  // A digest is not keyed, so it could be used to guess the keys that it sums up.
  const Plan& plan = session.plan;
  if (std::ranges::any_of(plan.key,
                          [&](int column) { return plan.columns[column].mask.has_value(); }))
    use_ = DigestUse::kNever;
  // The server would count the erased rows too.
  if (plan.erased) use_ = DigestUse::kNever;
  const Json memory = ParseJson(use_ == DigestUse::kNever ? "" : facts.range_digests);
  list_ms_ = IntMember(memory, "listMs").value_or(0);
  listed_at_ms_ = IntMember(memory, "listedAt").value_or(0);
  misses_ = IntMember(memory, "misses").value_or(0);
  pause_ = IntMember(memory, "pause").value_or(0);
  if (use_ == DigestUse::kAlways || NowMillis() - listed_at_ms_ < kTimingLifetimeMs) {
    digests_ = ParseDigests(memory);
  }
}

Result<std::optional<db::RangeDigests>> RangeScreen::Take(std::optional<int> shift) const {
  const Plan& plan = session_.plan;
  db::DigestRequest request{
      .version = plan.version.value_or(TrackedColumn()).column.column,
      .filter = plan.settings.shape.filter,
      .shift = shift,
      .wanted_ranges = std::clamp<int64_t>(rows_ / kRowsPerRange, 1, kWantedRanges),
      .max_ranges = kMaxRanges};
  for (const int position : plan.key) {
    const ColumnPlan& column = plan.columns[position];
    const db::ScanColumn source = column.source.value_or(db::ScanColumn());
    const bool integer =
        arrow::is_integer(source.type->id()) && arrow::is_integer(column.field->type()->id());
    if (request.key.empty() && !integer) request.shift = db::kOneRange;
    request.key.push_back(source.column);
  }
  session_.workspace.context.progress().Begin("Summing up key ranges", 0);
  return session_.source->DigestRanges(request);
}

Status RangeScreen::Begin() {
  // Without a snapshot, a digest vouches only for what is read after it.
  if (IsQuick() && !digests_) return Take(db::kOneRange).Value(&digests_);
  if (!digests_) return Status::OK();
  const db::RangeDigests before = std::move(*digests_);
  const auto began = std::chrono::steady_clock::now();
  ARROW_ASSIGN_OR_RAISE(digests_, Take(before.shift));
  if (!digests_) return Status::OK();
  digest_seconds_ = SecondsSince(began);
  FindDirty(before, *digests_);
  return Status::OK();
}

void RangeScreen::FindDirty(const db::RangeDigests& before, const db::RangeDigests& now) {
  const Plan& plan = session_.plan;
  dirty_ = {plan.columns[plan.key.front()].source.value_or(db::ScanColumn()).column, now.shift};
  rows_ = 0;
  int64_t dirty_rows = 0;
  for (const auto& [range, digest] : now.ranges) {
    rows_ += digest.rows;
    const auto old = before.ranges.find(range);
    if (old != before.ranges.end() && digest.hash && old->second.hash == digest.hash &&
        old->second.rows == digest.rows) {
      continue;
    }
    dirty_.ranges.push_back(range);
    dirty_rows += digest.rows;
  }
  for (const auto& [range, digest] : before.ranges) {
    if (!now.ranges.contains(range)) dirty_.ranges.push_back(range);
  }
  std::ranges::sort(dirty_.ranges);
  narrows_ = dirty_.ranges.empty() || (now.shift != db::kOneRange && 4 * dirty_rows <= 3 * rows_);
}

bool RangeScreen::IsDirty(std::string_view encoded_key) const {
  return std::ranges::binary_search(dirty_.ranges, LeadingInteger(encoded_key) >> dirty_.shift);
}

bool RangeScreen::IsQuick() const {
  return session_.source->relation().has_quick_digest && use_ != DigestUse::kNever;
}

bool RangeScreen::WorthStarting(double list_seconds) const {
  return rows_ >= kMinRows && list_seconds >= kMinListSeconds &&
         list_seconds >= kSlowSecondsPerKey * static_cast<double>(rows_);
}

Result<std::string> RangeScreen::End(double seconds) {
  const bool always = use_ == DigestUse::kAlways;
  if (!narrows_) {
    list_ms_ = std::llround(seconds * 1000);
    listed_at_ms_ = NowMillis();
  }
  if (IsQuick()) return Save();
  if (digest_seconds_) {
    const bool saved = std::llround((*digest_seconds_ + seconds) * 1000) < list_ms_;
    misses_ = saved || always ? 0 : std::min(misses_ + 1, kMaxMisses);
    // One load with changes all over is no pattern yet.
    pause_ = misses_ > 1 ? int64_t{1} << misses_ : 0;
    if (pause_ > 0) digests_.reset();
  } else if (pause_ > 0 && !always) {
    --pause_;
  } else if (always || (use_ == DigestUse::kAuto && WorthStarting(seconds))) {
    ARROW_ASSIGN_OR_RAISE(digests_, Take(std::nullopt));
  } else {
    return std::string();
  }
  return Save();
}

std::string RangeScreen::Save() const {
  if (!digests_) return misses_ == 0 ? "" : DumpJson({{"misses", misses_}, {"pause", pause_}});
  Json ranges = Json::array();
  for (const auto& [range, digest] : digests_->ranges) {
    ranges.push_back({range, digest.rows, OrNull(digest.hash)});
  }
  return DumpJson({{"misses", misses_},
                   {"listMs", list_ms_},
                   {"listedAt", listed_at_ms_},
                   {"shift", digests_->shift},
                   {"ranges", std::move(ranges)}});
}

}  // namespace lakefeed::history
