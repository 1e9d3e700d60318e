#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "lakefeed/delta/log/schema.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/load/current_table.h"
#include "lakefeed/history/views/current.h"
#include "lakefeed/history/views/view_sql.h"
#include "lakefeed/sync/plan/names.h"
#include "lakefeed/sync/root/commands.h"
#include "lakefeed/sync/root/root.h"

namespace lakefeed::sync {
namespace {

using history::Dialect;

enum class Format : uint8_t { kSpark, kDuckDb, kDbt };
constexpr std::array<std::string_view, 3> kFormatNames = {"spark", "duckdb", "dbt"};
constexpr std::array<std::string_view, 3> kDefaultSchemas = {"default", "main", "lake"};

struct Declared {
  std::string name;
  delta::Table table;
  std::optional<history::HistoryTable> history;  ///< Only if it has more than current rows.
  std::string current_name;                      ///< Empty if no view of those is needed.
};

using Schemas = std::map<std::string, std::vector<Declared>>;

/// Lower case and underscores suit Unity Catalog, Hive's metastore and dbt alike.
std::string PlainName(const std::string& name) {
  constexpr size_t kMostBytes = 230;
  std::string plain;
  for (const char c : Lower(name)) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte & 0xC0U) != 0x80U)
      plain += (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') ? c : '_';
  }
  return plain.substr(0, kMostBytes);
}

/// Gives out names that differ in more than case. A name that needs no change is kept for its
/// owner.
class Namer {
 public:
  explicit Namer(Format format) : format_(format) {}

  void Reserve(const std::string& name) {
    if (Spelled(name) == name && taken_.insert(FoldCase(name)).second) given_[name] = name;
  }

  const std::string& Of(const std::string& name) {
    if (!given_.contains(name)) given_[name] = Fresh(name);
    return given_[name];
  }

  std::string Fresh(const std::string& wanted) {
    std::string name = Spelled(wanted);
    for (int number = 2; !taken_.insert(FoldCase(name)).second; ++number)
      name = fmt::format("{}_{}", Spelled(wanted), number);
    return name;
  }

 private:
  std::string Spelled(const std::string& name) const {
    return format_ == Format::kDuckDb ? name : PlainName(name);
  }

  Format format_;
  std::set<std::string> taken_;
  std::map<std::string, std::string> given_;
};

Result<Declared> Declare(const Root& root, const db::ListedTable& listed, Context& context) {
  ARROW_ASSIGN_OR_RAISE(delta::Table table, root.Open(listed));
  Declared declared{listed.name.name, table};
  auto history = history::HistoryTable::From(std::move(table));
  if (history::HasSettings(declared.table.snapshot().metadata.configuration))
    ARROW_RETURN_NOT_OK(history.status());
  if (!history.ok() || history->settings.mirror) return declared;
  if (const Status known = CheckKeyIsKnown({Budget(), context}, *history); !known.ok()) {
    context.Notice("a table gets no view of its current rows: " + known.message());
    return declared;
  }
  declared.history = std::move(*history);
  return declared;
}

void NameTables(std::vector<Declared>& tables, Format format) {
  Namer namer(format);
  for (const Declared& table : tables) namer.Reserve(table.name);
  for (Declared& table : tables) table.name = namer.Of(table.name);
  for (Declared& table : tables) {
    const std::string wanted = table.name + "_current";
    const auto is_its_current_table = [&](const Declared& other) {
      return other.name == wanted && history::HistoryOfCurrentTable(other.table) ==
                                         table.table.storage()->AbsoluteLocation();
    };
    if (table.history && std::ranges::none_of(tables, is_its_current_table))
      table.current_name = namer.Fresh(wanted);
  }
}

Result<Schemas> Gather(const Root& root, Format format, const std::string& default_schema,
                       Context& context) {
  const auto schema_of = [&](const db::ListedTable& table) {
    return table.name.schema.empty() ? default_schema : table.name.schema;
  };
  Namer namer(format);
  for (const db::ListedTable& table : root.tables()) namer.Reserve(schema_of(table));
  Schemas schemas;
  for (const db::ListedTable& table : root.tables()) {
    ARROW_ASSIGN_OR_RAISE(Declared declared, Declare(root, table, context));
    schemas[namer.Of(schema_of(table))].push_back(std::move(declared));
  }
  for (auto& [name, tables] : schemas) NameTables(tables, format);
  return schemas;
}

