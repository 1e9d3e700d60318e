#include "lakefeed/db/odbc/connection_string.h"

#include "lakefeed/core/secrets.h"
#include "lakefeed/db/engine.h"
#include "lakefeed/db/mysql/settings.h"
#include "lakefeed/db/postgres/parameters.h"
#include "lakefeed/db/sqlserver/settings.h"
#include "targets.h"

namespace lakefeed::fuzz {
namespace {

Status AsOdbc(std::string_view input) {
  ARROW_ASSIGN_OR_RAISE(const StringMap options, db::odbc::ParseConnectionString(input));
  // A value must never become another option on its way to the driver.
  const auto again = db::odbc::ParseConnectionString(db::odbc::ConnectionString(options));
  Require(again.ok() && *again == options);
  return Status::OK();
}

}  // namespace

Status ConnectionString(std::string_view input) {
  const std::string text(input);
  MaskPasswords(text);
  const Status postgres = db::postgres::ParseParameters(text).status();
  const Status mysql = db::mysql::ParseSettings(text).status();
  const Status sqlserver = db::sqlserver::ParseSettings(text).status();
  const Status odbc = AsOdbc(input);
  ARROW_ASSIGN_OR_RAISE(const db::Engine engine, db::EngineOf(text));
  if (engine == db::Engine::kPostgres) return postgres;
  if (engine == db::Engine::kMysql) return mysql;
  return engine == db::Engine::kSqlServer ? sqlserver : odbc;
}

}  // namespace lakefeed::fuzz
