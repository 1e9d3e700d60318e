#include "lakefeed/sync/parse/endpoint.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "lakefeed/core/secrets.h"
#include "lakefeed/storage/location.h"
#include "lakefeed/storage/options.h"
#include "lakefeed/storage/remote/address.h"

namespace lakefeed::sync {
namespace {

using db::Engine;

constexpr auto kKeys = std::to_array<std::string_view>(
    {"engine", "connection_string", "url", "path", "host", "port", "database", "user", "password",
     "default_schema", "connect_timeout", "query_timeout", "options", "storage_options"});
constexpr auto kEngineNames = std::to_array<std::string_view>(
    {"postgresql", "postgres", "pg", "mssql", "sqlserver", "sql_server", "mysql", "mariadb",
     "sqlite", "sqlite3", "delta"});

std::optional<Engine> EngineNamed(std::string_view name) {
  if (name == "delta") return std::nullopt;
  if (name.starts_with('p')) return Engine::kPostgres;
  if (name.starts_with("sqlite")) return Engine::kSqlite;
  return name == "mysql" || name == "mariadb" ? Engine::kMysql : Engine::kSqlServer;
}

bool LooksLikeVariable(std::string_view text) {
  return Contains(text, '_') && std::ranges::all_of(text, [](unsigned char c) {
           return std::isupper(c) != 0 || std::isdigit(c) != 0 || c == '_';
         });
}

Result<Endpoint> Located(const std::string& written) {
  const std::string text = db::ResolveLocator(written);
  std::error_code ignored;
  if (text.empty()) return Fail(ErrorKind::kUsage, "it is empty; give a database or a folder");
  if (storage::IsRemote(text) && !db::EngineOf(written).ok()) {
    ARROW_RETURN_NOT_OK(storage::ParseAddress(DecodedUrl(text)));
    return Endpoint{text};
  }
  if (std::filesystem::is_directory(text, ignored) || text.starts_with("file:") ||
      text.starts_with("dbfs:")) {
    return Endpoint{text};
  }
  if (LooksLikeVariable(text)) {
    return Fail(ErrorKind::kUsage,
                "the environment variable {0} is not set; for a folder of that name, write ./{0}",
                text);
  }
  const bool is_path =
      text.find_first_of(":=") == std::string::npos || text.find('/') < text.find_first_of(":=");
  if (!is_path) {
    const auto engine = db::EngineOf(written);
    if (engine.ok()) return Endpoint{written, *engine};
    return Fail(ErrorKind::kUsage,
                "it is not a postgresql://, sqlserver://, mysql://, sqlite:/// or odbc:// URL, a "
                "connection string, a folder, or an object store's URL");
  }
  const std::string extension = Lower(std::filesystem::path(text).extension().string());
  if (std::filesystem::is_regular_file(text, ignored) ||
      Contains(std::array{".db", ".sqlite", ".sqlite3"}, extension)) {
    return Endpoint{"sqlite:///" + text, Engine::kSqlite};
  }
  return Endpoint{text};
}

std::string QueryOf(const StringMap& options) {
  Names pairs;
  for (const auto& [name, value] : options)
    pairs.push_back(PercentEncode(name) + "=" + PercentEncode(value));
  return pairs.empty() ? "" : "?" + Join(pairs, "&");
}

std::string Take(StringMap& parts, const std::string& name) {
  const auto part = parts.extract(name);
  return part ? part.mapped() : "";
}

std::string SqlServerLocator(StringMap parts) {
  const std::string port = Take(parts, "port");
  parts["server"] = Take(parts, "host") + (port.empty() ? "" : "," + port);
  // As in SyncDB. That driver's name also asks for encryption, whichever driver is installed.
  std::string driver = "ODBC Driver 18 for SQL Server";
  Names pairs;
  for (const auto& [name, value] : parts) {
    if (Lower(name) == "driver") {
      driver = Strip(value, "{}");
    } else {
      pairs.push_back(fmt::format("{}={{{}}}", name == "connect_timeout" ? "LoginTimeout" : name,
                                  ReplaceAll(value, "}", "}}")));
    }
  }
  return fmt::format("Driver={{{}}};{}", driver, Join(pairs, ";"));
}

std::string LocatorOf(Engine engine, StringMap parts) {
  if (engine == Engine::kSqlServer) return SqlServerLocator(std::move(parts));
  const std::string database = "/" + PercentEncode(Take(parts, "database"));
  if (engine == Engine::kPostgres) return "postgresql://" + database + QueryOf(parts);
  const std::string host = Take(parts, "host");
  const std::string port = Take(parts, "port");
  return fmt::format("mysql://{}{}{}{}",
                     Contains(host, ':') ? "[" + host + "]" : PercentEncode(host),
                     port.empty() ? "" : ":" + port, database, QueryOf(parts));
}

Endpoint FromParts(const Node& node, Engine engine, NodeReader& in) {
  StringMap parts = in.Map(node["options"]);
  // SyncDB's switches for writing in bulk, which is the only way here.
  for (const char* name : {"use_copy", "fast_executemany"}) parts.erase(name);
  for (const char* name : {"host", "database", "user", "password"}) {
    if (const auto text = in.Text(node[name])) parts[name] = *text;
  }
  for (const char* name : {"port", "connect_timeout"}) {
    if (const auto count = in.Count(node[name], 1, UINT16_MAX))
      parts[name] = std::to_string(*count);
  }
  if (parts.contains("password")) RegisterSecret(parts["password"]);
  const char* needed = engine == Engine::kSqlite ? "database" : "host";
  if (!parts.contains(needed))
    in.Reject(node, fmt::format("'{}' needs '{}' or 'connection_string'", node.key, needed));
  if (engine == Engine::kSqlite) return {"sqlite:///" + parts["database"], engine};
  return {LocatorOf(engine, std::move(parts)), engine};
}

Endpoint FromText(const Node& node, const std::optional<std::string>& engine_name, NodeReader& in) {
  const std::string text = in.Text(node).value_or("");
  const std::optional<Engine> engine = engine_name ? EngineNamed(*engine_name) : std::nullopt;
  if (engine_name && !engine) return {text};
  if (engine == Engine::kSqlite && text.find("://") == std::string::npos)
    return {"sqlite:///" + text, engine};
  const Result<Endpoint> endpoint = Located(text);
  in.Check(node, endpoint.status());
  if (endpoint.ok() && engine && endpoint->engine != engine) {
    in.Reject(node,
              fmt::format("'{}' is not one for the engine {}", node.key, engine_name.value_or("")));
  }
  return endpoint.ValueOr(Endpoint());
}

}  // namespace

Endpoint ReadEndpoint(const Node& node, NodeReader& in) {
  if (node.is_text()) return FromText(node, std::nullopt, in);
  in.Keys(node, kKeys, "a source or target");
  const auto engine_name = in.Choice(node["engine"], kEngineNames);
  const std::optional<Engine> engine = engine_name ? EngineNamed(*engine_name) : std::nullopt;
  std::vector<const Node*> locators;
  for (const char* name : {"connection_string", "url", "path"}) {
    if (!node[name].is_null()) locators.push_back(&node[name]);
  }
  Endpoint endpoint;
  if (locators.size() == 1) {
    endpoint = FromText(*locators[0], engine_name, in);
  } else if (locators.empty() && engine) {
    endpoint = FromParts(node, *engine, in);
  } else {
    in.Reject(node, fmt::format("'{}' needs one of 'url', 'path' and 'connection_string', or else "
                                "'engine' with 'host' and 'database'",
                                node.key));
  }
  endpoint.default_schema = in.Text(node["default_schema"]).value_or("");
  const Json options = {{"storage_options", in.Map(node["storage_options"])}};
  Arguments arguments(options);
  endpoint.storage_options = storage::TakeOptions(arguments);
  in.Check(node["storage_options"], arguments.Finish());
  return endpoint;
}

}  // namespace lakefeed::sync
