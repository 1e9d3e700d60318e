#include "lakefeed/db/odbc/odbc_source.h"

#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/db/credentials.h"
#include "lakefeed/db/literals.h"
#include "lakefeed/db/odbc/catalog.h"
#include "lakefeed/db/odbc/connection_string.h"
#include "lakefeed/db/odbc/streams.h"
#include "lakefeed/db/sql.h"
#include "lakefeed/db/url.h"

namespace lakefeed::db::odbc {
namespace {

using arrow::Type;

constexpr std::string_view kScheme = "odbc://";

Result<StringMap> ParseOptions(const std::string& locator) {
  if (!Lower(locator).starts_with(kScheme)) return ParseConnectionString(locator);
  const std::string rest = locator.substr(kScheme.size());
  if (IsConnectionString(rest)) return ParseConnectionString(rest);
  ARROW_ASSIGN_OR_RAISE(Url url, ParseUrl(locator));
  StringMap& options = url.options;
  if (!url.host.empty()) options[options.contains("driver") ? "server" : "dsn"] = url.host;
  if (url.port) options["port"] = std::to_string(*url.port);
  if (!url.database.empty()) options["database"] = url.database;
  if (const auto user = options.extract("user")) options["uid"] = user.mapped();
  return std::move(options);
}

Result<std::unique_ptr<Connection>> Connect(const std::string& locator, const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(StringMap options, ParseOptions(locator));
  if (const auto password = options.extract("pwd")) options["password"] = password.mapped();
  ARROW_RETURN_NOT_OK(ResolveSecret(options, "password", stop));
  if (const auto password = options.extract("password")) options["pwd"] = password.mapped();
  const std::string driver = DescribeDriver(options);
  if (options.contains("encrypt") && driver.find("tds") != std::string::npos) {
    return Fail(ErrorKind::kUsage,
                "FreeTDS ignores Encrypt; leave out odbc://, and lakefeed will see to it");
  }
  if (driver.find("sqlite") != std::string::npos) {
    return Fail(ErrorKind::kUsage,
                "SQLite's ODBC driver rounds floats and drops values; use sqlite:///FILE instead");
  }
  // This driver would otherwise hold a whole result in memory.
  if (driver.find("psqlodbc") != std::string::npos) {
    options.merge(StringMap{{"usedeclarefetch", "1"}, {"fetch", "2048"}, {"boolsaschar", "0"}});
  }
  const auto explain = [](const std::vector<Diagnostic>& diagnostics, bool connecting) {
    return ExplainByState("the ODBC source", diagnostics, connecting);
  };
  return Connection::Open({.dialect = {.explain = explain},
                           .connection_string = ConnectionString(options),
                           .never_commits = true},
                          stop);
}

Result<Borrowed<Connection>> Borrow(const std::string& locator, const std::shared_ptr<Pool>& pool,
                                    const Cancellation& stop) {
  return BorrowOrOpen<Connection>(pool, locator, [&] { return Connect(locator, stop); }, stop);
}

// Drivers report sizes that values exceed, and turn what does not fit a C type into zero or into
// the last day. So values are read whole, and as text wherever that is exact.
Selection Select(const std::string& column, const arrow::DataType& type) {
  Wire wire = Wire::kPrinted;
  if (type.id() == Type::FLOAT) wire = Wire::kFloat;
  if (type.id() == Type::DOUBLE) wire = Wire::kDouble;
  if (type.id() == Type::STRING) wire = Wire::kWideText;
  if (type.id() == Type::BINARY) wire = Wire::kBytes;
  return {.expression = column, .wire = wire, .is_long = true};
}

class OdbcSource : public Source {
 public:
  OdbcSource(Borrowed<Connection> connection, Description description, const Cancellation& stop)
      : connection_(std::move(connection)),
        description_(std::move(description)),
        moment_{.clock_micros = NowMicros()},
        stop_(stop) {}

  const Relation& relation() const override { return description_.relation; }
  const Moment& moment() const override { return moment_; }
  Isolation isolation() const override { return Isolation::kNone; }

  bool CanReadAs(int column, const arrow::DataType& type) const override {
    const Type::type own = relation().columns[column].type->id();
    const bool exact_number = arrow::is_integer(own) || own == Type::DECIMAL128;
    if (type.id() == Type::STRING) return own != Type::BINARY && own != Type::BOOL;
    return exact_number && (type.id() == Type::INT64 || type.id() == Type::DECIMAL128);
  }

