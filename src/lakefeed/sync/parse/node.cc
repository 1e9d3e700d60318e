#include "lakefeed/sync/parse/node.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "lakefeed/core/arguments.h"
#include "lakefeed/core/budget.h"
#include "lakefeed/core/calendar.h"

namespace lakefeed::sync {
namespace {

constexpr int64_t kLongestMs = 366 * 86'400'000LL;

std::string Canonical(std::string_view word) {
  return ReplaceAll(ReplaceAll(Lower(Strip(word)), "-", "_"), " ", "_");
}

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i <= to.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

// A word that was cut short is as near as one with a slip.
std::string_view Nearest(std::string_view written, std::span<const std::string_view> words) {
  const std::string word = Canonical(Excerpt(written));
  return *std::ranges::min_element(words, {}, [&](std::string_view other) {
    const size_t distance = EditDistance(word, other);
    const bool is_part = word.size() > 3 && other.find(word) != std::string_view::npos;
    return std::pair(is_part ? std::min<size_t>(distance, 2) : distance, distance);
  });
}

}  // namespace

const Node& Node::operator[](std::string_view name) const {
  static const Node kAbsent;
  const auto found = std::ranges::find(items, name, &Node::key);
  return is_map() && found != items.end() ? *found : kAbsent;
}

bool Node::Has(std::string_view name) const {
  return is_map() && std::ranges::find(items, name, &Node::key) != items.end();
}

Json AsJson(const Node& node) {
  if (node.is_null()) return nullptr;
  if (node.is_text()) return node.text;
  Json json = node.is_map() ? Json::object() : Json::array();
  for (const Node& item : node.items)
    (node.is_map() ? json[item.key] : json.emplace_back()) = AsJson(item);
  return json;
}

void NodeReader::Reject(const Node& node, std::string_view message) {
  if (!status_.ok()) return;
  status_ = node.line > 0 ? Fail(ErrorKind::kUsage, "line {}: {}", node.line, message)
                          : Fail(ErrorKind::kUsage, "{}", message);
}

void NodeReader::Check(const Node& node, const Status& status) {
  if (!status.ok()) Reject(node, fmt::format("{}: {}", node.key, status.message()));
}

// The value is not shown: it may be a secret from the environment.
void NodeReader::Refuse(const Node& node, std::string_view expected) {
  Reject(node, fmt::format("'{}' takes {}", Excerpt(node.key), expected));
}

void NodeReader::Keys(const Node& node, std::span<const std::string_view> keys,
                      std::string_view what) {
  if (!node.is_null() && !node.is_map()) {
    Reject(node, fmt::format("{} must be a mapping, with keys such as '{}:'", what, keys.front()));
    return;
  }
  for (const Node& item : node.items) {
    if (Contains(keys, item.key)) continue;
    Reject(item, fmt::format("'{}' is not a key of {}; the nearest is '{}'", Excerpt(item.key),
                             what, Nearest(item.key, keys)));
    return;
  }
}

std::optional<std::string> NodeReader::Text(const Node& node) {
  if (node.is_text() && !Contains(node.text, '\0')) return node.text;
  if (!node.is_null()) Refuse(node, "text");
  return std::nullopt;
}

std::optional<bool> AsFlag(const Node& node) {
  const std::string word = Canonical(node.text);
  if (Contains(std::array{"true", "yes", "on", "1"}, word)) return true;
  if (Contains(std::array{"false", "no", "off", "0"}, word)) return false;
  return std::nullopt;
}

std::optional<bool> NodeReader::Flag(const Node& node) {
  const std::optional<bool> flag = AsFlag(node);
  if (!flag.has_value() && !node.is_null()) Refuse(node, "true or false");
  return flag;
}

std::optional<int64_t> NodeReader::Count(const Node& node, int64_t least, int64_t most) {
  std::string_view digits = Strip(node.text);
  if (digits.ends_with(".0")) digits.remove_suffix(2);
  const auto count = ParseNumber<int64_t>(ReplaceAll(digits, "_", ""));
  if (count && *count >= least && *count <= most) return count;
  if (!node.is_null()) {
    Refuse(node, count > most ? fmt::format("at most {}", most)
                              : fmt::format("a whole number from {} up", least));
  }
  return std::nullopt;
}

std::optional<int64_t> NodeReader::Size(const Node& node) {
  if (const auto size = ParseSize(node.text); size.ok()) return *size;
  if (!node.is_null()) Refuse(node, "a size such as 512MB or 2GB");
  return std::nullopt;
}

std::optional<int64_t> NodeReader::DurationMs(const Node& node) {
  const double ms = ParseNumber<double>(Strip(node.text)).value_or(-1) * 1000;
  if (ms >= 0 && ms <= kLongestMs) return std::llround(ms);
  if (const auto with_unit = ParseDurationMs(node.text); with_unit && *with_unit <= kLongestMs)
    return with_unit;
  if (!node.is_null()) Refuse(node, "a duration such as 30s or 10m, of up to a year");
  return std::nullopt;
}

Names NodeReader::List(const Node& node) {
  if (node.is_text()) return SplitList(Text(node).value_or(""));
  Names names;
  for (const Node& item : node.items) {
    if (node.is_map() || !item.is_text()) Refuse(node, "a list of names, such as [a, b]");
    names.push_back(Text(item).value_or(""));
  }
  return names;
}

StringMap NodeReader::Map(const Node& node) {
  if (!node.is_null() && !node.is_map()) Refuse(node, "a mapping, such as {a: b}");
  StringMap map;
  for (const Node& item : node.items) {
    if (const auto text = Text(item)) map[item.key] = *text;
  }
  return map;
}

std::optional<std::string> NodeReader::Choice(const Node& node,
                                              std::span<const std::string_view> choices) {
  const auto text = Text(node);
  if (!text) return std::nullopt;
  if (Contains(choices, Canonical(*text))) return Canonical(*text);
  Reject(node,
         fmt::format("'{}' cannot be '{}'; the nearest is '{}', of {}", node.key, Excerpt(*text),
                     Nearest(*text, choices), Join(Names(choices.begin(), choices.end()))));
  return std::nullopt;
}

}  // namespace lakefeed::sync
