#include "lakefeed/delta/scan/pruning.h"

#include <cmath>

#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/log/partition_values.h"
#include "lakefeed/delta/log/tags.h"

namespace lakefeed::delta {
namespace {

using arrow::Type;
using ScalarPtr = std::shared_ptr<arrow::Scalar>;

template <typename Value>
ScalarPtr ScalarOf(const TypePtr& type, Value value) {
  return arrow::MakeScalar(type, value).ValueOr(nullptr);
}

// Some writers put decimals through a double, and a float's text is not its value as a double.
ScalarPtr InexactBound(double value, const TypePtr& type, double outward) {
  const bool decimal = type->id() == Type::DECIMAL128;
  const double widened = value + (outward * std::abs(value) * (decimal ? 1e-14 : 1e-6));
  if (type->id() == Type::FLOAT) return ScalarOf(type, static_cast<float>(widened));
  if (!decimal) return ScalarOf(type, widened);
  const auto& shape = As<arrow::Decimal128Type>(*type);
  const auto bound = arrow::Decimal128::FromReal(widened, shape.precision(), shape.scale());
  return bound.ok() ? std::make_shared<arrow::Decimal128Scalar>(*bound, type) : nullptr;
}

// A long maximum may have been cut off, with or without a high character to make up for it.
ScalarPtr StringBound(std::string text, bool upper) {
  constexpr size_t kShortestCut = 8;
  if (!upper || text.size() < kShortestCut)
    return std::make_shared<arrow::StringScalar>(std::move(text));
  for (const std::string_view tie_breaker : {"\x7F", "\uFFFD"}) {
    if (text.ends_with(tie_breaker)) text.erase(text.rfind(tie_breaker));
  }
  return std::make_shared<arrow::StringScalar>(text + "\U0010FFFF\U0010FFFF");
}

ScalarPtr Bound(const Json& value, const TypePtr& type, bool upper) {
  const Type::type id = type->id();
  if (arrow::is_signed_integer(id) && value.is_number_integer()) {
    return arrow::Scalar::Parse(type, DumpJson(value)).ValueOr(nullptr);
  }
  if ((arrow::is_floating(id) || id == Type::DECIMAL128) && value.is_number()) {
    return InexactBound(value.get<double>(), type, upper ? 1 : -1);
  }
  if (!value.is_string()) return nullptr;
  if (id == Type::STRING) return StringBound(value.get<std::string>(), upper);
  const auto time = ParseIsoTime(value.get<std::string>());
  if (time && id == Type::DATE32)
    return ScalarOf(type, static_cast<int32_t>(time->micros / kMicrosPerDay));
  // Other writers cut timestamps down to milliseconds.
  if (time && id == Type::TIMESTAMP) return ScalarOf(type, time->micros + (upper ? 1000 : 0));
  return nullptr;
}

class FileRanges {
 public:
  FileRanges(const Snapshot& snapshot, const DataFile& file) : snapshot_(snapshot), file_(file) {}

  expr::ColumnRange Of(const std::vector<int>& path) {
    FieldPtr field = snapshot_.schema->field(path[0]);
    if (IsPartitionColumn(snapshot_, *field)) return OfPartition(*field);
    if (!stats_) stats_ = ParseJson(file_.stats);
    const Json* min = &Member(*stats_, "minValues");
    const Json* max = &Member(*stats_, "maxValues");
    const Json* nulls = &Member(*stats_, "nullCount");
    for (size_t depth = 0; depth < path.size(); ++depth) {
      if (depth > 0) field = field->type()->field(path[depth]);
      const std::string name = PhysicalName(*field, mapping_);
      for (const Json** json : {&min, &max, &nulls}) *json = &Member(**json, name.c_str());
    }
    if (arrow::is_nested(field->type()->id())) return {};
    const bool counted = nulls->is_number_integer();
    return {
        .min = Bound(*min, field->type(), false),
        .max = Bound(*max, field->type(), true),
        .may_have_nulls = !counted || *nulls != 0,
        .may_have_values = !counted || nulls->get<int64_t>() != file_.LoggedRows(),
        .may_have_nan = !max->is_number() ||
                        !Contains(file_.tags, TextPairs::value_type(kBoundsCoverNanTag, "true"))};
  }

 private:
  expr::ColumnRange OfPartition(const arrow::Field& field) const {
    const ScalarPtr value = PartitionValue(file_, field, mapping_).ValueOr(nullptr);
    if (!value) return {};
    if (!value->is_valid) return {.may_have_values = false, .may_have_nan = false};
    // NaN alone is not equal to itself.
    if (!value->Equals(*value)) return {.may_have_nulls = false};
    return {.min = value, .max = value, .may_have_nulls = false, .may_have_nan = false};
  }

  const Snapshot& snapshot_;
  const DataFile& file_;
  Mapping mapping_ = MappingOf(snapshot_);
  std::optional<Json> stats_;
};

}  // namespace

Result<Filter> MakeFilter(const Snapshot& snapshot, const std::string& sql) {
  if (sql.empty()) return Filter();
  ARROW_ASSIGN_OR_RAISE(expr::Expression predicate,
                        expr::Expression::Predicate(sql, {{{}, snapshot.schema}}));
  return Filter(std::move(predicate));
}

bool MayMatch(const Snapshot& snapshot, const DataFile& file, const Filter& filter) {
  if (!filter) return true;
  FileRanges ranges(snapshot, file);
  return filter->MayBeTrue([&](const std::vector<int>& path) { return ranges.Of(path); });
}

std::vector<DataFile> FilesThatMayMatch(const Snapshot& snapshot, const Filter& filter) {
  std::vector<DataFile> files;
  for (const DataFile& file : snapshot.files) {
    if (MayMatch(snapshot, file, filter)) files.push_back(file);
  }
  return files;
}

}  // namespace lakefeed::delta
