#include "lakefeed/delta/changes/value_ranges.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/delta/log/schema.h"
#include "lakefeed/expr/text_literal.h"

namespace lakefeed::delta {
namespace {

using arrow::Type;

constexpr size_t kMaxRanges = 8;
// By default, files have statistics for no more.
constexpr int kMaxColumns = 32;

struct Place {
  const arrow::Array* values = nullptr;
  int64_t row = 0;
};

using Range = std::pair<Place, Place>;

/// Empty if SQL cannot spell the value.
std::optional<std::string> Literal(const Place& place) {
  constexpr size_t kLongestText = 1024;
  const arrow::DataType& type = *place.values->type();
  const std::string text = ValueText(*place.values, place.row);
  if (arrow::is_integer(type.id()) || type.id() == Type::BOOL) return text;
  if (text.size() > kLongestText || !IsUtf8(text) || Contains(text, '\0')) return std::nullopt;
  if (arrow::is_temporal(type.id()) && !ParseIsoTime(text)) return std::nullopt;
  const std::string quoted = expr::TextLiteral(text);
  return type.id() == Type::STRING ? quoted : fmt::format("CAST({} AS {})", quoted, TypeName(type));
}

/// The one range of the values that are not NULL. `view` reads one so that it can be compared.
template <typename View>
std::vector<Range> WholeRange(const arrow::ArrayVector& chunks, const View& view) {
  std::vector<Range> range;
  for (const ArrayPtr& values : chunks) {
    for (int64_t row = 0; row < values->length(); ++row) {
      if (values->IsNull(row)) continue;
      const Place place{values.get(), row};
      if (range.empty()) range.emplace_back(place, place);
      if (view(place) < view(range[0].first)) range[0].first = place;
      if (view(range[0].second) < view(place)) range[0].second = place;
    }
  }
  return range;
}

template <typename Array>
auto ViewOf(const Place& place) {
  return As<Array>(*place.values).GetView(place.row);
}

// One old key among recent ones would stretch a single range over the whole table. So the range
// is cut into equal buckets, and the longest stretches of empty ones are left out.
template <typename Array>
std::vector<Range> IntegerRanges(const arrow::ArrayVector& chunks) {
  constexpr uint64_t kBuckets = 1024;
  std::vector<Range> whole = WholeRange(chunks, ViewOf<Array>);
  if (whole.empty()) return whole;
  const auto distance = [&](const Place& place) {
    return static_cast<uint64_t>(int64_t{ViewOf<Array>(place)}) -
           static_cast<uint64_t>(int64_t{ViewOf<Array>(whole[0].first)});
  };
  const uint64_t width = 1 + (distance(whole[0].second) / kBuckets);
  std::vector<Range> ranges(kBuckets);
  for (const ArrayPtr& values : chunks) {
    for (int64_t row = 0; row < values->length(); ++row) {
      if (values->IsNull(row)) continue;
      const Place place{values.get(), row};
      auto& [least, greatest] = ranges[distance(place) / width];
      if (least.values == nullptr || distance(place) < distance(least)) least = place;
      if (greatest.values == nullptr || distance(place) > distance(greatest)) greatest = place;
    }
  }
  std::erase_if(ranges, [](const Range& range) { return range.first.values == nullptr; });
  std::vector<std::pair<uint64_t, size_t>> gaps;
  for (size_t i = 1; i < ranges.size(); ++i)
    gaps.emplace_back(distance(ranges[i].first) - distance(ranges[i - 1].second), i);
  std::ranges::sort(gaps, std::greater());
  gaps.resize(std::min(gaps.size(), kMaxRanges - 1));
  std::vector<Range> joined = {ranges[0]};
  for (size_t i = 1; i < ranges.size(); ++i) {
    if (std::ranges::count(gaps, i, &std::pair<uint64_t, size_t>::second) > 0)
      joined.push_back(ranges[i]);
    joined.back().second = ranges[i].second;
  }
  return joined;
}

// SQL sorts NaN above every number.
template <typename Array>
auto FloatView(const Place& place) {
  const double value = ViewOf<Array>(place);
  return std::pair(std::isnan(value), std::isnan(value) ? 0 : value);
}

std::optional<std::vector<Range>> RangesOf(const arrow::ArrayVector& chunks) {
  switch (chunks[0]->type_id()) {
    case Type::INT8:
      return IntegerRanges<arrow::Int8Array>(chunks);
    case Type::INT16:
      return IntegerRanges<arrow::Int16Array>(chunks);
    case Type::INT32:
      return IntegerRanges<arrow::Int32Array>(chunks);
    case Type::INT64:
      return IntegerRanges<arrow::Int64Array>(chunks);
    case Type::DATE32:
      return IntegerRanges<arrow::Date32Array>(chunks);
    case Type::TIMESTAMP:
      return IntegerRanges<arrow::TimestampArray>(chunks);
    case Type::BOOL:
      return WholeRange(chunks, ViewOf<arrow::BooleanArray>);
    case Type::STRING:
      return WholeRange(chunks, ViewOf<arrow::StringArray>);
    case Type::FLOAT:
      return WholeRange(chunks, FloatView<arrow::FloatArray>);
    case Type::DOUBLE:
      return WholeRange(chunks, FloatView<arrow::DoubleArray>);
    case Type::DECIMAL128:
      return WholeRange(chunks, [](const Place& place) {
        return arrow::Decimal128(As<arrow::Decimal128Array>(*place.values).GetValue(place.row));
      });
    default:
      return std::nullopt;
  }
}

std::optional<std::string> Condition(const std::string& name, const arrow::ArrayVector& chunks) {
  const auto ranges = RangesOf(chunks);
  if (!ranges) return std::nullopt;
  Names cases;
  for (const Range& range : *ranges) {
    const auto least = Literal(range.first);
    const auto greatest = Literal(range.second);
    if (!least || !greatest) return std::nullopt;
    cases.push_back(fmt::format("{} BETWEEN {} AND {}", name, *least, *greatest));
  }
  if (std::ranges::any_of(chunks, [](const ArrayPtr& values) { return values->null_count() > 0; }))
    cases.push_back(name + " IS NULL");
  return "(" + Join(cases, " OR ") + ")";
}

}  // namespace

std::string RangesAround(const arrow::RecordBatchVector& rows, const Names& partition_columns) {
  if (rows.empty()) return "false";
  Names conditions = {"true"};
  for (int column = 0; column < rows[0]->num_columns(); ++column) {
    const std::string& name = rows[0]->column_name(column);
    if (std::ssize(conditions) > kMaxColumns && !FindName(partition_columns, name)) continue;
    arrow::ArrayVector chunks;
    for (const BatchPtr& batch : rows) chunks.push_back(batch->column(column));
    if (const auto condition = Condition(Quote(name, '`'), chunks))
      conditions.push_back(*condition);
  }
  return Join(conditions, " AND ");
}

}  // namespace lakefeed::delta
