#include "lakefeed/db/postgres/digests.h"

#include <algorithm>
#include <bit>

namespace lakefeed::db::postgres {
namespace {

constexpr int kMinShift = 10;

std::string NameOf(const Description& description, int column) {
  return Quote(description.relation.columns[column].name);
}

// The functions for integers fold their value into 32 bits, but take all 64 of their seed.
std::string Mixed(const std::string& hash) {
  return fmt::format("pg_catalog.hashint4extended(0, {})", hash);
}

/// SQL that adds a column's value to a 64-bit hash. NULL makes it NULL.
std::string HashedInto(const std::string& hash, const Description& description, int column) {
  const PgType& type = description.types[column];
  const std::string name = NameOf(description, column);
  if (arrow::is_integer(type.Natural()->id())) {
    return fmt::format("({} # {}::bigint)", Mixed(hash), name);
  }
  if (type.wire == Wire::kUuid && !type.is_array) {
    return fmt::format("pg_catalog.uuid_hash_extended({}, {})", name, hash);
  }
  return fmt::format("pg_catalog.hashtextextended(({})::text COLLATE \"C\", {})",
                     TextExpression(name, type), hash);
}

// What the row version's decoder computes. age() is the cheapest way from an id to a number.
std::string RowVersion(XidRange xids) {
  const int64_t last = xids.next - 1;
  std::string version = fmt::format(
      "({0}::bigint - (({0}::bigint - 3 + pg_catalog.age(xmin) - "
      "(SELECT pg_catalog.age('3'::xid))) & 4294967295))",
      last);
  const int64_t ambiguous_from = std::max(xids.oldest_running, int64_t{1} << 32);
  if (last < ambiguous_from) return version;
  return fmt::format("nullif(least({0}, {1}), {1})", version, ambiguous_from);
}

Result<int> ChooseShift(Connection& connection, const std::string& column, const std::string& from,
                        int64_t wanted_ranges, const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(
      const Rows ends,
      connection.Query(fmt::format("SELECT min({0}), max({0}) {1}", column, from), {}, stop));
  const uint64_t span =
      static_cast<uint64_t>(ends.Integer(0, 1)) - static_cast<uint64_t>(ends.Integer(0, 0));
  return std::clamp(static_cast<int>(std::bit_width(span / wanted_ranges)), kMinShift,
                    kOneRange - 1);
}

}  // namespace

Result<std::optional<RangeDigests>> QueryDigests(Connection& connection,
                                                 const Description& description, XidRange xids,
                                                 const std::string& from,
                                                 const DigestRequest& request,
                                                 const Cancellation& stop) {
  const std::string first = NameOf(description, request.key.front()) + "::bigint";
  RangeDigests digests{.shift = request.shift.value_or(0)};
  if (!request.shift) {
    ARROW_ASSIGN_OR_RAISE(digests.shift,
                          ChooseShift(connection, NameOf(description, request.key.front()), from,
                                      request.wanted_ranges, stop));
  }
  std::string hash = request.version == kRowVersion
                         ? RowVersion(xids)
                         : HashedInto("0::bigint", description, request.version);
  for (const int column : request.key) hash = HashedInto(hash, description, column);
  const std::string range =
      digests.shift == kOneRange ? "0" : fmt::format("{} >> {}", first, digests.shift);
  ARROW_ASSIGN_OR_RAISE(const Rows rows, connection.Query(fmt::format(R"(
      SELECT part, count(*), CASE WHEN count(hash) = count(*) THEN sum(hash) % 9223372036854775807 END
      FROM (SELECT {}, {} {}) AS keys(part, hash) GROUP BY part LIMIT {})",
                                                                      range, Mixed(hash), from,
                                                                      request.max_ranges + 1),
                                                          {}, stop));
  if (rows.size() > request.max_ranges) return std::nullopt;
  for (int row = 0; row < rows.size(); ++row) {
    if (rows.IsNull(row, 0)) return std::nullopt;
    digests.ranges[rows.Integer(row, 0)] = {
        rows.Integer(row, 1),
        rows.IsNull(row, 2) ? std::nullopt : std::optional(rows.Integer(row, 2))};
  }
  return digests;
}

// The bounds let an index find a recent stretch.
std::string RangeCondition(const std::string& column, const KeyRanges& wanted) {
  const auto width_less_one = static_cast<int64_t>((uint64_t{1} << wanted.shift) - 1);
  return fmt::format(
      "{0} BETWEEN '{1}'::bigint AND '{2}'::bigint AND "
      "({0}::bigint >> {3}) IN (SELECT pg_catalog.unnest('{{{4}}}'::bigint[]))",
      column, wanted.ranges.front() << wanted.shift,
      (wanted.ranges.back() << wanted.shift) + width_less_one, wanted.shift,
      fmt::join(wanted.ranges, ","));
}

}  // namespace lakefeed::db::postgres
