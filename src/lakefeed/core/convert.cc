#include "lakefeed/core/convert.h"

#include <cmath>
#include <limits>
#include <optional>
#include <string>

#include <arrow/compute/cast.h>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/text.h"
#include "lakefeed/core/value_text.h"

namespace lakefeed {
namespace {

using arrow::Type;

bool IsNumber(Type::type id) {
  return arrow::is_signed_integer(id) || arrow::is_floating(id) || id == Type::DECIMAL128;
}

bool IsTime(Type::type id) { return id == Type::DATE32 || id == Type::TIMESTAMP; }

const TypePtr& ElementOf(const arrow::DataType& list) { return list.field(0)->type(); }

bool DecimalHolds(const arrow::Decimal128Type& wide, const arrow::DataType& narrow) {
  const int whole_digits = wide.precision() - wide.scale();
  if (narrow.id() == Type::DECIMAL128) {
    const auto& decimal = As<arrow::Decimal128Type>(narrow);
    return wide.scale() >= decimal.scale() && whole_digits >= decimal.precision() - decimal.scale();
  }
  if (!arrow::is_signed_integer(narrow.id())) return false;
  return whole_digits >= std::ceil((narrow.bit_width() - 1) * std::log10(2.0));
}

// The significant digits of a number, to tell whether two spellings are one value.
std::string SignificantDigits(std::string_view number) {
  const std::string digits = ReplaceAll(number.substr(0, number.find_first_of("eE")), ".", "");
  return std::string(Strip(Strip(digits, "+-"), "0"));
}

/// Appends values from their text, which makes every conversion exact or a visible misfit.
class TextAppender {
 public:
  explicit TextAppender(arrow::ArrayBuilder& builder) : builder_(builder), type_(builder.type()) {}

  int64_t rounded() const { return rounded_; }

  /// False, with nothing appended, if the value does not fit.
  Result<bool> Append(const std::string& text) {
    switch (type_->id()) {
      case Type::BOOL:
        return Put<arrow::BooleanBuilder>(ParseBool(text));
      case Type::INT8:
        return Put<arrow::Int8Builder>(ParseInteger<int8_t>(text));
      case Type::INT16:
        return Put<arrow::Int16Builder>(ParseInteger<int16_t>(text));
      case Type::INT32:
        return Put<arrow::Int32Builder>(ParseInteger<int32_t>(text));
      case Type::INT64:
        return Put<arrow::Int64Builder>(ParseInteger<int64_t>(text));
      case Type::FLOAT:
        return Put<arrow::FloatBuilder>(ParseFloat<float>(text));
      case Type::DOUBLE:
        return Put<arrow::DoubleBuilder>(ParseFloat<double>(text));
      case Type::DECIMAL128:
        return Put<arrow::Decimal128Builder>(ParseDecimal(text, As<arrow::Decimal128Type>(*type_)));
      case Type::DATE32:
        return Put<arrow::Date32Builder>(ParseDate(text));
      case Type::TIMESTAMP: {
        const auto time = ParseIsoTime(text);
        return Put<arrow::TimestampBuilder>(time ? std::optional(time->micros) : std::nullopt);
      }
      default:
        return Put<arrow::BinaryBuilder>(std::optional(std::string_view(text)));
    }
  }

 private:
  template <typename Builder, typename Value>
  Result<bool> Put(const std::optional<Value>& value) {
    if (!value) return false;
    ARROW_RETURN_NOT_OK(static_cast<Builder&>(builder_).Append(*value));
    return true;
  }

  static std::optional<bool> ParseBool(const std::string& text) {
    const std::string lower = Lower(text);
    if (lower == "true" || lower == "t" || lower == "1") return true;
    if (lower == "false" || lower == "f" || lower == "0") return false;
    return std::nullopt;
  }

  template <typename Integer>
  static std::optional<Integer> ParseInteger(const std::string& text) {
    if (const auto plain = ParseNumber<Integer>(text)) return plain;
    if (text == "true" || text == "false") return text == "true" ? 1 : 0;
    static const arrow::Decimal128Type kWhole(kMaxDecimalDigits, 0);
    const auto whole = ParseDecimal(text, kWhole);
    return whole ? ParseNumber<Integer>(whole->ToIntegerString()) : std::nullopt;
  }

  template <typename Float>
  std::optional<Float> ParseFloat(const std::string& text) {
    const auto value = ParseNumber<Float>(text);
    if (value && std::isfinite(*value) &&
        SignificantDigits(FloatText(*value)) != SignificantDigits(text)) {
      ++rounded_;
    }
    return value;
  }

