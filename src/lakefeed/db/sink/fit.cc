#include "lakefeed/db/sink/fit.h"

#include <cmath>

#include <arrow/compute/cast.h>

#include "lakefeed/core/convert.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/db/sink/digits.h"

namespace lakefeed::db::sink {
namespace {

using arrow::Type;

bool IsNonFinite(std::string_view text) {
  return text == "NaN" || text == "Infinity" || text == "-Infinity";
}

/// The decimals of the seconds in a time's text, up to the last that is not zero.
int SecondDecimals(std::string_view text) {
  const size_t point = text.find('.');
  if (point == std::string_view::npos) return 0;
  text.remove_prefix(point + 1);
  text = text.substr(0, text.find_first_not_of("0123456789"));
  return static_cast<int>(text.find_last_not_of('0') + 1);
}

bool IsOnTick(int64_t micros, int64_t tick) {
  if (tick != kThirdsOfTenMillis) return micros % tick == 0;
  // As we read such a time, and as the server prints it.
  constexpr std::array kRests = {0, 3'333, 6'667, 3'000, 7'000};
  return Contains(kRests, micros - (FloorDivide(micros, 10'000) * 10'000));
}

class Fitter {
 public:
  Fitter(ArrayPtr values, const StoredColumn& column)
      : given_(std::move(values)), column_(column), holds_(column.holds) {}

  Result<ArrayPtr> Run() const {
    if (holds_.family == Family::kAnything) return given_;
    if (Is(Type::BINARY) && holds_.family != Family::kBinary) return OnlyNulls(arrow::utf8());
    switch (holds_.family) {
      case Family::kBoolean:
        return ConvertTo(holds_.type);
      case Family::kInteger:
        return Integers();
      case Family::kFloat:
        return holds_.type->id() == Type::FLOAT ? Floats<arrow::FloatType>()
                                                : Floats<arrow::DoubleType>();
      case Family::kDecimal:
        return Decimals();
      case Family::kDate:
      case Family::kTimestamp:
        return Times();
      default:
        return Bytes();
    }
  }

 private:
  bool Is(Type::type id) const { return given_->type_id() == id; }

  template <typename Test>
  Status Each(const Test& fits) const {
    for (int64_t row = 0; row < given_->length(); ++row) {
      if (!fits(row) && given_->IsValid(row)) return Refusal(column_, *given_, row);
    }
    return Status::OK();
  }

  Result<ArrayPtr> OnlyNulls(const TypePtr& type) const {
    ARROW_RETURN_NOT_OK(Each([](int64_t) { return false; }));
    return arrow::MakeArrayOfNull(type, given_->length());
  }

  /// `parse` gives each value from its text, or nothing if it does not fit.
  template <typename Builder, typename Parse>
  Result<ArrayPtr> FromText(const Parse& parse) const {
    Builder builder;
    for (int64_t row = 0; row < given_->length(); ++row) {
      if (given_->IsNull(row)) {
        ARROW_RETURN_NOT_OK(builder.AppendNull());
        continue;
      }
      const auto value = parse(ValueText(*given_, row));
      if (!value) return Refusal(column_, *given_, row);
      ARROW_RETURN_NOT_OK(builder.Append(*value));
    }
    return builder.Finish();
  }

  Result<ArrayPtr> ConvertTo(const TypePtr& type) const {
    if (given_->type()->Equals(type)) return given_;
    if (arrow::is_integer(given_->type_id()) && arrow::is_integer(type->id())) {
      if (auto cast = arrow::compute::Cast(*given_, type); cast.ok()) return cast;
    }
    if (!CanConvert(*given_->type(), *type)) return OnlyNulls(type);
    ARROW_ASSIGN_OR_RAISE(const Converted converted, Convert(given_, type));
    if (converted.misfit_rows.empty()) return converted.values;
    return Refusal(column_, *given_, converted.misfit_rows[0]);
  }

  template <typename Array>
  Status InRange(const Array& values) const {
    if (holds_.min == Capacity().min && holds_.max == Capacity().max) return Status::OK();
    return Each([&](int64_t row) {
      return values.Value(row) >= holds_.min && values.Value(row) <= holds_.max;
    });
  }

  Result<ArrayPtr> Integers() const {
    if (Is(Type::STRING)) {
      const auto& texts = As<arrow::StringArray>(*given_);
      ARROW_RETURN_NOT_OK(Each([&](int64_t row) { return !HasPadding(texts.GetView(row)); }));
    }
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, ConvertTo(holds_.type));
    if (values->type_id() == Type::INT64)
      ARROW_RETURN_NOT_OK(InRange(As<arrow::Int64Array>(*values)));
    return values;
  }

  template <typename FloatType>
  Result<ArrayPtr> Floats() const {
    using Float = FloatType::c_type;
    const auto parse = [&](const std::string& text) {
      const auto value = HasPadding(text) ? std::nullopt : ParseNumber<Float>(text);
      const bool same = value && (IsNonFinite(text) || SameNumber(FloatText(*value), text) ||
                                  SameNumber(FloatText(static_cast<double>(*value)), text));
      return same ? value : std::nullopt;
    };
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, HoldsEveryValue(*holds_.type, *given_->type())
                                               ? ConvertTo(holds_.type)
                                               : FromText<arrow::NumericBuilder<FloatType>>(parse));
    if (holds_.holds_nan) return values;
    const auto& floats = As<arrow::NumericArray<FloatType>>(*values);
    ARROW_RETURN_NOT_OK(Each([&](int64_t row) { return std::isfinite(floats.Value(row)); }));
    return values;
  }

