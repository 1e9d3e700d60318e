// The commands that read a database.

#include <utility>

#include "lakefeed/cli/command.h"
#include "lakefeed/cli/reports.h"
#include "lakefeed/history/describe.h"

namespace lakefeed::cli {
namespace {

Flags SourceFlags() {
  return {
      Positional("SOURCE", "A URL, a connection string, or an environment variable that holds one"),
      Positional("TABLE", "A table or view; left out with --query"),
      Value("--query", "SQL", "Read this query in place of TABLE")};
}

Flags TargetFlags() {
  return {
      TargetArgument(),
      Switch("--accept-changes", "Let the source, key or recorded options differ from the table's"),
      Value("--max-deletes", "N|P%", "Stop if more rows than this would be deleted"),
      Value("--workers", "N", "Connections and threads (default: the cores, up to 4)"),
      Value("--max-rows-per-second", "N", "Read no faster than this, to spare the server"),
      MemoryFlag()};
}

Flags ShapeFlags() {
  return {Value("--key", "A,B", "The columns that identify a row (default: the primary key)"),
          Value("--delta-column", "COL", "A column that changes with every update"),
          Value("--where", "SQL", "Load only the rows that match"),
          Value("--columns", "A,B", "Load only these columns"),
          Value("--exclude", "A,B", "Leave these columns out"),
          Repeated("--rename", "rename", "COL=NAME", "Store a column under another name"),
          Repeated("--type", "types", "COL=TYPE", "Store a column as another type"),
          Switch("--trim,!--no-trim", "Remove spaces from both ends of text"),
          Value("--naive-timestamps", "ntz|utc", "How to store timestamps that have no zone"),
          Value("--on-misfit", "refuse|null", "What to do with a value that its type cannot hold")};
}

Result<history::LoadOptions> OptionsWithTarget(Invocation& call) {
  if (call.arguments.contains("query") && call.arguments.contains("table") &&
      !call.arguments.contains("target")) {
    call.arguments["target"] = call.Take("table");
  }
  ARROW_RETURN_NOT_OK(call.Require({"source"}));
  if (!call.arguments.contains("query")) ARROW_RETURN_NOT_OK(call.Require({"table"}));
  ARROW_RETURN_NOT_OK(call.Require({"target"}));
  return history::ParseLoadOptions(call.arguments);
}

Result<int> RunLoad(Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const history::LoadOptions options, OptionsWithTarget(call));
  ARROW_ASSIGN_OR_RAISE(const history::LoadResult result, WithProgress(call.context, [&] {
                          return history::Load(options, call.context);
                        }));
  Print(call.json ? DumpJson(ToJson(result)) + "\n" : Summary(result));
  return 0;
}

Result<int> RunVerify(Invocation& call) {
  const bool repair = call.Take("repair") == true;
  ARROW_ASSIGN_OR_RAISE(const history::LoadOptions options, OptionsWithTarget(call));
  ARROW_ASSIGN_OR_RAISE(const history::VerifyResult result, WithProgress(call.context, [&] {
                          return history::Verify(options, repair, call.context);
                        }));
  Print(call.json ? DumpJson(ToJson(result)) + "\n" : Summary(result));
  return result.matches() || result.repaired ? 0 : ExitCode(ErrorKind::kCheckFailed);
}

std::string DoctorText(const Json& report) {
  std::vector<Names> facts;
  for (const auto& [name, value] : report.items()) {
    if (value.is_string()) facts.push_back({name, value.get<std::string>()});
  }
  const Json& table = Member(report, "table");
  if (table.is_null()) return Aligned(facts);
  const auto text = [](const Json& object, const char* name) {
    return StringMember(object, name).value_or("");
  };
  const int64_t rows = IntMember(table, "estimated_rows").value_or(0);
  const Names key = StringsOf(Member(table, "key"));
  facts.push_back({text(table, "kind"),
                   text(table, "name") + (rows > 0 ? ", about " + Counted(rows, "row") : "")});
  facts.push_back({"key", key.empty() ? "none" : Join(key)});
  facts.push_back({"detect", text(table, "detect") + ": " + text(table, "reason")});
  std::vector<Names> columns = {{"column", "source type", "stored as", "Delta type"}};
  for (const Json& column : Member(table, "columns")) {
    columns.push_back({text(column, "name"), text(column, "source_type"), text(column, "stored_as"),
                       text(column, "type")});
  }
  return Aligned(facts) + "\n" + Aligned(columns);
}

Result<int> RunDoctor(Invocation& call) {
  ARROW_RETURN_NOT_OK(call.Require({"source"}));
  ARROW_ASSIGN_OR_RAISE(const history::LoadOptions options,
                        history::ParseLoadOptions(call.arguments));
  ARROW_ASSIGN_OR_RAISE(const Json report, history::DescribeSource(options, call.context));
  Print(call.json ? DumpJson(report) + "\n" : DoctorText(report));
  return 0;
}

}  // namespace

Command LoadCommand() {
  const Flags own = {
      Value("--mode", "MODE",
            "history (default), force_full, append_inserts, simple_delta, simple_delta_check, "
            "overwrite or mirror"),
      Value("--detect", "HOW", "auto (default), version or compare"),
      Value("--range-digests", "WHEN",
            "Skip unchanged key ranges: auto (default, on a slow link), always or never"),
      Value("--target-file-size", "SIZE", "The size of data files (default: 128MB)"),
      Value("--schema-drift", "follow|fail", "What to do when the source's columns change"),
      Switch("--dry-run", "Find the changes, and write nothing")};
  return {
      "load",
      "Append what changed in a table to its history",
      SourceFlags() + own + ShapeFlags() + TargetFlags(),
      {"lakefeed load postgresql://me@db/shop public.orders lake/orders",
       "lakefeed load SHOP_URL customers lake/customers --exclude password_hash --max-deletes 5%",
       "lakefeed load sqlite:///shop.db --query \"SELECT * FROM orders WHERE paid\" lake/paid "
       "--key id"},
      RunLoad};
}

Command VerifyCommand() {
  const Flags own = {Switch("--repair", "Append the differences to the history")};
  return {"verify",
          "Compare every current value with the source",
          SourceFlags() + own + ShapeFlags() + TargetFlags(),
          {"lakefeed verify postgresql://me@db/shop public.orders lake/orders",
           "lakefeed verify SHOP_URL public.orders lake/orders --repair"},
          RunVerify};
}

Command DoctorCommand() {
  return {"doctor",
          "Check a connection and its rights, and show how a table would be loaded",
          SourceFlags() + ShapeFlags(),
          {"lakefeed doctor postgresql://me@db/shop", "lakefeed doctor SHOP_URL public.orders"},
          RunDoctor};
}

}  // namespace lakefeed::cli