  Result<RowStreams> Scan(const ScanRequest& request) override {
    RowLayout layout{.request = request};
    for (const auto& [column, type] : request.columns)
      layout.selections.push_back(Select(description_.expressions[column], *type));
    std::string cursor;
    if (request.cursor) {
      const auto reached = Compared(request.cursor->column, ">=", request.cursor->watermark);
      if (reached.ok())
        cursor = *reached + " OR " + description_.names[request.cursor->column] + " IS NULL";
    }
    Query query = SelectFrom(layout.SelectList(), {request.filter, cursor, request.slice});
    query.sql += OrderBy(request.order, [&](int column) { return description_.names[column]; });
    return QueryStreams(*connection_, layout, {std::move(query)});
  }

  bool CanFetchBy(const std::vector<ScanColumn>& /*key*/) const override { return false; }

  Result<std::unique_ptr<RowStream>> Fetch(const ScanRequest& /*request*/,
                                           const std::vector<ScanColumn>& /*key*/,
                                           const BatchPtr& /*keys*/) override {
    return Status::NotImplemented("rows cannot be fetched by key through odbc://");
  }

  // Not every driver prints a float exactly, and ODBC has no literal for bytes.
  Result<std::optional<std::string>> Watermark(int column, const std::string& filter) override {
    if (!HasExactText(column)) return std::nullopt;
    const std::string top = Aggregate("MAX", column);
    ARROW_ASSIGN_OR_RAISE(const Rows rows,
                          connection_->Run(SelectFrom(top + " AS mark", {filter}), stop_));
    return rows.Value(0, "mark");
  }

  Result<std::string> Compared(int column, std::string_view relation,
                               const std::string& watermark) override {
    const Column& own = this->relation().columns[column];
    std::optional<std::string> value;
    if (own.type->id() == Type::STRING) {
      if (IsPortableText(watermark)) value = TextLiteral(Engine::kOdbc, watermark);
    } else if (arrow::is_temporal(own.type->id())) {
      value = TimeLiteral(Engine::kOdbc, watermark);
    } else if (HasExactText(column)) {
      value = NumberLiteral(watermark);
    }
    if (value) return fmt::format("{} {} {}", description_.names[column], relation, *value);
    return Fail(ErrorKind::kUsage,
                "through odbc://, '{}' ({}) cannot be compared with the watermark '{}'", own.name,
                own.source_type, Excerpt(watermark));
  }

  Result<int64_t> Count(const std::string& filter) override {
    ARROW_ASSIGN_OR_RAISE(const Rows count,
                          connection_->Run(SelectFrom("COUNT(*) AS n", {filter}), stop_));
    return count.Integer(0, "n");
  }

  Result<Names> Extremes(int column) override {
    if (!HasExactText(column)) return Names();
    const std::string list =
        fmt::format("{} AS low, {} AS high", Aggregate("MIN", column), Aggregate("MAX", column));
    ARROW_ASSIGN_OR_RAISE(const Rows ends, connection_->Run(SelectFrom(list, {}), stop_));
    return Names{ends.Text(0, "low"), ends.Text(0, "high")};
  }

  Status ConfirmSnapshot() override { return Status::OK(); }

 private:
  std::string Aggregate(std::string_view function, int column) const {
    const std::string& name = description_.names[column];
    return ReplaceAll(description_.expressions[column], name,
                      fmt::format("{}({})", function, name));
  }

  bool HasExactText(int column) const {
    const Type::type type = relation().columns[column].type->id();
    return !arrow::is_floating(type) && type != Type::BINARY && type != Type::BOOL;
  }

  Query SelectFrom(const std::string& list, const Names& conditions) const {
    return {fmt::format("SELECT {} FROM {}{}", list, description_.from, Where(conditions))};
  }

  Borrowed<Connection> connection_;
  Description description_;
  Moment moment_;
  const Cancellation& stop_;
};

}  // namespace

Result<std::unique_ptr<Source>> Open(const std::string& locator, const Selector& selector,
                                     const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(auto connection, Borrow(locator, selector.pool, cancellation));
  ARROW_ASSIGN_OR_RAISE(Description description,
                        DescribeSubject(*connection, selector, cancellation));
  return std::make_unique<OdbcSource>(std::move(connection), std::move(description), cancellation);
}

Result<TableList> List(const std::string& locator, const std::shared_ptr<Pool>& pool,
                       const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const auto connection, Borrow(locator, pool, cancellation));
  return ReadTableList(*connection, cancellation);
}

Result<Json> Describe(const std::string& locator, const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const auto connection, Connect(locator, cancellation));
  return Json{
      {"server", connection->Info(SQL_DBMS_NAME) + " " + connection->Info(SQL_DBMS_VER)},
      {"driver", connection->Info(SQL_DRIVER_NAME) + " " + connection->Info(SQL_DRIVER_VER)},
      {"database", connection->Info(SQL_DATABASE_NAME)},
      {"user", connection->Info(SQL_USER_NAME)}};
}

}  // namespace lakefeed::db::odbc
