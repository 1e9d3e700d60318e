#include "lakefeed/db/source.h"

#include <algorithm>
#include <array>

#include "lakefeed/db/engine.h"
#include "lakefeed/db/mysql/mysql_source.h"
#include "lakefeed/db/odbc/odbc_source.h"
#include "lakefeed/db/postgres/log/postgres_log.h"
#include "lakefeed/db/postgres/postgres_source.h"
#include "lakefeed/db/sqlite/sqlite_source.h"
#include "lakefeed/db/sqlserver/sqlserver_source.h"
#include "lakefeed/db/tables.h"

namespace lakefeed::db {
namespace {

struct Driver {
  decltype(&OpenSource) open;
  decltype(&DescribeServer) describe;
  decltype(&ListTables) list;
  decltype(&OpenChangeLog) open_log = nullptr;
  bool tracks_keys = false;
};

constexpr Driver kPostgres = {postgres::Open, postgres::Describe, postgres::List,
                              postgres::OpenLog};
constexpr Driver kMysql = {mysql::Open, mysql::Describe, mysql::List};
constexpr Driver kSqlite = {sqlite::Open, sqlite::Describe, sqlite::List};
constexpr Driver kSqlServer = {sqlserver::Open, sqlserver::Describe, sqlserver::List, nullptr,
                               true};
constexpr Driver kOdbc = {odbc::Open, odbc::Describe, odbc::List};

Result<Driver> DriverFor(const std::string& locator) {
  constexpr std::array kDrivers = {kPostgres, kMysql, kSqlite, kSqlServer, kOdbc};
  ARROW_ASSIGN_OR_RAISE(const Engine engine, EngineOf(locator));
  return kDrivers[static_cast<size_t>(engine)];
}

Status NoLog() {
  return Fail(ErrorKind::kUsage,
              "--detect log needs PostgreSQL or SQL Server; leave it out for this source");
}

}  // namespace

Result<LoggedTablePtr> Source::DescribeLog(const LogRequest& /*request*/) { return NoLog(); }

Result<std::string> Source::Compared(int /*column*/, std::string_view /*relation*/,
                                     const std::string& /*watermark*/) {
  return Fail(ErrorKind::kUsage, "this source cannot be read from a watermark");
}

Result<std::string> Source::TrackingPosition(const std::string& /*filter*/) { return NoLog(); }

Result<std::unique_ptr<RowStream>> Source::ChangedKeys(const ScanRequest& /*request*/,
                                                       const std::string& /*position*/) {
  return NoLog();
}

Result<std::unique_ptr<ChangeLog>> OpenChangeLog(const std::string& locator,
                                                 const std::string& slot,
                                                 const Cancellation& cancellation) {
  const std::string resolved = ResolveLocator(locator);
  ARROW_ASSIGN_OR_RAISE(const Driver driver, DriverFor(resolved));
  if (driver.tracks_keys) {
    return Fail(ErrorKind::kUsage,
                "SQL Server has no slots; to stop Change Tracking, run: ALTER TABLE ... DISABLE "
                "CHANGE_TRACKING");
  }
  if (driver.open_log == nullptr) return NoLog();
  return driver.open_log(resolved, slot, cancellation);
}

Result<std::unique_ptr<Source>> OpenSource(const std::string& locator, const Selector& selector,
                                           const Cancellation& cancellation) {
  Selector trimmed = selector;
  trimmed.query = Strip(selector.query, " \t\r\n;");
  if (trimmed.table.empty() == trimmed.query.empty()) {
    return Fail(ErrorKind::kUsage, "give either a table or a query");
  }
  const std::string resolved = ResolveLocator(locator);
  ARROW_ASSIGN_OR_RAISE(const Driver driver, DriverFor(resolved));
  return driver.open(resolved, trimmed, cancellation);
}

Result<TableList> ListTables(const std::string& locator, const std::shared_ptr<Pool>& pool,
                             const Cancellation& cancellation) {
  const std::string resolved = ResolveLocator(locator);
  ARROW_ASSIGN_OR_RAISE(const Engine engine, EngineOf(resolved));
  ARROW_ASSIGN_OR_RAISE(const Driver driver, DriverFor(resolved));
  ARROW_ASSIGN_OR_RAISE(TableList list, driver.list(resolved, pool, cancellation));
  for (ListedTable& table : list.tables) table.selector = QuoteTable(engine, table.name);
  std::ranges::sort(list.tables, {}, &ListedTable::name);
  std::ranges::sort(list.schemas);
  list.schemas.erase(std::ranges::unique(list.schemas).begin(), list.schemas.end());
  return list;
}

bool TracksKeys(const std::string& locator) {
  const auto driver = DriverFor(ResolveLocator(locator));
  return driver.ok() && driver->tracks_keys;
}

Result<Json> DescribeServer(const std::string& locator, const Cancellation& cancellation) {
  const std::string resolved = ResolveLocator(locator);
  ARROW_ASSIGN_OR_RAISE(const Driver driver, DriverFor(resolved));
  return driver.describe(resolved, cancellation);
}

Result<std::vector<TypePtr>> Source::InferTypes(const std::vector<int>& columns,
                                                const std::string& /*filter*/) {
  std::vector<TypePtr> types;
  types.reserve(columns.size());
  for (const int column : columns) types.push_back(relation().columns[column].type);
  return types;
}

}  // namespace lakefeed::db
