#include "lakefeed/cli/root_commands.h"

#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "lakefeed/cli/root_reports.h"
#include "lakefeed/sync/root/commands.h"

namespace lakefeed::cli {
namespace {

Flags RootFlags() {
  return {Positional("TARGET", "A Delta table's folder or URL, or a ROOT with many tables in it"),
          Value("--select", "A,B", "In a ROOT, only the tables that match one of these patterns")};
}

Flags ChoreFlags() {
  return {Switch("--dry-run", "Say what would be done, and change nothing"),
          Value("--workers", "N", "Threads (default: the cores, up to 4)"), MemoryFlag()};
}

Result<Json> Perform(const std::string& name, const Json& arguments, Context& context) {
  return WithProgress(context, [&] { return sync::PerformChore(name, arguments, context); });
}

/// That of the gravest failure: one that a second run would not mend.
int ExitCodeOf(const Json& result) {
  int code = 0;
  for (const Json& table : result["tables"]) {
    if (!table["error"].is_string()) continue;
    std::fputs(Printable(fmt::format("lakefeed: {}: {}", table["table"].get<std::string>(),
                                     table["error"].get<std::string>()))
                   .append("\n")
                   .c_str(),
               stderr);
    const bool retryable = table["error_kind"] == KindName(ErrorKind::kUnavailable);
    code = retryable && code != 1 ? ExitCode(ErrorKind::kUnavailable) : 1;
  }
  return code;
}

Result<int> RunChore(const std::string& name, Invocation& call) {
  ARROW_RETURN_NOT_OK(call.Require({"target"}));
  ARROW_ASSIGN_OR_RAISE(const Json result, Perform(name, call.arguments, call.context));
  Print(call.json ? DumpJson(result) + "\n" : ChoreSummary(result));
  return ExitCodeOf(result);
}

/// One line of standard input. A signal ends the wait.
Result<std::string> ReadAnswer(const Cancellation& cancellation) {
  constexpr int kPollMs = 100;
  constexpr size_t kLongestAnswer = 64;
  std::string answer;
  while (answer.size() < kLongestAnswer) {
    ARROW_RETURN_NOT_OK(cancellation.Check());
    pollfd input{STDIN_FILENO, POLLIN, 0};
    if (poll(&input, 1, kPollMs) <= 0) continue;
    char next = 0;
    if (read(STDIN_FILENO, &next, 1) != 1 || next == '\n') break;
    answer += next;
  }
  return Lower(Strip(answer));
}

Result<int> RunErase(Invocation& call) {
  const bool confirmed = call.Take("yes") == true;
  if (confirmed || BoolMember(call.arguments, "dry_run") == true) return RunChore("erase", call);
  ARROW_RETURN_NOT_OK(call.Require({"target"}));
  Json trial = call.arguments;
  trial["dry_run"] = true;
  ARROW_ASSIGN_OR_RAISE(const Json plan, Perform("erase", trial, call.context));
  call.ShowNotices();
  std::fputs((EraseWarning(plan) + "Erase? [y/N] ").c_str(), stderr);
  ARROW_ASSIGN_OR_RAISE(const std::string answer, ReadAnswer(call.context.cancellation()));
  if (!IsTerminal(STDIN_FILENO)) std::fputs("\n", stderr);
  if (answer == "y" || answer == "yes") return RunChore("erase", call);
  return Fail(ErrorKind::kUsage, "nothing was erased; answer yes, or add --yes");
}

Result<int> RunStatus(Invocation& call) {
  ARROW_RETURN_NOT_OK(call.Require({"target"}));
  ARROW_ASSIGN_OR_RAISE(const Json result, sync::ReportStatus(call.arguments, call.context));
  Print(call.json ? DumpJson(result) + "\n" : StatusTable(result));
  return result["ok"] == true ? 0 : ExitCode(ErrorKind::kCheckFailed);
}

Result<int> RunCatalog(Invocation& call) {
  ARROW_RETURN_NOT_OK(call.Require({"target"}));
  ARROW_ASSIGN_OR_RAISE(const Json result, sync::WriteCatalog(call.arguments, call.context));
  Print(call.json ? DumpJson(result) + "\n" : ForStandardOutput(result["text"].get<std::string>()));
  return 0;
}

}  // namespace

std::vector<Command> RootCommands() {
  const Flags erase = {
      Value("--where", "SQL", "Erase each key of which any version matches"),
      Value("--key", "A,B", "The columns that later loads know the rows by (default: the key)"),
      Switch("-y,--yes", "Do not ask")};
  const Flags migrate = {
      Repeated("--rename", "rename", "COL=NAME", "Rename a column"),
      Repeated("--type", "types", "COL=TYPE", "Convert a column"),
      Value("--key", "A,B", "The key from now on"),
      Value("--partition-by", "load_month|none", "How to lay out the history's files"),
      Value("--on-misfit", "refuse|null", "What to do with a value that its new type cannot hold")};
  return {{"erase",
           "Remove every trace of some keys, and keep them out of later loads",
           RootFlags() + erase + ChoreFlags(),
           {"lakefeed erase lake/customers --where \"email = 'x@example.com'\"",
            "lakefeed erase lake --where 'customer_id = 42' --yes"},
           RunErase},
          {"prune",
           "Drop the history that was superseded before some time",
           RootFlags() + Flags{Value("--before", "TIME", "A time, or an age such as 90d")} +
               ChoreFlags(),
           {"lakefeed prune lake/orders --before 2025-01-01",
            "lakefeed prune lake --before 400d --dry-run"},
           [](Invocation& call) { return RunChore("prune", call); }},
          {"migrate",
           "Rename or convert a history's columns, or change its key",
           RootFlags() + migrate + ChoreFlags(),
           {"lakefeed migrate lake/orders --rename cust=customer_id --type 'total=decimal(18,2)'",
            "lakefeed migrate lake/orders --key shop,number"},
           [](Invocation& call) { return RunChore("migrate", call); }},
          {"status",
           "Show when each table was last synced, and how much changed",
           RootFlags() + Flags{Value("--max-age", "TIME",
                                     "Exit 3 if a table has had no success for this long")},
           {"lakefeed status lake", "lakefeed status lake --max-age 2h"},
           RunStatus},
          {"catalog",
           "Print what declares the tables to Spark, DuckDB or dbt",
           RootFlags() +
               Flags{Value("--format", "spark|duckdb|dbt",
                           "Spark SQL (default), DuckDB views or a sources.yml"),
                     Value("--catalog", "NAME", "The first part of three-part names"),
                     Value("--schema", "NAME", "The schema of tables that lie directly in ROOT")},
           {"lakefeed catalog s3://lake/shop --catalog main",
            "lakefeed catalog lake --format dbt > models/sources.yml"},
           RunCatalog}};
}

}  // namespace lakefeed::cli