  bool HoldsDigits(int64_t whole, int64_t decimals) const {
    if (!holds_.precision || !holds_.scale) return true;
    return decimals <= *holds_.scale && whole <= *holds_.precision - *holds_.scale;
  }

  std::optional<std::string> DecimalFrom(const std::string& text) const {
    if (Is(Type::BOOL)) return text == "true" ? "1" : "0";
    if (IsNonFinite(text)) return holds_.holds_nan ? std::optional(text) : std::nullopt;
    auto number = ParseDigits(text);
    if (!number || HasPadding(text) || (number->negative && holds_.min >= 0)) return std::nullopt;
    if (!holds_.scale) return number->Text();
    number->fraction.resize(number->SignificantFraction().size());
    // A scale may be negative, or exceed the precision.
    const std::string digits = number->whole + number->fraction;
    const size_t first = digits.find_first_not_of('0');
    if (first == std::string::npos) return "0";
    const int64_t point = std::ssize(number->whole);
    const auto end = static_cast<int64_t>(digits.find_last_not_of('0') + 1);
    if (!HoldsDigits(point - static_cast<int64_t>(first), end - point)) return std::nullopt;
    return number->Text();
  }

  /// Whether the text can go to the writer as it is. The rest is for DecimalFrom to judge.
  bool IsPlainDecimal(std::string_view text) const {
    if (text.starts_with('-') && holds_.min < 0) text.remove_prefix(1);
    const size_t point = std::min(text.find('.'), text.size());
    const std::string_view whole = text.substr(0, point);
    const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
    return IsDigits(whole) && !HasPadding(whole) && (point == text.size() || IsDigits(fraction)) &&
           HoldsDigits(whole == "0" ? 0 : std::ssize(whole), std::ssize(fraction));
  }

  Result<ArrayPtr> Decimals() const {
    if (Is(Type::STRING)) {
      const auto& texts = As<arrow::StringArray>(*given_);
      int64_t row = 0;
      while (row < texts.length() && (texts.IsNull(row) || IsPlainDecimal(texts.GetView(row))))
        ++row;
      if (row == texts.length()) return given_;
    }
    if (Is(Type::DECIMAL128) && holds_.min < 0) {
      const auto& type = As<arrow::Decimal128Type>(*given_->type());
      if (HoldsDigits(type.precision() - type.scale(), type.scale())) return given_;
    }
    return FromText<arrow::StringBuilder>(
        [&](const std::string& text) { return DecimalFrom(text); });
  }

  // Text can say what Arrow cannot: an offset, a seventh digit, infinity, or the year 0.
  std::optional<std::string> TimeFrom(const std::string& text) const {
    const bool is_date = holds_.family == Family::kDate;
    const bool is_zoned = holds_.type->Equals(InstantType());
    if (const auto time = ParseIsoTime(text)) {
      const int64_t count = is_date ? time->micros / kMicrosPerDay : time->micros;
      if (!IsOnTick(time->micros, is_date ? kMicrosPerDay : holds_.tick_micros) ||
          count < holds_.min || count > holds_.max) {
        return std::nullopt;
      }
      if (is_date) return FormatDate(count);
      return is_zoned && time->has_zone ? text : FormatTimestamp(count);
    }
    if (text == "infinity" || text == "-infinity") return text;
    const size_t colon = text.find(':');
    const size_t year_end = text.find_first_not_of("0123456789");
    const bool is_iso = year_end >= 4 && year_end < text.size() && text[year_end] == '-';
    const bool has_zone = text.find_first_of("+-Z", colon) != std::string::npos;
    const bool fits = is_iso && (!is_date || colon == std::string::npos) &&
                      (is_zoned || !has_zone) && SecondDecimals(text) <= holds_.scale.value_or(0);
    return fits ? std::optional(text) : std::nullopt;
  }

