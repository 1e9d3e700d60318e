#include "lakefeed/sync/parse/upkeep.h"

#include <array>

#include "lakefeed/history/care/chore.h"

namespace lakefeed::sync {
namespace {

constexpr int64_t kDayMs = 86'400'000;

bool IsOff(const Node& node) { return node.is_null() || Lower(node.text) == "false"; }

// Elsewhere a bare number is seconds, but `vacuum: 7` more likely means days.
std::optional<int64_t> SpanMs(const Node& node, NodeReader& in) {
  if (ParseNumber<double>(Strip(node.text)).value_or(0) != 0)
    in.Refuse(node, "a time with its unit, such as 90d");
  return in.DurationMs(node);
}

std::optional<int64_t> AgeMs(const Node& node, NodeReader& in) {
  if (node.is_null()) return std::nullopt;
  const auto age_ms = history::ParseAgeMs(node.text);
  if (!age_ms) in.Refuse(node, "an age such as 90d (or 4w, 12h, 30 minutes)");
  return age_ms;
}

/// `true`, an interval, or a mapping that may have `every`.
std::optional<int64_t> IntervalMs(const Node& node, NodeReader& in) {
  if (IsOff(node)) return std::nullopt;
  if (Lower(node.text) == "true") return kDayMs;
  return SpanMs(node.is_map() ? node["every"] : node, in).value_or(kDayMs);
}

}  // namespace

Upkeep ReadUpkeep(const Node& prune, const Node& optimize, const Node& vacuum, NodeReader& in) {
  if (prune.is_map())
    in.Keys(prune, std::to_array<std::string_view>({"before", "every"}), "'prune'");
  if (optimize.is_map()) {
    in.Keys(optimize, std::to_array<std::string_view>({"every", "sort_by", "z_order_by"}),
            "'optimize'");
  }
  if (vacuum.is_map())
    in.Keys(vacuum, std::to_array<std::string_view>({"every", "retain"}), "'vacuum'");
  Upkeep upkeep{.optimize_every_ms = IntervalMs(optimize, in),
                .sort_by = in.List(optimize["sort_by"]),
                .z_order_by = in.List(optimize["z_order_by"]),
                .vacuum_every_ms = IntervalMs(vacuum, in),
                .vacuum_retain_ms = AgeMs(vacuum["retain"], in)};
  if (IsOff(prune)) return upkeep;
  const auto age_ms = AgeMs(prune.is_map() ? prune["before"] : prune, in);
  if (!age_ms) in.Refuse(prune, "the age of the history to drop, such as {before: 90d}");
  upkeep.prune_age_ms = age_ms.value_or(0);
  upkeep.prune_every_ms = SpanMs(prune["every"], in).value_or(kDayMs);
  return upkeep;
}

}  // namespace lakefeed::sync