Names Statements(const Schemas& schemas, const std::string& catalog, Dialect dialect) {
  Names statements;
  for (const auto& [name, tables] : schemas) {
    const std::string schema =
        (catalog.empty() ? "" : Identifier(catalog, dialect) + ".") + Identifier(name, dialect);
    statements.push_back("CREATE SCHEMA IF NOT EXISTS " + schema);
    for (const Declared& table : tables) {
      const std::string full = fmt::format("{}.{}", schema, Identifier(table.name, dialect));
      const std::string scan = ScanSql(table.table, dialect);
      const std::string location = ReplaceAll(
          ReplaceAll(table.table.storage()->AbsoluteLocation(), "\\", "\\\\"), "'", "\\'");
      statements.push_back(
          dialect == Dialect::kSpark
              ? fmt::format("CREATE TABLE IF NOT EXISTS {} USING DELTA LOCATION '{}'", full,
                            location)
              : fmt::format("CREATE OR REPLACE VIEW {} AS\nSELECT * FROM {}", full, scan));
      if (!table.history || table.current_name.empty()) continue;
      statements.push_back(fmt::format(
          "CREATE OR REPLACE VIEW {}.{} AS\n{}", schema, Identifier(table.current_name, dialect),
          CurrentRowsSql(*table.history, dialect == Dialect::kSpark ? full : scan, dialect)));
    }
  }
  return statements;
}

class SourcesFile {
 public:
  std::string Of(const Schemas& schemas, const std::string& catalog) {
    out_ << YAML::BeginMap << "version" << 2 << "sources" << YAML::BeginSeq;
    for (const auto& [name, tables] : schemas) {
      out_ << YAML::BeginMap;
      Put("name", name);
      if (!catalog.empty()) Put("database", catalog);
      out_ << "tables" << YAML::BeginSeq;
      for (const Declared& table : tables) {
        PutTable(table, /*current=*/false);
        if (!table.current_name.empty()) PutTable(table, /*current=*/true);
      }
      out_ << YAML::EndSeq << YAML::EndMap;
    }
    out_ << YAML::EndSeq << YAML::EndMap;
    return std::string(out_.c_str()) + "\n";
  }

 private:
  // dbt renders each text as a template.
  void Put(const char* key, const std::string& text) {
    out_ << key << YAML::DoubleQuoted << ReplaceAll(text, "{", "{{ '{' }}");
  }

  void PutTable(const Declared& table, bool current) {
    out_ << YAML::BeginMap;
    Put("name", current ? table.current_name : table.name);
    out_ << "config" << YAML::BeginMap;
    if (table.history && !current) Put("loaded_at_field", history::kTimestampColumn);
    out_ << "meta" << YAML::BeginMap;
    Put("delta_table_path", table.table.storage()->AbsoluteLocation());
    if (current) Put("rows", "current");
    out_ << YAML::EndMap << YAML::EndMap << "columns" << YAML::BeginSeq;
    for (const auto& field :
         (current && table.history ? table.history->data_schema : table.table.schema())->fields()) {
      out_ << YAML::Flow << YAML::BeginMap;
      Put("name", field->name());
      Put("data_type", delta::TypeName(*field->type()));
      out_ << YAML::EndMap;
    }
    out_ << YAML::EndSeq << YAML::EndMap;
  }

  YAML::Emitter out_;
};

}  // namespace

Result<Json> WriteCatalog(const Json& arguments, Context& context) {
  Arguments in(arguments);
  Root root(in);
  const size_t choice = in.Choice("format", kFormatNames).value_or(0);
  const auto format = static_cast<Format>(choice);
  const std::string catalog = in.Text("catalog").value_or("");
  const std::string schema = in.Text("schema").value_or(std::string(kDefaultSchemas[choice]));
  if (schema.empty()) in.Reject("--schema cannot be empty");
  ARROW_RETURN_NOT_OK(in.Finish());
  ARROW_RETURN_NOT_OK(root.List(context.cancellation()));
  ARROW_RETURN_NOT_OK(root.CheckNotEmpty());
  ARROW_ASSIGN_OR_RAISE(const Schemas schemas, Gather(root, format, schema, context));
  if (format == Format::kDbt)
    return Json{{"text", SourcesFile().Of(schemas, catalog)}, {"notices", context.notices()}};
  const Names statements =
      Statements(schemas, catalog, format == Format::kSpark ? Dialect::kSpark : Dialect::kDuckDb);
  return Json{{"text", Join(statements, ";\n\n") + ";\n"},
              {"statements", statements},
              {"notices", context.notices()}};
}

}  // namespace lakefeed::sync
