#include "lakefeed/db/mysql/write/writer.h"

#include <array>

#include "lakefeed/core/value_text.h"
#include "lakefeed/db/sink/fit.h"

namespace lakefeed::db::mysql {
namespace {

using arrow::Type;

constexpr size_t kStatementBytes = 512 * kKiB;
// Out of range, data truncated, wrong value, wrong value for field, too long, and NULL to zero.
constexpr std::array<std::string_view, 6> kAlterations = {"1264", "1265", "1292",
                                                          "1366", "1406", "1263"};

void AppendText(std::string_view text, std::string& sql) {
  sql += '\'';
  for (size_t quote = text.find('\''); quote != std::string_view::npos; quote = text.find('\'')) {
    sql += text.substr(0, quote + 1);
    sql += '\'';
    text.remove_prefix(quote + 1);
  }
  sql += text;
  sql += '\'';
}

// With an exponent, a number is read as a double.
void AppendDouble(double value, std::string& sql) {
  const std::string text = FloatText(value);
  sql += text;
  if (!Contains(text, 'e')) sql += "e0";
}

void AppendValue(const sink::StoredColumn& column, const arrow::Array& values, int64_t row,
                 std::string& sql) {
  const Type::type type = values.type_id();
  if (values.IsNull(row)) {
    sql += "NULL";
  } else if (type == Type::FLOAT) {
    AppendDouble(As<arrow::FloatArray>(values).Value(row), sql);
  } else if (type == Type::DOUBLE) {
    AppendDouble(As<arrow::DoubleArray>(values).Value(row), sql);
  } else if (type == Type::INT64 || column.holds.family == sink::Family::kDecimal) {
    sql += ValueText(values, row);  // Fit has left only digits.
  } else if (type == Type::BINARY) {
    sql += "x'" + Hex(As<arrow::BinaryArray>(values).GetView(row)) + "'";
  } else if (type == Type::STRING) {
    AppendText(As<arrow::StringArray>(values).GetView(row), sql);
  } else {
    AppendText(ValueText(values, row), sql);
  }
}

class InsertWriter : public sink::RowWriter {
 public:
  InsertWriter(Connection& connection, const std::string& target, sink::Columns columns,
               size_t max_packet_bytes, const Cancellation& stop)
      : connection_(connection),
        head_("INSERT INTO " + target + " VALUES "),
        columns_(std::move(columns)),
        max_packet_bytes_(max_packet_bytes),
        stop_(stop) {}

  Status Write(const arrow::ArrayVector& values) override {
    ARROW_RETURN_NOT_OK(CheckYears(values));
    std::string tuple;
    for (int64_t row = 0; row < values[0]->length(); ++row) {
      tuple = "(";
      for (size_t i = 0; i < values.size(); ++i) {
        AppendValue(columns_[i], *values[i], row, tuple);
        tuple += i + 1 < values.size() ? ',' : ')';
      }
      if (head_.size() + tuple.size() + 2 >= max_packet_bytes_) {
        return Fail(ErrorKind::kData,
                    "a row takes {} as SQL; raise the target's max_allowed_packet above that",
                    FormatSize(std::ssize(tuple)));
      }
      if (sql_.size() + tuple.size() + 4 >= std::min(kStatementBytes, max_packet_bytes_))
        ARROW_RETURN_NOT_OK(Finish());
      sql_ += sql_.empty() ? std::string_view(head_) : ",";
      sql_ += tuple;
    }
    return Status::OK();
  }

  Status Finish() override {
    if (sql_.empty()) return Status::OK();
    const Status status = RunStrictly(connection_, sql_, stop_).status();
    sql_.clear();
    return status;
  }

 private:
  // YEAR would take 24 for 2024.
  Status CheckYears(const arrow::ArrayVector& values) const {
    for (size_t i = 0; i < values.size(); ++i) {
      if (!Lower(columns_[i].sql_type).starts_with("year")) continue;
      const auto& years = As<arrow::Int64Array>(*values[i]);
      for (int64_t row = 0; row < years.length(); ++row) {
        if (years.IsValid(row) && years.Value(row) > 0 && years.Value(row) < 100)
          return sink::Refusal(columns_[i], years, row);
      }
    }
    return Status::OK();
  }

  Connection& connection_;
  std::string head_;
  sink::Columns columns_;
  size_t max_packet_bytes_;
  const Cancellation& stop_;
  std::string sql_;
};

}  // namespace

Result<Rows> RunStrictly(Connection& connection, const std::string& sql, const Cancellation& stop) {
  const auto refusal = [](std::string_view what) {
    return Fail(ErrorKind::kData,
                "MySQL cannot store a value as it is: {}; alter the column (type_overrides does so "
                "for a new one), or change the value in a transform",
                what);
  };
  auto rows = connection.Query(sql, stop);
  if (IsKind(rows.status(), ErrorKind::kFailed) &&
      Contains(kAlterations, std::to_string(mysql_errno(connection.handle())))) {
    return refusal(mysql_error(connection.handle()));
  }
  ARROW_RETURN_NOT_OK(sink::Reworded(rows.status()));
  if (sql.starts_with("SELECT") || mysql_warning_count(connection.handle()) == 0) return rows;
  const auto warnings = connection.Query("SHOW WARNINGS", stop);
  ARROW_RETURN_NOT_OK(sink::Reworded(warnings.status()));
  for (const Names& warning : *warnings) {
    if (Contains(kAlterations, warning[1])) return refusal(warning[2]);
  }
  return rows;
}

std::unique_ptr<sink::RowWriter> MakeWriter(Connection& connection, const std::string& target,
                                            sink::Columns columns, size_t max_packet_bytes,
                                            const Cancellation& stop) {
  return std::make_unique<InsertWriter>(connection, target, std::move(columns), max_packet_bytes,
                                        stop);
}

}  // namespace lakefeed::db::mysql
