#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/core/error.h"
#include "lakefeed/core/json.h"

namespace lakefeed::sync {

/// A value of a job. Scalars stay as they were written, so that the key decides what one means: a
/// column may be called `no`, and a password may be `007`.
struct Node {
  enum class Kind : uint8_t { kNull, kText, kList, kMap };

  Kind kind = Kind::kNull;
  std::string key;  ///< In its map.
  int line = 0;     ///< Of its key, if it has one. Zero if it is not from a file.
  std::string text;
  bool is_bare = false;  ///< Without quotes, so it may be a number or a truth value.
  bool is_anchor = false;
  std::vector<Node> items;

  bool is_null() const { return kind == Kind::kNull; }
  bool is_text() const { return kind == Kind::kText; }
  bool is_list() const { return kind == Kind::kList; }
  bool is_map() const { return kind == Kind::kMap; }

  /// A null node if there is no such key.
  const Node& operator[](std::string_view name) const;
  bool Has(std::string_view name) const;
};

/// Every scalar becomes a string.
Json AsJson(const Node& node);

/// Empty unless the node is a word for true or false.
std::optional<bool> AsFlag(const Node& node);

/// Reads nodes, of which a null one gives nothing, and keeps the first mistake with its line.
class NodeReader {
 public:
  const Status& status() const { return status_; }

  void Reject(const Node& node, std::string_view message);
  void Check(const Node& node, const Status& status);
  /// Says that `node` takes something else than it has.
  void Refuse(const Node& node, std::string_view expected);

  /// Refuses a node that is not a map or null, or that has other keys. `what` names it.
  void Keys(const Node& node, std::span<const std::string_view> keys, std::string_view what);

  std::optional<std::string> Text(const Node& node);
  std::optional<bool> Flag(const Node& node);
  std::optional<int64_t> Count(const Node& node, int64_t least, int64_t most = INT32_MAX);
  std::optional<int64_t> Size(const Node& node);
  /// With a unit, or a number of seconds.
  std::optional<int64_t> DurationMs(const Node& node);
  /// A list, or one text with commas.
  Names List(const Node& node);
  StringMap Map(const Node& node);
  /// One of `choices`. Letter case and hyphens do not matter.
  std::optional<std::string> Choice(const Node& node, std::span<const std::string_view> choices);

 private:
  Status status_;
};

}  // namespace lakefeed::sync
