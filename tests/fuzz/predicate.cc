#include <arrow/json/from_string.h>

#include "lakefeed/expr/expression.h"
#include "targets.h"

namespace lakefeed::fuzz {
namespace {

/// In each column: the lowest value, two others in order, the highest, and NULL.
BatchPtr MakeTable() {
  constexpr const char* kTimes = R"("0001-01-01", "1969-12-31 23:59:59.999999",
                                    "2024-02-29 12:00", "9999-12-31 23:59:59.999999")";
  const std::vector<std::tuple<const char*, TypePtr, const char*>> columns = {
      {"b", arrow::boolean(), "false, false, true, true"},
      {"y", arrow::int8(), "-128, -1, 0, 127"},
      {"i", arrow::int32(), "-2147483648, 0, 3, 2147483647"},
      {"l", arrow::int64(), "-9223372036854775808, -1, 2, 9223372036854775807"},
      {"r", arrow::float32(), "-3e38, -0.0, 0.1, Inf"},
      {"f", arrow::float64(), "-Inf, 0, 2.5, 1.7e308"},
      {"d", arrow::decimal128(5, 2), R"("-999.99", "0.00", "0.49", "999.99")"},
      {"w", arrow::decimal128(38, 0), R"("-99999999999999999999999999999999999999", "0", "1",
                                         "99999999999999999999999999999999999999")"},
      {"s", arrow::utf8(), R"("", "12", "2024-01-01", "straße 😀")"},
      {"x", arrow::binary(), R"("", "\u0000", "a", "é")"},
      {"day", arrow::date32(), "-719162, -1, 19782, 2932896"},
      {"t", InstantType(), kTimes},
      {"n", WallClockType(), kTimes},
      {"a", ListOf(arrow::int32()), "[], [null], [1], [1, 2]"},
      {"m", arrow::map(arrow::utf8(), arrow::int32()), R"([], [["k", null]], [["k", 1]], [])"},
      {"o", arrow::struct_({arrow::field("k", arrow::int32())}), "[null], [0], [1], [2]"}};
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const auto& [name, type, values] : columns) {
    fields.push_back(arrow::field(name, type));
    arrays.push_back(*arrow::json::ArrayFromJSONString(type, fmt::format("[{}, null]", values)));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), arrays[0]->length(), arrays);
}

/// A file with a matching row must not be skipped, be it that row alone or the whole table.
void CheckIsKept(const expr::Expression& predicate, const arrow::RecordBatch& table, int64_t row) {
  for (const bool alone : {true, false}) {
    Require(predicate.MayBeTrue([&](const std::vector<int>& path) -> expr::ColumnRange {
      const arrow::Array& values = *table.column(path[0]);
      if (arrow::is_nested(values.type_id())) return {};
      if (!alone) return {*values.GetScalar(0), *values.GetScalar(3), true, true, false};
      if (values.IsNull(row)) return {.may_have_values = false, .may_have_nan = false};
      return {*values.GetScalar(row), *values.GetScalar(row), false, true, false};
    }));
  }
}

}  // namespace

// The input is a condition, or else a value for a column of text.
Status Predicate(std::string_view input) {
  static const BatchPtr kTable = MakeTable();
  const expr::Scope scope = {{{"source"}, kTable->schema()}};
  auto parsed = expr::Expression::Predicate(input, scope);
  const bool is_condition = parsed.ok();
  if (!is_condition) parsed = expr::Expression::Value(input, scope, arrow::utf8());
  ARROW_RETURN_NOT_OK(parsed.status());
  const auto together = parsed->Evaluate(kTable->columns(), kTable->num_rows());
  if (together.ok()) Require((*together)->ValidateFull());
  bool all_succeed = true;
  for (int64_t row = 0; row < kTable->num_rows(); ++row) {
    const auto alone = parsed->Evaluate(kTable->Slice(row, 1)->columns(), 1);
    all_succeed &= alone.ok();
    if (!alone.ok()) continue;
    Require((*alone)->ValidateFull());
    if (together.ok()) Require((*together)->Slice(row, 1)->Equals(**alone));
    if (is_condition && IsTrue(**alone, 0)) CheckIsKept(*parsed, *kTable, row);
  }
  Require(together.ok() == all_succeed);
  return Status::OK();
}

}  // namespace lakefeed::fuzz
