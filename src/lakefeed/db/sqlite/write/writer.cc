#include "lakefeed/db/sqlite/write/writer.h"

#include <cmath>

#include "lakefeed/core/value_text.h"
#include "lakefeed/db/sink/digits.h"
#include "lakefeed/db/sink/fit.h"

namespace lakefeed::db::sqlite {
namespace {

using arrow::Type;

constexpr int64_t kLargestExact = int64_t{1} << 53;

/// Binds one parameter. Each method gives false if the column would alter the value.
class Binder {
 public:
  Binder(const Statement& statement, int parameter, Affinity affinity)
      : statement_(statement), parameter_(parameter), affinity_(affinity) {}

  bool Value(const arrow::Array& values, int64_t row) const {
    if (values.IsNull(row)) return sqlite3_bind_null(statement_.get(), parameter_) == SQLITE_OK;
    switch (values.type_id()) {
      case Type::BOOL:
        return Integer(As<arrow::BooleanArray>(values).Value(row) ? 1 : 0);
      case Type::INT8:
        return Integer(As<arrow::Int8Array>(values).Value(row));
      case Type::INT16:
        return Integer(As<arrow::Int16Array>(values).Value(row));
      case Type::INT32:
        return Integer(As<arrow::Int32Array>(values).Value(row));
      case Type::INT64:
        return Integer(As<arrow::Int64Array>(values).Value(row));
      case Type::FLOAT:
        return Real(As<arrow::FloatArray>(values).Value(row));
      case Type::DOUBLE:
        return Real(As<arrow::DoubleArray>(values).Value(row));
      case Type::DECIMAL128:
        return Decimal(As<arrow::Decimal128Array>(values), row);
      case Type::DATE32:
        return Verbatim(ValueText(values, row));
      case Type::TIMESTAMP:
        return Verbatim(TimestampText(As<arrow::TimestampArray>(values).Value(row),
                                      !IsWallClock(*values.type())));
      case Type::BINARY:
        statement_.BindBlob(parameter_, As<arrow::BinaryArray>(values).GetView(row));
        return true;
      case Type::STRING:
        return Text(As<arrow::StringArray>(values).GetView(row));
      default:
        return Text(ValueText(values, row));
    }
  }

 private:
  bool Integer(int64_t value) const {
    if (affinity_ == kReal && (value > kLargestExact || value < -kLargestExact)) return false;
    return sqlite3_bind_int64(statement_.get(), parameter_, value) == SQLITE_OK;
  }

  // SQLite would keep 15 digits in text, and take NaN for NULL.
  bool Real(double value) const {
    if (affinity_ == kText) return Verbatim(FloatText(value));
    return !std::isnan(value) &&
           sqlite3_bind_double(statement_.get(), parameter_, value) == SQLITE_OK;
  }

  // The quotient of two exact doubles is the nearest one, and prints with the same digits.
  bool Decimal(const arrow::Decimal128Array& values, int64_t row) const {
    const auto& type = As<arrow::Decimal128Type>(*values.type());
    if (type.precision() > kDigitsOfReal || affinity_ == kText || affinity_ == kAsGiven)
      return Text(ValueText(values, row));
    const auto unscaled = static_cast<int64_t>(arrow::Decimal128(values.GetValue(row)).low_bits());
    double unit = 1;
    for (int digit = 0; digit < type.scale(); ++digit) unit *= 10;
    return Real(static_cast<double>(unscaled) / unit);
  }

  bool Verbatim(std::string_view text) const {
    statement_.BindText(parameter_, text);
    return true;
  }

  // A numeric column stores text as a number if it reads as one.
  bool Text(std::string_view text) const {
    if (affinity_ == kText || affinity_ == kAsGiven) return Verbatim(text);
    const std::string_view bare = Strip(text, " \t\n\v\f\r");
    const auto digits = sink::ParseDigits(bare.substr(0, bare.find_first_of("eE")));
    if (!digits) return Verbatim(text);
    const size_t e = bare.find_first_of("eE");
    if (e != std::string_view::npos && !sink::ParseDigits(bare.substr(e + 1)))
      return Verbatim(text);
    if (bare != text || sink::HasPadding(text)) return false;
    if (e == std::string_view::npos && digits->SignificantFraction().empty()) {
      if (const auto whole = ParseNumber<int64_t>(text.substr(0, text.find('.'))))
        return Integer(*whole);
    }
    const auto real = ParseNumber<double>(text);
    return real && sink::SameNumber(FloatText(*real), text) && Real(*real);
  }

  const Statement& statement_;
  int parameter_;
  Affinity affinity_;
};

class InsertWriter : public sink::RowWriter {
 public:
  InsertWriter(const Database& database, std::string target, sink::Columns columns,
               const Cancellation& stop)
      : database_(database),
        target_(std::move(target)),
        columns_(std::move(columns)),
        stop_(stop) {}

  Status Write(const arrow::ArrayVector& values) override {
    ARROW_RETURN_NOT_OK(stop_.Check());
    ARROW_ASSIGN_OR_RAISE(const Statement insert,
                          database_.Prepare(fmt::format("INSERT INTO {} VALUES ({})", target_,
                                                        Join(Names(values.size(), "?")))));
    for (int64_t row = 0; row < values[0]->length(); ++row) {
      for (int i = 0; i < std::ssize(values); ++i) {
        const Binder binder(insert, i + 1, static_cast<Affinity>(columns_[i].type_id));
        if (!binder.Value(*values[i], row)) return sink::Refusal(columns_[i], *values[i], row);
      }
      ARROW_RETURN_NOT_OK(insert.Step());
      sqlite3_reset(insert.get());
    }
    return Status::OK();
  }

 private:
  const Database& database_;
  std::string target_;
  sink::Columns columns_;
  const Cancellation& stop_;
};

}  // namespace

// "Determination Of Column Affinity" in SQLite's manual.
Affinity AffinityOf(std::string_view declared) {
  const std::string name = Lower(declared);
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  if (has("int")) return kNumeric;
  if (has("char") || has("clob") || has("text")) return kText;
  if (has("blob") || name.empty()) return kAsGiven;
  return has("real") || has("floa") || has("doub") ? kReal : kNumeric;
}

std::string TimestampText(int64_t micros, bool is_zoned) {
  constexpr size_t kWithFraction = 26;
  std::string text = FormatTimestamp(micros);
  if (micros % kMicrosPerSecond != 0) text.resize(kWithFraction, '0');
  return is_zoned ? text + "+00:00" : text;
}

std::unique_ptr<sink::RowWriter> MakeWriter(const Database& database, std::string target,
                                            sink::Columns columns, const Cancellation& stop) {
  return std::make_unique<InsertWriter>(database, std::move(target), std::move(columns), stop);
}

}  // namespace lakefeed::db::sqlite
