#include "lakefeed/db/postgres/log/layout.h"

#include <algorithm>
#include <array>

namespace lakefeed::db::postgres {
namespace {

/// Whether text that one type printed means the same to the other.
bool ReadsAlike(uint32_t type, uint32_t other) {
  constexpr std::array<uint32_t, 4> kExactNumbers = {20, 21, 23, 1700};
  constexpr std::array<uint32_t, 2> kTexts = {25, 1043};
  return type == other || (Contains(kExactNumbers, type) && Contains(kExactNumbers, other)) ||
         (Contains(kTexts, type) && Contains(kTexts, other));
}

class Matcher {
 public:
  Matcher(const PublishedTable& table, const RelationMessage& relation)
      : table_(table), relation_(relation), claimed_(relation.columns.size()) {}

  std::optional<Layout> Match(bool lenient) {
    std::vector<int> places;
    places.reserve(table_.attributes.size());
    for (const Attribute& column : table_.attributes) places.push_back(Claim({column.name}));
    if (!lenient && (HasUnclaimed() || LacksAny(places))) return std::nullopt;
    Layout layout{.width = relation_.columns.size()};
    for (const LogColumn& column : table_.request.columns) {
      const int index = column.scan.column;
      const int place =
          index >= 0 && places[index] >= 0 ? places[index] : Claim(column.other_names);
      if (index >= 0) places[index] = place;
      const bool computed = index >= 0 && !table_.attributes[index].generation.empty();
      layout.columns.push_back(computed ? -1 : place);
    }
    // A name that is gone beside one that is new may be a rename.
    if ((HasUnclaimed() && LacksAny(places)) || !TypesAgree(places, lenient)) return std::nullopt;
    for (const int key : table_.request.key) {
      const int place = layout.columns[key];
      // A partitioned table's changes carry the identity of each partition, which is not said here.
      if (place < 0 || !(relation_.columns[place].in_identity || table_.partitioned))
        return std::nullopt;
    }
    for (const int input : table_.derivation.inputs) layout.inputs.push_back(places[input]);
    return layout;
  }

 private:
  int Claim(const Names& names) {
    for (int place = 0; place < std::ssize(claimed_); ++place) {
      if (claimed_[place] || !Contains(names, relation_.columns[place].name)) continue;
      claimed_[place] = true;
      return place;
    }
    return -1;
  }

  bool HasUnclaimed() const { return Contains(claimed_, false); }

  bool LacksAny(const std::vector<int>& places) const {
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] < 0 && table_.attributes[i].generation.empty()) return true;
    }
    return false;
  }

  bool TypesAgree(const std::vector<int>& places, bool lenient) const {
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] < 0) continue;
      const uint32_t then = relation_.columns[places[i]].type;
      const uint32_t now = table_.attributes[i].declared_oid;
      if (lenient ? !ReadsAlike(then, now) : then != now) return false;
    }
    return true;
  }

  const PublishedTable& table_;
  const RelationMessage& relation_;
  std::vector<bool> claimed_;
};

}  // namespace

std::optional<Layout> MatchLayout(const PublishedTable& table, const RelationMessage& relation,
                                  bool lenient) {
  return Matcher(table, relation).Match(lenient);
}

}  // namespace lakefeed::db::postgres
