#include "lakefeed/db/same_database.h"

#include <filesystem>

#include "lakefeed/db/engine.h"
#include "lakefeed/db/postgres/parameters.h"
#include "lakefeed/db/sqlite/sqlite_source.h"
#include "lakefeed/db/sqlserver/settings.h"
#include "lakefeed/db/url.h"

namespace lakefeed::db {
namespace {

std::string Or(const std::string& text, const std::string& fallback) {
  return text.empty() ? fallback : text;
}

Result<Names> AddressOf(const std::string& locator) {
  ARROW_ASSIGN_OR_RAISE(const Engine engine, EngineOf(locator));
  if (engine == Engine::kPostgres) {
    ARROW_ASSIGN_OR_RAISE(StringMap parts, postgres::ParseParameters(locator));
    return Names{"postgres",        parts["service"],          Lower(parts["host"]),
                 parts["hostaddr"], Or(parts["port"], "5432"), Or(parts["dbname"], parts["user"])};
  }
  if (engine == Engine::kMysql) {
    ARROW_ASSIGN_OR_RAISE(Url url, ParseUrl(locator));
    return Names{"mysql", Lower(url.host), std::to_string(url.port.value_or(3306)),
                 url.options["unix_socket"]};
  }
  if (engine == Engine::kSqlServer) {
    ARROW_ASSIGN_OR_RAISE(StringMap parts, sqlserver::ParseSettings(locator));
    // Without a database, each login has a default of its own.
    if (parts["database"].empty()) return Names{locator};
    return Names{"sqlserver", Lower(parts["server"]), Lower(parts["instance"]),
                 Or(parts["port"], "1433"), Lower(parts["database"])};
  }
  if (engine != Engine::kSqlite) return Names{locator};
  ARROW_ASSIGN_OR_RAISE(const std::filesystem::path file, sqlite::FindFile(locator));
  std::error_code failure;
  const std::filesystem::path real = std::filesystem::canonical(file, failure);
  return Names{failure ? file.string() : real.string()};
}

}  // namespace

bool IsSameDatabase(const std::string& locator, const std::string& other) {
  const auto address = [](const std::string& written) {
    const std::string resolved = ResolveLocator(written);
    return AddressOf(resolved).ValueOr(Names{resolved});
  };
  return address(locator) == address(other);
}

}  // namespace lakefeed::db
