// The commands that read a database.

#include <cstdio>
#include <utility>

#include "lakefeed/cli/command.h"
#include "lakefeed/cli/reports.h"
#include "lakefeed/history/describe.h"
#include "lakefeed/history/follow.h"
#include "lakefeed/history/slots.h"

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
          Repeated("--mask", "mask", "COL=null|hash",
                   "Store NULL, or a hash keyed by LAKEFEED_MASK_KEY"),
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

Result<int> RunFollow(Invocation& call, const history::LoadOptions& options) {
  const history::FollowObserver observer{
      .loaded =
          [&](size_t, const history::LoadResult& result) {
            call.ShowNotices();
            Print(call.json ? DumpJson(ToJson(result)) + "\n" : Summary(result));
            return std::fflush(stdout) == 0;
          },
      .retrying =
          [](const Status& failure) {
            std::fputs(("note: will try again: " + UserMessage(failure) + "\n").c_str(), stderr);
          }};
  ARROW_RETURN_NOT_OK(history::Follow({&options, 1}, call.context, observer));
  return 0;
}

Result<int> RunLoad(Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const history::LoadOptions options, OptionsWithTarget(call));
  if (options.follow) return RunFollow(call, options);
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
  const auto text = [](const Json& object, const char* name) {
    return StringMember(object, name).value_or("");
  };
  for (const Json& slot : Member(report, "slots")) {
    facts.push_back(
        {"slot",
         fmt::format("{}: {}, {} behind, keeps {} of WAL", text(slot, "name"), text(slot, "state"),
                     FormatSize(IntMember(slot, "lag_bytes").value_or(0)),
                     FormatSize(IntMember(slot, "retained_bytes").value_or(0)))});
  }
  const Json& table = Member(report, "table");
  if (table.is_null()) return Aligned(facts);
  const int64_t rows = IntMember(table, "estimated_rows").value_or(0);
  const Names key = StringsOf(Member(table, "key"));
  facts.push_back({text(table, "kind"),
                   text(table, "name") + (rows > 0 ? ", about " + Counted(rows, "row") : "")});
  facts.push_back({"key", key.empty() ? "none" : Join(key)});
  facts.push_back({"detect", text(table, "detect") + ": " + text(table, "reason")});
  if (table.contains("log")) facts.push_back({"its log", text(table, "log")});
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

Result<int> RunDropSlot(Invocation& call) {
  ARROW_RETURN_NOT_OK(call.Require({"source"}));
  ARROW_ASSIGN_OR_RAISE(const Json result, history::DropSlot(call.arguments, call.context));
  const std::string slot = "the slot " + StringMember(result, "slot").value_or("");
  const auto table = StringMember(call.arguments, "table");
  const std::string subject =
      table ? Printable(*table) + " in " + slot : slot + " and its publication";
  const bool dropped = BoolMember(result, "dropped") == true;
  Print((call.json ? DumpJson(result) : subject + (dropped ? ": dropped" : ": not there")) + "\n");
  return 0;
}

}  // namespace

Command LoadCommand() {
  const Flags own = {
      Value("--mode", "MODE",
            "history (default), force_full, append_inserts, simple_delta, simple_delta_check, "
            "overwrite or mirror"),
      Value("--detect", "HOW", "auto (default), version, compare or log"),
      Switch("--follow", "Keep loading until stopped"),
      Value("--interval", "TIME", "With --follow, the time between commits (default: 10s)"),
      Value("--slot", "NAME", "The log's slot and publication (default: the target's own)"),
      Value("--commit-size", "SIZE", "Commit after this much of the log (default: 256MB)"),
      Value("--range-digests", "WHEN",
            "Skip unchanged key ranges: auto (default, on a slow link), always or never"),
      Value("--target-file-size", "SIZE", "The size of data files (default: 128MB)"),
      Value("--partition-by", "load_month|none", "How to lay out a new history's files"),
      Value("--current-table", "PATH", "Also keep a plain table of the current rows here"),
      Value("--schema-drift", "follow|fail", "What to do when the source's columns change"),
      Switch("--dry-run", "Find the changes, and write nothing")};
  return {
      "load",
      "Append what changed in a table to its history",
      SourceFlags() + own + ShapeFlags() + TargetFlags(),
      {"lakefeed load postgresql://me@db/shop public.orders lake/orders",
       "lakefeed load SHOP_URL customers lake/customers --exclude password_hash --max-deletes 5%",
       "lakefeed load SHOP_URL public.orders lake/orders --detect log --follow",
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

Command DropSlotCommand() {
  return {"drop-slot",
          "Remove the slot and publication that --detect log made",
          {SourceFlags().front(), TargetArgument(),
           Value("--slot", "NAME", "This slot, in place of TARGET's"),
           Value("--table", "TABLE", "Only take this table out of the slot")},
          {"lakefeed drop-slot postgresql://me@db/shop lake/orders",
           "lakefeed drop-slot SHOP_URL --slot shop --table public.orders"},
          RunDropSlot};
}

Command DoctorCommand() {
  return {"doctor",
          "Check a connection and its rights, and show how a table would be loaded",
          SourceFlags() + ShapeFlags(),
          {"lakefeed doctor postgresql://me@db/shop", "lakefeed doctor SHOP_URL public.orders"},
          RunDoctor};
}

}  // namespace lakefeed::cli
