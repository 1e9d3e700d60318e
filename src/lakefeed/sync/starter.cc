#include "lakefeed/sync/starter.h"

#include <algorithm>

#include "lakefeed/core/secrets.h"
#include "lakefeed/db/source.h"
#include "lakefeed/db/tables.h"
#include "lakefeed/sync/parse/parse.h"
#include "lakefeed/sync/plan/names.h"
#include "lakefeed/sync/plan/tasks.h"

namespace lakefeed::sync {
namespace {

constexpr std::string_view kLayout =
    R"(# Try it with `lakefeed sync FILE --dry-run`. ${{NAME}} stands for an environment variable.

source: {source}
# A folder or an object store's URL, for Delta tables at TARGET/SCHEMA/TABLE; or a database.
target: {target}

settings:
  connections: 8
  memory: 256MB

# Keys for every table, which an entry can override.
defaults:
  mode: {mode}
  # timeout: 1h
  # expect: {{max_deletes: 20%}}

# An entry can have keys such as these:
#   filter: {{where: "region = ?", params: [north]}}
#   exclude_columns: [password_hash]
#   mask: {{email: hash}}
#   expect: {{not_null: [id], min_rows: 1}}
# An entry such as 'SCHEMA.*': takes all other tables, and those that are created later.
tables:
{tables})";

std::string Scalar(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '/';
  };
  const bool bare = std::ranges::all_of(text, is_plain) && Lower(text) != "null";
  return bare ? text : DumpJson(text);
}

std::string Locator(const std::string& text, std::string_view variable, Context& context) {
  if (MaskSecrets(text) == text) return Scalar(ReplaceAll(text, "${", "$${"));
  context.Notice(
      fmt::format("to keep the password out of the file, the job reads {}; set it", variable));
  return fmt::format("${{{}}}", variable);
}

std::string Remark(const db::Relation& relation) {
  const int64_t rows = relation.estimated_rows;
  const std::string key = relation.key.empty() ? "no key; give it a primary_key if it has one"
                                               : "key " + Join(relation.key);
  return rows > 0 ? fmt::format("about {}; {}", Counted(rows, "row"), key) : key;
}

/// What patterns pass over, or what cannot be read, is commented out.
Result<std::string> EntryFor(const Endpoint& source, const db::ListedTable& table,
                             const std::shared_ptr<db::Pool>& pool, Context& context) {
  const std::string name = Scalar(DisplayName(table.name));
  if (table.is_view) return fmt::format("  # {}:  # a view; give it a primary_key\n", name);
  const auto opened = db::OpenSource(source.locator, {.table = table.selector, .pool = pool},
                                     context.cancellation());
  ARROW_RETURN_NOT_OK(context.cancellation().Check());
  if (!opened.ok() || !table.is_readable) {
    return fmt::format(
        "  # {}:  # {}\n", name,
        opened.ok() ? "this user may not read it" : Printable(UserMessage(opened.status())));
  }
  return fmt::format("  {}:  # {}\n", name, Printable(Remark((*opened)->relation())));
}

}  // namespace

Result<std::string> StarterJob(const std::string& source, const std::string& target,
                               const Names& schemas, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const Endpoint from, ParseEndpoint(source));
  ARROW_ASSIGN_OR_RAISE(const Endpoint to, ParseEndpoint(target));
  if (!from.engine) ARROW_RETURN_NOT_OK(db::EngineOf(source));
  const auto pool = std::make_shared<db::Pool>();
  ARROW_ASSIGN_OR_RAISE(const db::TableList list,
                        db::ListTables(from.locator, pool, context.cancellation()));
  for (const std::string& schema : schemas) {
    if (Contains(list.schemas, schema)) continue;
    return Fail(ErrorKind::kUsage, "the source has no schema '{}'; it has {}", schema,
                Join(list.schemas));
  }
  // A MySQL server's other databases are its other schemas.
  const bool only_own =
      schemas.empty() && from.engine == db::Engine::kMysql && !list.default_schema.empty();
  const Names wanted = only_own ? Names{list.default_schema} : schemas;
  std::string tables;
  bool any = false;
  for (const db::ListedTable& table : list.tables) {
    if (IsOurOwn(table.name) || !(wanted.empty() || Contains(wanted, table.name.schema))) continue;
    ARROW_ASSIGN_OR_RAISE(const std::string entry, EntryFor(from, table, pool, context));
    any |= !entry.starts_with("  #");
    tables += entry;
  }
  if (!any) tables += "  '*':  # no table can be read yet\n";
  return fmt::format(
      kLayout, fmt::arg("source", Locator(source, "SOURCE_URL", context)),
      fmt::arg("target", Locator(target, "TARGET_URL", context)),
      fmt::arg("mode", to.engine ? "upsert  # or full_refresh, soft_delete, ..."
                                 : "history  # every change; mirror keeps only current rows"),
      fmt::arg("tables", tables));
}

}  // namespace lakefeed::sync