  static std::optional<int32_t> ParseDate(const std::string& text) {
    const auto time = ParseIsoTime(text);
    if (!time || time->micros % kMicrosPerDay != 0) return std::nullopt;
    return static_cast<int32_t>(time->micros / kMicrosPerDay);
  }

  arrow::ArrayBuilder& builder_;
  TypePtr type_;
  int64_t rounded_ = 0;
};

Result<Converted> ConvertThroughText(const arrow::Array& values, const TypePtr& to) {
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(to));
  TextAppender appender(*builder);
  Converted converted;
  for (int64_t row = 0; row < values.length(); ++row) {
    if (values.IsValid(row)) {
      ARROW_ASSIGN_OR_RAISE(const bool fits, appender.Append(ValueText(values, row)));
      if (fits) continue;
      converted.misfit_rows.push_back(row);
    }
    ARROW_RETURN_NOT_OK(builder->AppendNull());
  }
  converted.rounded = appender.rounded();
  ARROW_ASSIGN_OR_RAISE(converted.values, builder->Finish());
  return converted;
}

// One element that does not fit makes its whole list a misfit.
Result<Converted> ConvertLists(const arrow::ListArray& lists, const TypePtr& to) {
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(to));
  auto& out = static_cast<arrow::ListBuilder&>(*builder);
  Converted converted;
  for (int64_t row = 0; row < lists.length(); ++row) {
    if (lists.IsValid(row)) {
      ARROW_ASSIGN_OR_RAISE(const Converted list, Convert(lists.value_slice(row), ElementOf(*to)));
      if (list.misfit_rows.empty()) {
        converted.rounded += list.rounded;
        ARROW_RETURN_NOT_OK(out.Append());
        ARROW_RETURN_NOT_OK(
            out.value_builder()->AppendArraySlice(*list.values->data(), 0, list.values->length()));
        continue;
      }
      converted.misfit_rows.push_back(row);
    }
    ARROW_RETURN_NOT_OK(out.AppendNull());
  }
  ARROW_ASSIGN_OR_RAISE(converted.values, builder->Finish());
  return converted;
}

}  // namespace

bool HoldsEveryValue(const arrow::DataType& wide, const arrow::DataType& narrow) {
  if (wide.Equals(narrow)) return true;
  const bool integer = arrow::is_signed_integer(narrow.id());
  switch (wide.id()) {
    case Type::INT16:
    case Type::INT32:
    case Type::INT64:
      return integer && narrow.bit_width() < wide.bit_width();
    case Type::DOUBLE:
      return narrow.id() == Type::FLOAT || (integer && narrow.bit_width() <= 32);
    case Type::DECIMAL128:
      return DecimalHolds(As<arrow::Decimal128Type>(wide), narrow);
    case Type::TIMESTAMP:
      return IsWallClock(wide) && narrow.id() == Type::DATE32;
    case Type::LIST:
      return narrow.id() == Type::LIST && HoldsEveryValue(*ElementOf(wide), *ElementOf(narrow));
    default:
      return false;
  }
}

bool CanConvert(const arrow::DataType& from, const arrow::DataType& to) {
  if (from.Equals(to) || to.id() == Type::STRING) return true;
  if (from.id() == Type::LIST && to.id() == Type::LIST) {
    return CanConvert(*ElementOf(from), *ElementOf(to));
  }
  if (from.id() == Type::STRING) return !arrow::is_nested(to.id());
  if (to.id() == Type::BINARY) return !arrow::is_nested(from.id());
  if (from.id() == Type::BOOL) return arrow::is_signed_integer(to.id());
  if (IsNumber(from.id())) return IsNumber(to.id()) || to.id() == Type::BOOL;
  return IsTime(from.id()) && IsTime(to.id());
}

Result<Converted> Convert(const ArrayPtr& values, const TypePtr& to) {
  const arrow::DataType& from = *values->type();
  if (from.Equals(*to)) return Converted{.values = values};
  if (!CanConvert(from, *to)) {
    return Fail(ErrorKind::kUsage, "cannot convert {} to {}", from.ToString(), to->ToString());
  }
  const bool relabel = from.id() == Type::TIMESTAMP && to->id() == Type::TIMESTAMP;
  if (relabel || HoldsEveryValue(*to, from)) {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr cast, arrow::compute::Cast(*values, to));
    return Converted{.values = std::move(cast)};
  }
  if (to->id() == Type::LIST) return ConvertLists(As<arrow::ListArray>(*values), to);
  return ConvertThroughText(*values, to);
}

}  // namespace lakefeed
