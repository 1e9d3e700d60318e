#include "lakefeed/delta/write/statistics.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <arrow/util/utf8.h>
#include <parquet/statistics.h>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/json.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/delta/log/schema.h"

namespace lakefeed::delta {
namespace {

using arrow::Decimal128;
using arrow::Type;

constexpr size_t kMaxBoundBytes = 64;

/// As JSON text. Both or neither, since some readers mishandle a lone bound.
using Bounds = std::optional<std::pair<std::string, std::string>>;

int ParquetLeaves(const arrow::DataType& type) {
  int leaves = type.num_fields() == 0 ? 1 : 0;
  for (const auto& field : type.fields()) leaves += ParquetLeaves(*field->type());
  return leaves;
}

/// The least and greatest value of a column over all row groups, read through `decode`.
template <typename Decode>
auto FooterRange(const parquet::FileMetaData& footer, int column, const Decode& decode) {
  using Range = decltype(decode(std::declval<const parquet::Statistics&>()));
  std::optional<Range> range;
  for (int group = 0; group < footer.num_row_groups(); ++group) {
    const auto chunk = footer.RowGroup(group)->ColumnChunk(column);
    const auto stats = chunk->statistics();
    if (stats && stats->HasNullCount() && stats->null_count() == chunk->num_values()) continue;
    // Parquet drops the bounds of very long strings.
    if (!stats || !stats->HasMinMax()) return std::optional<Range>();
    const Range own = decode(*stats);
    range =
        range ? Range(std::min(range->first, own.first), std::max(range->second, own.second)) : own;
  }
  return range;
}

std::pair<Decimal128, Decimal128> DecodeNumbers(const parquet::Statistics& stats) {
  if (stats.physical_type() == parquet::Type::INT32) {
    const auto& typed = As<parquet::Int32Statistics>(stats);
    return {typed.min(), typed.max()};
  }
  if (stats.physical_type() == parquet::Type::INT64) {
    const auto& typed = As<parquet::Int64Statistics>(stats);
    return {typed.min(), typed.max()};
  }
  const auto& typed = As<parquet::FLBAStatistics>(stats);
  const int width = stats.descr()->type_length();
  return {Decimal128::FromBigEndian(typed.min().ptr, width).ValueOrDie(),
          Decimal128::FromBigEndian(typed.max().ptr, width).ValueOrDie()};
}

Bounds StringBounds(const parquet::FileMetaData& footer, int column) {
  const auto range = FooterRange(footer, column, [](const parquet::Statistics& stats) {
    return std::pair(stats.EncodeMin(), stats.EncodeMax());
  });
  const auto max = range ? ShortUpperBound(range->second) : std::nullopt;
  if (!range || !max) return std::nullopt;
  return std::pair(DumpJson(Utf8Prefix(range->first, kMaxBoundBytes)), DumpJson(*max));
}

// The log has only milliseconds, so the range is widened to them.
Bounds TimestampBounds(int64_t min, int64_t max, bool has_zone) {
  if (min < kMinMicros || max > kMaxMicros - 999) return std::nullopt;
  const auto text = [&](int64_t micros) {
    std::string instant = FormatInstant(FloorDivide(micros, 1000) * 1000);
    instant.resize(instant.size() - std::string_view("000Z").size());
    return fmt::format("\"{}{}\"", instant, has_zone ? "Z" : "");
  };
  return std::pair(text(min), text(max + 999));
}

Bounds FooterBounds(const parquet::FileMetaData& footer, int column, const arrow::DataType& type) {
  const Type::type id = type.id();
  if (id == Type::STRING) return StringBounds(footer, column);
  if (!arrow::is_integer(id) && id != Type::DECIMAL128 && id != Type::DATE32 &&
      id != Type::TIMESTAMP) {
    return std::nullopt;
  }
  const auto range = FooterRange(footer, column, DecodeNumbers);
  if (!range) return std::nullopt;
  if (id != Type::DATE32 && id != Type::TIMESTAMP) {
    const int scale = id == Type::DECIMAL128 ? As<arrow::Decimal128Type>(type).scale() : 0;
    return std::pair(DecimalText(range->first, scale), DecimalText(range->second, scale));
  }
  const auto min = static_cast<int64_t>(range->first);
  const auto max = static_cast<int64_t>(range->second);
  if (id == Type::TIMESTAMP) return TimestampBounds(min, max, !IsWallClock(type));
  if (min < kMinDays || max > kMaxDays) return std::nullopt;
  return std::pair(DumpJson(FormatDate(min)), DumpJson(FormatDate(max)));
}

// Some readers order -0.0 before 0.0, so a zero bound covers both.
Bounds FloatBounds(double min, double max) {
  if (!std::isfinite(min) || !std::isfinite(max)) return std::nullopt;
  return std::pair(DumpJson(min == 0 ? -0.0 : min), DumpJson(max == 0 ? 0.0 : max));
}

}  // namespace

struct StatsCollector::Members {
  Names min;
  Names max;
  Names nulls;
};

StatsCollector::StatsCollector(const arrow::Schema& schema, const StatsColumns& columns) {
  int leaves = 0;
  int parquet_index = 0;
  columns_ = Plan(schema.fields(), columns, columns.leading < 0, leaves, parquet_index);
}

std::vector<StatsCollector::Column> StatsCollector::Plan(const arrow::FieldVector& fields,
                                                         const StatsColumns& wanted, bool all,
                                                         int& leaves, int& parquet_index) {
  std::vector<Column> columns;
  for (const auto& field : fields) {
    Column& column = columns.emplace_back(Column{.name = field->name(), .type = field->type()});
    const bool named = all || Contains(wanted.named, field->name());
    if (column.type->id() == Type::STRUCT && !IsVariant(*column.type)) {
      column.children = Plan(column.type->fields(), {wanted.leading}, named, leaves, parquet_index);
      continue;
    }
    column.indexed =
        (leaves++ < wanted.leading || named) && !Contains(wanted.excluded, field->name());
    column.parquet_index = parquet_index;
    parquet_index += ParquetLeaves(*column.type);
  }
  return columns;
}

Status StatsCollector::Add(const arrow::RecordBatch& batch) {
  for (int i = 0; i < batch.num_columns(); ++i) {
    ARROW_RETURN_NOT_OK(Add(columns_[i], *batch.column(i)));
  }
  return Status::OK();
}

Status StatsCollector::Add(Column& column, const arrow::Array& values) {
  for (int i = 0; i < std::ssize(column.children); ++i) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr child,
                          As<arrow::StructArray>(values).GetFlattenedField(i));
    ARROW_RETURN_NOT_OK(Add(column.children[i], *child));
  }
  if (!column.indexed) return Status::OK();
  column.nulls += values.null_count();
  const auto bound = [&](const auto& floats) {
    const bool dense = floats.null_count() == 0;
    for (int64_t row = 0; row < floats.length(); ++row) {
      if (!dense && floats.IsNull(row)) continue;
      const double value = floats.Value(row);
      column.has_nan |= std::isnan(value);
      column.min = std::min(column.min, value);
      column.max = std::max(column.max, value);
    }
  };
  if (values.type_id() == Type::FLOAT) bound(As<arrow::FloatArray>(values));
  if (values.type_id() == Type::DOUBLE) bound(As<arrow::DoubleArray>(values));
  return Status::OK();
}

