#include "lakefeed/history/format/columns.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/text.h"

namespace lakefeed::history {

const arrow::FieldVector& SystemFields() {
  static const arrow::FieldVector kFields = {arrow::field(kTimestampColumn, InstantType()),
                                             arrow::field(kDeletedColumn, arrow::boolean()),
                                             arrow::field(kFullLoadColumn, arrow::boolean())};
  return kFields;
}

bool IsReservedName(std::string_view name) {
  const std::string lower = Lower(name);
  return lower == kTimestampColumn || lower == kDeletedColumn || lower == kFullLoadColumn ||
         lower == kValidFromColumn || lower == kValidToColumn;
}

std::string StoredName(std::string_view source_name) {
  std::string name(source_name);
  std::ranges::replace_if(
      name, [](char c) { return Contains(std::string_view(" \t\n,;{}()="), c); }, '_');
  return IsReservedName(name) ? "__source" + name : name;
}

Result<BatchPtr> Stamped(const arrow::RecordBatch& rows, const Stamp& stamp,
                         const SchemaPtr& schema) {
  const int64_t count = rows.num_rows();
  arrow::ArrayVector columns = rows.columns();
  const arrow::TimestampScalar timestamp(stamp.timestamp_micros, InstantType());
  ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), arrow::MakeArrayFromScalar(timestamp, count));
  for (const bool flag : {stamp.is_deleted, stamp.is_full_load}) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                          arrow::MakeArrayFromScalar(arrow::BooleanScalar(flag), count));
  }
  return arrow::RecordBatch::Make(schema, count, std::move(columns));
}

}  // namespace lakefeed::history
