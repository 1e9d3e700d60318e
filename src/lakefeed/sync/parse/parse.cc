#include "lakefeed/sync/parse/parse.h"

#include <algorithm>
#include <utility>

#include "lakefeed/history/slots.h"
#include "lakefeed/storage/location.h"
#include "lakefeed/sync/parse/document.h"
#include "lakefeed/sync/parse/endpoint.h"
#include "lakefeed/sync/parse/table_spec.h"
#include "lakefeed/sync/plan/names.h"

namespace lakefeed::sync {
namespace {

constexpr auto kJobKeys =
    std::to_array<std::string_view>({"source", "target", "settings", "defaults", "tables"});
constexpr auto kSettings = std::to_array<std::string_view>(
    {"connections", "max_workers", "memory", "retry_count", "retry_delay_seconds", "snapshot_age",
     "slot", "max_retained_wal", "dry_run", "verbose", "progress_mode", "batch_size",
     "drop_extra_columns", "use_transaction", "runs"});
constexpr auto kVerbosities = std::to_array<std::string_view>({"standard", "detailed", "none"});
constexpr auto kProgressModes = std::to_array<std::string_view>({"multi_line", "one_line", "none"});
constexpr int kMostConnections = 256;

void ReadEnds(const Node& root, Job& job, NodeReader& in, Context& context) {
  job.source = ReadEndpoint(root["source"], in);
  job.target = ReadEndpoint(root["target"], in);
  if (job.target.engine == db::Engine::kOdbc) {
    in.Reject(
        root["target"],
        "odbc:// can only be read; a target is Delta, PostgreSQL, SQL Server, MySQL or SQLite");
  }
  if (!job.source.engine && !storage::IsRemote(job.source.locator)) {
    std::error_code ignored;
    if (!std::filesystem::is_directory(storage::LocalPath(job.source.locator).ValueOr(""),
                                       ignored)) {
      in.Reject(root["source"],
                "the source is not a database's URL or connection string, an environment variable "
                "that holds one, an SQLite file, or a folder of Delta tables");
    }
  }
  if (!root["source"]["query_timeout"].is_null() || !root["target"]["query_timeout"].is_null()) {
    context.Notice(
        "query_timeout is not applied; 'timeout' in 'defaults' limits each table's time");
  }
}

std::string RunsLocation(const Node& runs, const Endpoint& target, NodeReader& in) {
  const std::string given = in.Text(runs).value_or("");
  const std::optional<bool> flag = AsFlag(runs);
  if (flag == false) return "";
  if (!given.empty() && !flag.has_value()) return given;
  if (target.engine && !given.empty())
    in.Refuse(runs, "a folder or URL, since the target is a database");
  return target.engine ? "" : RunsOf(target.locator);
}

void ReadSettings(const Node& settings, ParsedJob& parsed, NodeReader& in) {
  Job& job = parsed.job;
  in.Keys(settings, kSettings, "'settings'");
  job.connections = in.Count(settings["connections"], 1, kMostConnections);
  job.max_workers = in.Count(settings["max_workers"], 1);
  job.memory_bytes = in.Size(settings["memory"]);
  if (job.memory_bytes) in.Check(settings["memory"], Budget::Make(job.memory_bytes, 1).status());
  job.retry_count =
      static_cast<int>(in.Count(settings["retry_count"], 0).value_or(job.retry_count));
  job.retry_delay_ms = in.DurationMs(settings["retry_delay_seconds"]).value_or(job.retry_delay_ms);
  job.snapshot_age_ms = in.DurationMs(settings["snapshot_age"]).value_or(job.snapshot_age_ms);
  job.slot = in.Text(settings["slot"]).value_or("");
  in.Check(settings["slot"], history::CheckSlotName(job.slot));
  job.max_retained_wal_bytes = in.Size(settings["max_retained_wal"]);
  job.runs = RunsLocation(settings["runs"], job.target, in);
  job.dry_run = in.Flag(settings["dry_run"]).value_or(false);
  parsed.progress_mode =
      in.Choice(settings["progress_mode"], kProgressModes).value_or(parsed.progress_mode);
  if (!settings.Has("verbose")) return;
  const std::string verbose = Lower(settings["verbose"].text);
  if (verbose == "true" || verbose == "false") {
    parsed.verbose = verbose == "true" ? "standard" : "none";
  } else {
    parsed.verbose = in.Choice(settings["verbose"], kVerbosities).value_or("none");
  }
}

Node ReadDefaults(const Node& root, NodeReader& in) {
  Node defaults = CheckedEntry(root["defaults"], "'defaults'", in);
  for (const char* key : {"name", "source", "query"}) {
    if (defaults.Has(key))
      in.Reject(defaults[key], fmt::format("'{}' belongs under 'tables'", key));
  }
  for (const char* key : {"batch_size", "drop_extra_columns", "use_transaction"}) {
    if (root["settings"].Has(key) && !defaults.Has(key))
      defaults.items.push_back(root["settings"][key]);
  }
  return defaults;
}

void ReadTables(const Node& root, Job& job, NodeReader& in) {
  const Node defaults = ReadDefaults(root, in);
  const Node& tables = root["tables"];
  if (tables.items.empty())
    in.Refuse(tables, "a mapping or a list of tables, such as ['public.*']");
  for (const Node& item : tables.items) {
    if (!in.status().ok()) return;
    const bool only_a_name = tables.is_list() && item.is_text();
    const Node entry = CheckedEntry(only_a_name ? Node{.line = item.line} : item, "a table", in);
    const std::string name = in.Text(only_a_name ? item : entry["name"]).value_or(item.key);
    job.tables.push_back(ReadTableSpec(name, entry, defaults, job, in));
  }
  const auto is_pattern = [](const TableSpec& spec) { return SplitName(spec.source).is_pattern; };
  if (!in.List(defaults["exclude"]).empty() && std::ranges::none_of(job.tables, is_pattern)) {
    in.Reject(defaults["exclude"],
              "'exclude' leaves tables out of a pattern; for columns, write 'exclude_columns'");
  }
}

Result<ParsedJob> Read(Node root, Context& context) {
  // Other keys at the top are a place for what aliases refer to.
  std::erase_if(root.items, [](const Node& item) {
    return !Contains(kJobKeys, item.key) && (item.is_anchor || item.key.starts_with("x-"));
  });
  NodeReader in;
  in.Keys(root, kJobKeys, "a job");
  for (const char* key : {"source", "target", "tables"}) {
    if (root[key].is_null()) {
      in.Reject(root[key],
                fmt::format("the job has no '{}'; `lakefeed init` writes an example", key));
    }
  }
  ARROW_RETURN_NOT_OK(in.status());
  ParsedJob parsed;
  ReadEnds(root, parsed.job, in, context);
  ReadSettings(root["settings"], parsed, in);
  ReadTables(root, parsed.job, in);
  ARROW_RETURN_NOT_OK(in.status());
  return parsed;
}

}  // namespace

Result<ParsedJob> ParseJob(const Json& job, Context& context) {
  ARROW_ASSIGN_OR_RAISE(Node root, DocumentOf(job));
  return Read(std::move(root), context);
}

Result<ParsedJob> ReadJobFile(const std::string& path, Context& context) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored) || std::filesystem::is_directory(path, ignored))
    return Fail(ErrorKind::kUsage, "there is no job file '{}'; `lakefeed init` writes one", path);
  Result<Node> root = ReadDocument(path, context);
  Result<ParsedJob> parsed = root.ok() ? Read(std::move(*root), context) : root.status();
  ARROW_RETURN_NOT_OK(About(path, parsed.status()));
  parsed->job.name = std::filesystem::path(path).stem();
  parsed->folder = std::filesystem::absolute(path, ignored).parent_path();
  return parsed;
}

Result<Endpoint> ParseEndpoint(const Json& endpoint) {
  ARROW_ASSIGN_OR_RAISE(const Node root, DocumentOf({{"database", endpoint}}));
  if (endpoint.is_null()) return Fail(ErrorKind::kUsage, "the database is missing");
  NodeReader in;
  Endpoint parsed = ReadEndpoint(root["database"], in);
  ARROW_RETURN_NOT_OK(in.status());
  return parsed;
}

}  // namespace lakefeed::sync