StatsCollector::Members StatsCollector::Describe(const std::vector<Column>& columns,
                                                 const parquet::FileMetaData& footer) {
  Members members;
  for (const Column& column : columns) {
    const std::string label = DumpJson(column.name) + ":";
    const Members inner = Describe(column.children, footer);
    const auto nest = [&](const Names& from, Names& to) {
      if (!from.empty()) to.push_back(fmt::format("{}{{{}}}", label, Join(from, ",")));
    };
    nest(inner.min, members.min);
    nest(inner.max, members.max);
    nest(inner.nulls, members.nulls);
    if (!column.indexed) continue;
    members.nulls.push_back(label + std::to_string(column.nulls));
    if (column.has_nan) continue;
    const Bounds bounds = arrow::is_floating(column.type->id())
                              ? FloatBounds(column.min, column.max)
                              : FooterBounds(footer, column.parquet_index, *column.type);
    if (!bounds) continue;
    members.min.push_back(label + bounds->first);
    members.max.push_back(label + bounds->second);
  }
  return members;
}

std::string StatsCollector::Finish(const parquet::FileMetaData& footer) const {
  const Members members = Describe(columns_, footer);
  return fmt::format(
      R"({{"numRecords":{},"minValues":{{{}}},"maxValues":{{{}}},"nullCount":{{{}}}}})",
      footer.num_rows(), Join(members.min, ","), Join(members.max, ","), Join(members.nulls, ","));
}

std::optional<std::string> ShortUpperBound(std::string_view text) {
  constexpr wchar_t kBeforeSurrogates = 0xD7FF;
  constexpr wchar_t kAfterSurrogates = 0xE000;
  constexpr wchar_t kLastCodePoint = 0x10FFFF;
  if (text.size() <= kMaxBoundBytes) return std::string(text);
  std::wstring prefix =
      arrow::util::UTF8ToWideString(Utf8Prefix(text, kMaxBoundBytes)).ValueOr(L"");
  while (!prefix.empty() && prefix.back() == kLastCodePoint) prefix.pop_back();
  if (prefix.empty()) return std::nullopt;
  prefix.back() = prefix.back() == kBeforeSurrogates ? kAfterSurrogates : prefix.back() + 1;
  return arrow::util::WideStringToUTF8(prefix).ValueOrDie();
}

}  // namespace lakefeed::delta
