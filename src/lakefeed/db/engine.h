#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "lakefeed/core/error.h"

namespace lakefeed::db {

enum class Engine : uint8_t { kPostgres, kMysql, kSqlite, kSqlServer, kOdbc };

/// The value of the environment variable that `locator` names, or else `locator` itself.
std::string ResolveLocator(const std::string& locator);

/// Of a locator as OpenSource takes it.
Result<Engine> EngineOf(const std::string& locator);

std::string QuoteName(Engine engine, std::string_view name);

/// Both parts are plain names. An empty schema is the connection's default.
struct TableName {
  std::string schema;
  std::string name;

  auto operator<=>(const TableName&) const = default;
};

/// For SQL, and for Selector::table.
std::string QuoteTable(Engine engine, const TableName& table);

}  // namespace lakefeed::db
