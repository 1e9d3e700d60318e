// The commands that read a Delta table.

#include "lakefeed/cli/command.h"
#include "lakefeed/cli/row_output.h"
#include "lakefeed/core/arguments.h"
#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/perform.h"
#include "lakefeed/history/describe.h"
#include "lakefeed/history/read.h"
#include "lakefeed/history/takeover/target.h"
#include "lakefeed/history/views/current.h"
#include "lakefeed/history/views/view_sql.h"

namespace lakefeed::cli {
namespace {

Result<delta::Table> OpenTarget(Invocation& call) {
  ARROW_RETURN_NOT_OK(call.Require({"target"}));
  return history::OpenTarget({{"target", call.Take("target")},
                              {"storage_options", call.Take("storage_options")},
                              {"version", call.Take("version")},
                              {"timestamp", call.Take("timestamp")}});
}

Result<int> RunRead(Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const RowOutput output, RowOutput::From(call));
  ARROW_ASSIGN_OR_RAISE(const delta::Table table, OpenTarget(call));
  ARROW_ASSIGN_OR_RAISE(const history::ReadOptions options,
                        history::ParseReadOptions(call.arguments));
  ARROW_ASSIGN_OR_RAISE(const history::RowSource rows, WithProgress(call.context, [&] {
                          return history::Read(table, options, call.context);
                        }));
  ARROW_RETURN_NOT_OK(output.Write(*rows.open(), table.location(), options.limit, call));
  return 0;
}

std::string InfoText(const Json& info) {
  const auto number = [&](const char* name) { return IntMember(info, name).value_or(0); };
  std::vector<Names> facts;
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) facts.push_back({name, value});
  };
  const Names features = StringsOf(Member(info, "writer_features"));
  add("table", StringMember(info, "location").value_or(""));
  add("version", std::to_string(number("version")));
  add("source", StringMember(info, "source").value_or(""));
  add("key", Join(StringsOf(Member(info, "key"))));
  if (!Member(info, "options").empty()) add("options", DumpJson(Member(info, "options")));
  if (IntMember(info, "current_rows")) add("current", Counted(number("current_rows"), "row"));
  add("last change", StringMember(info, "last_change").value_or(""));
  add("pruned before", StringMember(info, "pruned_before").value_or(""));
  add("current table", Join(StringsOf(Member(info, "current_tables"))));
  add("stored", fmt::format("{} in {}, {}", Counted(number("rows"), "row"),
                            Counted(number("files"), "file"), FormatSize(number("bytes"))));
  add("partitioned by", Join(StringsOf(Member(info, "partition_columns"))));
  add("clustered by", Join(StringsOf(Member(info, "clustering_columns"))));
  add("protocol",
      fmt::format("reader {}, writer {}{}{}", number("reader_version"), number("writer_version"),
                  features.empty() ? "" : ": ", Join(features)));
  for (const auto& [name, value] : StringMapOf(Member(info, "properties"))) {
    if (!name.starts_with("lakefeed.")) add("property", fmt::format("{}={}", name, value));
  }
  const Names dropped = StringsOf(Member(info, "dropped_columns"));
  std::vector<Names> columns = {{"column", "type"}};
  for (const Json& column : Member(info, "columns")) {
    const std::string name = StringMember(column, "name").value_or("");
    columns.push_back({name, StringMember(column, "type").value_or(""),
                       Contains(dropped, name) ? "no longer loaded" : ""});
  }
  return Aligned(facts) + "\n" + Aligned(columns);
}

Result<int> RunInfo(Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const delta::Table table, OpenTarget(call));
  if (call.Take("view_sql") != true) {
    ARROW_ASSIGN_OR_RAISE(const Json info, history::DescribeTable(table));
    Print(call.json ? DumpJson(info) + "\n" : InfoText(info));
    return 0;
  }
  ARROW_ASSIGN_OR_RAISE(const auto loaded, history::HistoryTable::From(table));
  ARROW_RETURN_NOT_OK(history::CheckKeyIsKnown({Budget(), call.context}, loaded));
  const std::string spark = history::CurrentViewSql(loaded, history::Dialect::kSpark);
  const std::string duckdb = history::CurrentViewSql(loaded, history::Dialect::kDuckDb);
  Print(call.json
            ? DumpJson({{"spark", spark}, {"duckdb", duckdb}}) + "\n"
            : ForStandardOutput(fmt::format("-- Spark SQL\n{}\n\n-- DuckDB\n{}\n", spark, duckdb)));
  return 0;
}

Names HistoryLine(const Json& entry) {
  const Json& parameters = Member(entry, "operationParameters");
  const auto metric = [&](const char* name) {
    const auto text = StringMember(Member(entry, "operationMetrics"), name);
    return text ? WithCommas(ParseNumber<int64_t>(*text).value_or(0)) : "";
  };
  const auto kind = StringMember(parameters, "loadKind");
  // A load shows its rows' timestamp, which is the one to give to --as-of.
  std::string time = StringMember(parameters, "loadTimestamp").value_or("");
  const int64_t commit_ms = IntMember(entry, "timestamp").value_or(0);
  if (time.empty() && commit_ms > 0 && commit_ms < kMaxMicros / 1000)
    time = FormatInstant(commit_ms * 1000);
  return {DumpJson(Member(entry, "version")),
          time,
          kind ? *kind + " load" : Lower(StringMember(entry, "operation").value_or("")),
          metric("numInsertedRows"),
          metric("numUpdatedRows"),
          metric("numDeletedRows")};
}

Result<int> RunHistory(Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const delta::Table table, OpenTarget(call));
  Arguments arguments(call.arguments);
  const auto limit = arguments.Number<uint32_t>("limit");
  ARROW_RETURN_NOT_OK(arguments.Finish());
  ARROW_ASSIGN_OR_RAISE(const std::vector<Json> entries, table.History(limit));
  std::vector<Names> lines = {{"version", "time", "operation", "inserted", "updated", "deleted"}};
  for (const Json& entry : entries) lines.push_back(HistoryLine(entry));
  Print(call.json ? DumpJson(entries) + "\n"
                  : Aligned(lines, {true, false, false, true, true, true}));
  return 0;
}

}  // namespace

Command ReadCommand() {
  return {
      "read",
      "Print or export a table's history, or its rows now or at some time",
      Flags{TargetArgument(), Switch("--current", "The rows that are live now"),
            Value("--as-of", "TIME", "The rows that were live then; UTC unless it has a zone"),
            Switch("--validity", "Add __valid_from and __valid_to, and leave out delete markers"),
            Value("--where", "SQL", "Only the rows that match"),
            Value("--columns", "A,B", "Only these columns"),
            Value("--limit", "N", "At most this many rows")} +
          RowOutput::OwnFlags() + Flags{MemoryFlag()} + VersionFlags(),
      {"lakefeed read lake/orders --current",
       "lakefeed read lake/orders --as-of '2025-03-31 18:00' -o march.parquet",
       "lakefeed read lake/orders --validity --columns order_id,status"},
      RunRead};
}

Command InfoCommand() {
  return {"info",
          "Show a table's source, size and columns",
          Flags{TargetArgument(),
                Switch("--view-sql", "Print the current-rows view for Spark SQL and DuckDB")} +
              VersionFlags(),
          {"lakefeed info lake/orders", "lakefeed info lake/orders --view-sql"},
          RunInfo};
}

Command HistoryCommand() {
  return {"history",
          "List a table's commits, newest first",
          {TargetArgument(), Value("--limit", "N", "At most this many")},
          {"lakefeed history lake/orders --limit 10"},
          RunHistory};
}

}  // namespace lakefeed::cli