  Result<ArrayPtr> Times() const {
    const auto parse = [&](const std::string& text) { return TimeFrom(text); };
    if (Is(Type::STRING)) return FromText<arrow::StringBuilder>(parse);
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, ConvertTo(holds_.type));
    if (holds_.family == Family::kDate) {
      ARROW_RETURN_NOT_OK(InRange(As<arrow::Date32Array>(*values)));
      return values;
    }
    const auto& times = As<arrow::TimestampArray>(*values);
    ARROW_RETURN_NOT_OK(InRange(times));
    if (holds_.tick_micros == 1) return values;
    ARROW_RETURN_NOT_OK(
        Each([&](int64_t row) { return IsOnTick(times.Value(row), holds_.tick_micros); }));
    return values;
  }

  bool HoldsBytes(std::string_view bytes) const {
    if (holds_.scale && SecondDecimals(bytes) > *holds_.scale) return false;
    if (!holds_.members.empty() && !Contains(holds_.members, bytes)) return false;
    if (!holds_.alphabet.empty() && bytes.find_first_not_of(holds_.alphabet) < bytes.size())
      return false;
    // Padding hides the blanks at the end, unless they already fill the column.
    if (holds_.is_padded && (holds_.family == Family::kBinary || bytes.ends_with(' ')))
      return LengthIn(holds_.unit, bytes) == holds_.max_length;
    return std::ssize(bytes) <= holds_.max_length ||
           LengthIn(holds_.unit, bytes) <= holds_.max_length;
  }

  Result<ArrayPtr> Bytes() const {
    const bool is_binary = holds_.family == Family::kBinary;
    if (is_binary && !Is(Type::BINARY) && !Is(Type::STRING)) return OnlyNulls(arrow::binary());
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, ConvertTo(is_binary ? arrow::binary() : arrow::utf8()));
    const auto& texts = As<arrow::BinaryArray>(*values);
    if (!holds_.holds_nul && texts.total_values_length() > 0 &&
        std::memchr(texts.raw_data() + texts.value_offset(0), 0, texts.total_values_length()) !=
            nullptr) {
      ARROW_RETURN_NOT_OK(Each([&](int64_t row) { return !Contains(texts.GetView(row), '\0'); }));
    }
    if (holds_.scale || !holds_.members.empty() || holds_.max_length < Capacity().max_length)
      ARROW_RETURN_NOT_OK(Each([&](int64_t row) { return HoldsBytes(texts.GetView(row)); }));
    return values;
  }

  ArrayPtr given_;
  const StoredColumn& column_;
  const Capacity& holds_;
};

Result<ArrayPtr> FitLists(const arrow::ListArray& lists, const StoredColumn& column) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr given, lists.Flatten());
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr elements, Fitter(given, column).Run());
  std::vector<int32_t> offsets = {0};
  arrow::TypedBufferBuilder<bool> valid;
  for (int64_t row = 0; row < lists.length(); ++row) {
    offsets.push_back(offsets.back() + (lists.IsValid(row) ? lists.value_length(row) : 0));
    ARROW_RETURN_NOT_OK(valid.Append(lists.IsValid(row)));
  }
  ARROW_ASSIGN_OR_RAISE(const auto validity, valid.Finish());
  return std::make_shared<arrow::ListArray>(arrow::list(elements->type()), lists.length(),
                                            arrow::Buffer::FromVector(std::move(offsets)), elements,
                                            validity);
}

}  // namespace

int64_t LengthIn(LengthUnit unit, std::string_view text) {
  if (unit == LengthUnit::kBytes) return std::ssize(text);
  int64_t length = 0;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte & 0xC0U) != 0x80U) ++length;
    if (unit == LengthUnit::kUtf16 && byte >= 0xF0U) ++length;
  }
  return length;
}

Status Refusal(const StoredColumn& column, const arrow::Array& values, int64_t row) {
  return Fail(ErrorKind::kData,
              "column '{}' of the destination, of type {}, cannot hold {} as it is; alter the "
              "column (type_overrides does so for a new one), or change the value in a transform",
              column.name, column.sql_type, ValueExcerpt(values, row));
}

Result<ArrayPtr> Fit(const ArrayPtr& values, const StoredColumn& column) {
  if (values->null_count() > 0 && column.is_key) {
    return Fail(ErrorKind::kData,
                "key column '{}' is NULL in a row; choose another primary_key, or filter such "
                "rows out",
                column.name);
  }
  for (int64_t row = 0; !column.holds.holds_null && row < values->length(); ++row) {
    if (values->IsNull(row)) return Refusal(column, *values, row);
  }
  if (!column.holds.is_array) return Fitter(values, column).Run();
  if (values->type_id() == Type::LIST) return FitLists(As<arrow::ListArray>(*values), column);
  const StoredColumn whole{.name = column.name, .sql_type = column.sql_type};
  return Fitter(values, whole).Run();
}

}  // namespace lakefeed::db::sink
