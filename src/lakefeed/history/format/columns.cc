#include "lakefeed/history/format/columns.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/text.h"

namespace lakefeed::history {
namespace {

std::string MonthOf(int64_t micros) {
  const std::string day = FormatDate(FloorDivide(micros, kMicrosPerDay));
  return day.substr(0, day.rfind('-'));
}

Result<ArrayPtr> LoadMonths(const arrow::RecordBatch& rows, const Stamp& stamp) {
  const ArrayPtr given = rows.GetColumnByName(kTimestampColumn);
  if (!given) {
    return arrow::MakeArrayFromScalar(arrow::StringScalar(MonthOf(stamp.timestamp_micros)),
                                      rows.num_rows());
  }
  const auto& times = As<arrow::TimestampArray>(*given);
  arrow::StringBuilder months;
  std::string month;
  for (int64_t row = 0; row < times.length(); ++row) {
    if (row == 0 || times.Value(row) != times.Value(row - 1))
      month = MonthOf(std::clamp(times.Value(row), kMinMicros, kMaxMicros));
    ARROW_RETURN_NOT_OK(times.IsNull(row) ? months.AppendNull() : months.Append(month));
  }
  return months.Finish();
}

}  // namespace

std::shared_ptr<arrow::Field> LoadMonthField() {
  return arrow::field(kLoadMonthColumn, arrow::utf8());
}

const arrow::FieldVector& SystemFields() {
  static const arrow::FieldVector kFields = {arrow::field(kTimestampColumn, InstantType()),
                                             arrow::field(kDeletedColumn, arrow::boolean()),
                                             arrow::field(kFullLoadColumn, arrow::boolean())};
  return kFields;
}

bool IsReservedName(std::string_view name) {
  const std::string lower = Lower(name);
  return lower == kTimestampColumn || lower == kDeletedColumn || lower == kFullLoadColumn ||
         lower == kLoadMonthColumn || lower == kValidFromColumn || lower == kValidToColumn;
}

std::string StoredName(std::string_view source_name) {
  std::string name(source_name);
  std::ranges::replace_if(
      name, [](char c) { return Contains(std::string_view(" \t\n,;{}()="), c); }, '_');
  return IsReservedName(name) ? "__source" + name : name;
}

BatchPtr RowWithoutColumns() {
  return arrow::RecordBatch::Make(arrow::schema(arrow::FieldVector()), 1, arrow::ArrayVector());
}

Result<BatchPtr> Stamped(const arrow::RecordBatch& rows, const Stamp& stamp,
                         const SchemaPtr& schema) {
  const int64_t count = rows.num_rows();
  const auto make = [&](const arrow::Field& field) -> Result<ArrayPtr> {
    ArrayPtr given = rows.GetColumnByName(field.name());
    // In a table of sql2deltalake, it may have no zone.
    if (field.name() == kTimestampColumn) {
      const arrow::TimestampScalar time(stamp.timestamp_micros, field.type());
      return given ? given->View(field.type()) : arrow::MakeArrayFromScalar(time, count);
    }
    if (given) return given;
    if (field.name() == kLoadMonthColumn) return LoadMonths(rows, stamp);
    if (field.name() != kDeletedColumn && field.name() != kFullLoadColumn)
      return arrow::MakeArrayOfNull(field.type(), count);
    const bool flag = field.name() == kDeletedColumn ? stamp.is_deleted : stamp.is_full_load;
    return arrow::MakeArrayFromScalar(arrow::BooleanScalar(flag), count);
  };
  arrow::ArrayVector columns;
  for (const auto& field : schema->fields()) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), make(*field));
  }
  return arrow::RecordBatch::Make(schema, count, std::move(columns));
}

}  // namespace lakefeed::history
