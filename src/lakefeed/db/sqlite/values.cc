#include "lakefeed/db/sqlite/values.h"

#include <optional>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/value_text.h"

namespace lakefeed::db::sqlite {
namespace {

using arrow::Type;

/// The current row's value in one column, in each form that loses nothing.
class Cell {
 public:
  Cell(const Statement& row, int column)
      : row_(row), column_(column), class_(sqlite3_column_type(row.get(), column)) {}

  int storage_class() const { return class_; }

  std::optional<int64_t> Integer() const {
    if (class_ != SQLITE_INTEGER) return std::nullopt;
    return sqlite3_column_int64(row_.get(), column_);
  }

  std::optional<bool> Boolean() const {
    const auto number = Integer();
    return number == 0 || number == 1 ? std::optional(number == 1) : std::nullopt;
  }

  std::optional<double> Real() const {
    constexpr int64_t kLargestExact = int64_t{1} << 53;
    if (class_ == SQLITE_FLOAT) return sqlite3_column_double(row_.get(), column_);
    const auto number = Integer();
    if (!number || *number > kLargestExact || *number < -kLargestExact) return std::nullopt;
    return static_cast<double>(*number);
  }

  std::optional<arrow::Decimal128> Decimal(const arrow::Decimal128Type& type) {
    if (class_ != SQLITE_INTEGER && class_ != SQLITE_FLOAT) return std::nullopt;
    return ParseDecimal(Bytes(), type);
  }

  std::optional<int32_t> Date() {
    const auto time = Time();
    if (!time || time->has_time) return std::nullopt;
    return static_cast<int32_t>(time->micros / kMicrosPerDay);
  }

  std::optional<int64_t> Timestamp(bool zoned) {
    const auto time = Time();
    return time && time->has_zone == zoned ? std::optional(time->micros) : std::nullopt;
  }

  std::optional<std::string_view> Text() {
    if (class_ == SQLITE_BLOB) return std::nullopt;
    const std::string_view text = Bytes();
    return IsUtf8(text) ? std::optional(text) : std::nullopt;
  }

  // SQLite's own text for a real keeps only 15 digits.
  std::string_view Bytes() {
    if (class_ == SQLITE_BLOB) return row_.Blob(column_);
    if (class_ == SQLITE_TEXT) return row_.Text(column_);
    if (const auto number = Integer()) return printed_ = std::to_string(*number);
    printed_ = FloatText(sqlite3_column_double(row_.get(), column_));
    if (printed_.find_first_not_of("-0123456789") == std::string::npos) printed_ += ".0";
    return printed_;
  }

 private:
  std::optional<ParsedTime> Time() {
    return class_ == SQLITE_TEXT ? ParseIsoTime(Bytes()) : std::nullopt;
  }

  const Statement& row_;
  int column_;
  int class_;
  std::string printed_;
};

template <typename Builder, typename Value>
Result<bool> Put(const std::optional<Value>& value, arrow::ArrayBuilder* builder) {
  if (value && builder != nullptr) {
    ARROW_RETURN_NOT_OK(static_cast<Builder*>(builder)->Append(*value));
  }
  return value.has_value();
}

TypePtr DeclaredDecimal(const std::string& declared) {
  const size_t open = declared.find('(');
  if (open == std::string::npos) return nullptr;
  const std::string_view inside = Strip(std::string_view(declared).substr(open), "() ");
  const size_t comma = inside.find(',');
  const int precision = ParseNumber<int>(Strip(inside.substr(0, comma))).value_or(0);
  const int scale = comma == std::string_view::npos
                        ? 0
                        : ParseNumber<int>(Strip(inside.substr(comma + 1))).value_or(-1);
  const bool valid =
      precision > 0 && precision <= kMaxDecimalDigits && scale >= 0 && scale <= precision;
  return valid ? arrow::decimal128(precision, scale) : nullptr;
}

}  // namespace

// The tests on the name follow "Determination Of Column Affinity" in SQLite's manual.
std::vector<TypePtr> CandidateTypes(std::string_view declared) {
  const std::string name = Lower(declared);
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  const TypePtr& integer = arrow::int64();
  const TypePtr& real = arrow::float64();
  std::vector<TypePtr> types;
  if (has("int")) {
    types = {integer, real};
  } else if (has("char") || has("clob") || has("text")) {
    types = {};
  } else if (has("blob")) {
    return {arrow::binary()};
  } else if (has("real") || has("floa") || has("doub")) {
    types = {real};
  } else if (has("bool")) {
    types = {arrow::boolean(), integer, real};
  } else if (has("datetime") || has("timestamp")) {
    types = {WallClockType(), InstantType(), integer, real};
  } else if (has("date")) {
    types = {arrow::date32(), WallClockType(), InstantType(), integer, real};
  } else if (has("dec") || has("num") || has("money")) {
    types = {arrow::decimal128(kMaxDecimalDigits, 18), real};
    if (const TypePtr decimal = DeclaredDecimal(name)) types.insert(types.begin(), decimal);
  } else {
    // The null type survives only in a column without values, which then becomes text.
    types = {arrow::null(), integer, real};
  }
  types.insert(types.end(), {arrow::utf8(), arrow::binary()});
  return types;
}

bool MayBeMeantAsText(std::string_view declared) {
  const Type::type best = CandidateTypes(declared).front()->id();
  return best == Type::STRING || best == Type::NA;
}

bool CanHoldValues(const arrow::DataType& type) {
  const Type::type id = type.id();
  return id == Type::BOOL || id == Type::INT64 || id == Type::DOUBLE || id == Type::DECIMAL128 ||
         id == Type::DATE32 || id == Type::TIMESTAMP || id == Type::STRING || id == Type::BINARY;
}

Result<bool> ReadValue(const Statement& row, int column, const arrow::DataType& type,
                       arrow::ArrayBuilder* builder) {
  Cell cell(row, column);
  if (cell.storage_class() == SQLITE_NULL) {
    if (builder != nullptr) ARROW_RETURN_NOT_OK(builder->AppendNull());
    return true;
  }
  switch (type.id()) {
    case Type::BOOL:
      return Put<arrow::BooleanBuilder>(cell.Boolean(), builder);
    case Type::INT64:
      return Put<arrow::Int64Builder>(cell.Integer(), builder);
    case Type::DOUBLE:
      return Put<arrow::DoubleBuilder>(cell.Real(), builder);
    case Type::DECIMAL128:
      return Put<arrow::Decimal128Builder>(cell.Decimal(As<arrow::Decimal128Type>(type)), builder);
    case Type::DATE32:
      return Put<arrow::Date32Builder>(cell.Date(), builder);
    case Type::TIMESTAMP:
      return Put<arrow::TimestampBuilder>(cell.Timestamp(!IsWallClock(type)), builder);
    case Type::STRING:
      return Put<arrow::BinaryBuilder>(cell.Text(), builder);
    case Type::BINARY:
      return Put<arrow::BinaryBuilder>(std::optional(cell.Bytes()), builder);
    default:
      return false;
  }
}

std::string DescribeValue(const Statement& row, int column) {
  Cell cell(row, column);
  if (cell.storage_class() == SQLITE_BLOB) return "a blob";
  if (cell.storage_class() != SQLITE_TEXT) return fmt::format("the number {}", cell.Bytes());
  if (!cell.Text()) return "text that is not valid UTF-8";
  return fmt::format("the text '{}'", Excerpt(cell.Bytes()));
}

}  // namespace lakefeed::db::sqlite
