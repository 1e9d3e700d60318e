#include "lakefeed/db/engine.h"

#include <cstdlib>
#include <filesystem>

#include "lakefeed/db/odbc/connection_string.h"
#include "lakefeed/db/sqlserver/settings.h"

namespace lakefeed::db {

std::string ResolveLocator(const std::string& locator) {
  const char* value = Contains(locator, '=') ? nullptr : std::getenv(locator.c_str());
  return std::string(Strip(value != nullptr ? value : locator));
}

// The locator is never echoed: a mistyped one may hold a password anywhere.
Result<Engine> EngineOf(const std::string& locator) {
  const std::string text = ResolveLocator(locator);
  const std::string scheme = Lower(text.substr(0, text.find_first_of(":+= ")));
  if (text.find("://") != std::string::npos) {
    if (scheme == "postgresql" || scheme == "postgres") return Engine::kPostgres;
    if (scheme == "mysql" || scheme == "mariadb") return Engine::kMysql;
    // SQLCipher's URLs have a passphrase where a path would be.
    if (scheme == "sqlite" && !Lower(text).starts_with("sqlite+pysqlcipher"))
      return Engine::kSqlite;
    if (scheme == "odbc") return Engine::kOdbc;
  }
  std::error_code ignored;
  if (std::filesystem::is_regular_file(text, ignored)) return Engine::kSqlite;
  if (sqlserver::IsSqlServer(text)) return Engine::kSqlServer;
  if (text.find('=') < text.find("://"))
    return odbc::IsConnectionString(text) ? Engine::kOdbc : Engine::kPostgres;
  return Fail(
      ErrorKind::kUsage,
      "the source is not a postgresql://, sqlserver://, mysql://, sqlite:/// or odbc:// URL, "
      "a libpq or ODBC connection string, an existing SQLite file, or the name of an "
      "environment variable that holds one");
}

std::string QuoteName(Engine engine, std::string_view name) {
  if (engine == Engine::kSqlServer) return "[" + ReplaceAll(name, "]", "]]") + "]";
  return Quote(name, engine == Engine::kMysql ? '`' : '"');
}

std::string QuoteTable(Engine engine, const TableName& table) {
  const std::string name = QuoteName(engine, table.name);
  return table.schema.empty() ? name : QuoteName(engine, table.schema) + "." + name;
}

}  // namespace lakefeed::db
