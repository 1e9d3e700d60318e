// The commands that change a Delta table.

#include <utility>

#include "lakefeed/cli/command.h"
#include "lakefeed/cli/transfer_commands.h"
#include "lakefeed/delta/perform.h"
#include "lakefeed/history/takeover/target.h"
#include "lakefeed/sync/transfer/places.h"

namespace lakefeed::cli {
namespace {

Flags CommitFlags() {
  return {
      Assignment("--commit-metadata", "NAME=VALUE", "Record this in the commit"),
      Value("--txn-app-id", "ID", "With --txn-version: do nothing if this was committed before"),
      Value("--txn-version", "N", "See --txn-app-id"),
      Value("--max-retries", "N", "Attempts after a conflict with another writer (default: 30)")};
}

Flags WriterFlags() {
  return Flags{Switch("--deletion-vectors,!--no-deletion-vectors",
                      "Turn deletion vectors on, or rewrite files this once"),
               Value("--target-file-size", "SIZE", "The size of data files (default: 128MB)"),
               Switch("--stats,!--no-stats",
                      "Whether to record each file's least and greatest values"),
               Value("--workers", "N", "Threads (default: the cores, up to 4)"), MemoryFlag()} +
         CommitFlags();
}

/// `table` gives the types of the columns that it already has, and may be null.
Result<ReaderPtr> OpenFile(Invocation& call, const std::string& target, const SchemaPtr& table) {
  Json own = {{"file", call.Take("file")}, {"memory", Member(call.arguments, "memory")}};
  for (const Flag& flag : FileFlags()) own[flag.key] = call.Take(flag.key.c_str());
  Arguments in(own);
  const sync::FilePlace file{in.Text("file").value_or(""), target,
                             StringMapOf(Member(call.arguments, "storage_options"))};
  ARROW_ASSIGN_OR_RAISE(files::InputOptions options, sync::TakeInputOptions(in));
  options.table_schema = table;
  ARROW_RETURN_NOT_OK(in.Finish());
  return sync::OpenRows(file, std::move(options), call.context);
}

std::string Summary(const Json& result) {
  const auto number = [&](const char* name) { return IntMember(result, name).value_or(0); };
  const std::string time = FormatSeconds(result.value("seconds", 0.0));
  if (result.contains("log_files")) {
    const Names files = StringsOf(Member(result, "files"));
    const bool dry_run = BoolMember(result, "dry_run") == true;
    std::string list;
    for (const std::string& file : dry_run ? files : Names()) list += Printable(file) + "\n";
    return fmt::format("{}{} {} ({}) and {} ({})\n", list, dry_run ? "would delete" : "deleted",
                       Counted(std::ssize(files), "file"), FormatSize(number("bytes")),
                       Counted(number("log_files"), "log file"), time);
  }
  Names parts;
  for (const char* name : {"inserted", "updated", "deleted"}) {
    if (number(name) > 0) parts.push_back(fmt::format("{} {}", Counted(number(name), "row"), name));
  }
  if (number("files_removed") > 0)
    parts.push_back(Counted(number("files_removed"), "file") + " removed");
  if (number("files_added") > 0) parts.push_back(Counted(number("files_added"), "file") + " added");
  if (parts.empty())
    parts.emplace_back(BoolMember(result, "committed") == true ? "done" : "no change to the table");
  return fmt::format("{} (version {}, {})\n", Join(parts), number("version"), time);
}

Result<int> Report(const Invocation& call, const std::function<Result<Json>()>& work) {
  ARROW_ASSIGN_OR_RAISE(const Json result, WithProgress(call.context, work));
  Print(call.json ? DumpJson(result) + "\n" : Summary(result));
  return 0;
}

Result<int> RunWrite(Invocation& call) {
  ARROW_RETURN_NOT_OK(call.Require({"file", "target"}));
  return Report(call, [&]() -> Result<Json> {
    ARROW_ASSIGN_OR_RAISE(
        auto storage, storage::OpenStorage(StringMember(call.arguments, "target").value_or(""),
                                           StringMapOf(Member(call.arguments, "storage_options"))));
    ARROW_ASSIGN_OR_RAISE(const delta::Table table, delta::Table::OpenOrEmpty(std::move(storage)));
    const bool keeps_types =
        Lower(StringMember(call.arguments, "schema_mode").value_or("")) != "overwrite";
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr data,
                          OpenFile(call, table.location(), keeps_types ? table.schema() : nullptr));
    return delta::PerformWrite(call.arguments, data, call.context);
  });
}

Command Operation(const std::string& name, std::string summary, Flags flags, Names examples,
                  Names required = {"target"}) {
  const auto run = [name, required = std::move(required)](Invocation& call) -> Result<int> {
    ARROW_RETURN_NOT_OK(call.Require(required));
    if (name == "delete" && !call.arguments.contains("where")) {
      return Fail(ErrorKind::kUsage, "--where is missing; to delete every row, give --where true");
    }
    return Report(call, [&]() -> Result<Json> {
      ARROW_ASSIGN_OR_RAISE(
          delta::Table table,
          history::OpenTarget({{"target", call.Take("target")},
                               {"storage_options", Member(call.arguments, "storage_options")}}));
      ARROW_ASSIGN_OR_RAISE(const ReaderPtr data,
                            call.arguments.contains("file")
                                ? OpenFile(call, table.location(), table.schema())
                                : ReaderPtr());
      call.Take("storage_options");
      return delta::Perform(name, table, call.arguments, data, call.context);
    });
  };
  return {name, std::move(summary), std::move(flags), std::move(examples), run};
}

Flag FileArgument() {
  return Positional("FILE", "A CSV, JSON Lines, Parquet or xlsx file; - for standard input");
}

Command WriteCommand() {
  const Flags own = {
      FileArgument(),
      TargetArgument(),
      Value("--mode", "MODE", "append (default), overwrite, upsert, ignore or error"),
      Value("--key", "A,B", "The columns that an upsert matches rows by"),
      Value("--replace-where", "SQL", "Overwrite only the rows that match"),
      Value("--partition-by", "A,B", "Partition a new table by these columns"),
      Value("--cluster-by", "A,B", "The columns that optimize orders rows by"),
      Value("--schema-mode", "MODE", "strict (default), merge or overwrite"),
      Switch("--change-feed", "Record changed rows for the change feed"),
      Assignment("--properties,--property", "NAME=VALUE", "Set a table property")};
  return {"write",
          "Write a file's rows to a Delta table",
          own + FileFlags() + WriterFlags(),
          {"lakefeed write sales.csv lake/sales --partition-by year",
           "lakefeed write changes.parquet lake/sales --mode upsert --key id",
           "lakefeed write march.csv lake/sales --replace-where \"month = 3\""},
          RunWrite};
}

Command MergeCommand() {
  const Flags own = {
      FileArgument(),
      TargetArgument(),
      Value("--on", "A,B", "The columns that rows are matched by"),
      Value("--where", "SQL", "What a match must also meet, over target.COL and source.COL"),
      Repeated("--when-matched", "when_matched", "CLAUSE",
               "'update|delete|skip [if SQL]', or a clause as JSON"),
      Repeated("--when-not-matched", "when_not_matched", "CLAUSE", "'insert|skip [if SQL]'"),
      Repeated("--when-not-matched-by-source", "when_not_matched_by_source", "CLAUSE",
               "'delete|skip [if SQL]'"),
      Value("--schema-mode", "MODE", "strict (default) or merge")};
  return Operation("merge", "Update, insert and delete rows by a file's rows",
                   own + FileFlags() + WriterFlags(),
                   {"lakefeed merge changes.csv lake/sales --on id",
                    "lakefeed merge feed.jsonl lake/sales --on id --when-matched \"delete if "
                    "source.op = 'D'\" --when-matched update"},
                   {"file", "target"});
}

Command AlterCommand() {
  const Flags own = {
      TargetArgument(),
      Repeated("--add", "add", "COL=TYPE", "Add a column"),
      Repeated("--rename", "rename", "COL=NAME", "Rename a column"),
      Value("--drop", "A,B", "Drop columns"),
      Repeated("--widen", "widen", "COL=TYPE", "Give a column a wider type"),
      Assignment("--set", "NAME=VALUE", "Set a property"),
      Value("--unset", "A,B", "Remove properties"),
      Assignment("--add-constraints,--add-constraint", "NAME=SQL", "Add a CHECK constraint"),
      Value("--drop-constraints,--drop-constraint", "A,B", "Remove CHECK constraints")};
  return Operation("alter", "Change a table's columns, properties or constraints",
                   own + CommitFlags(),
                   {"lakefeed alter lake/sales --add note=string --widen id=long",
                    "lakefeed alter lake/sales --add-constraint 'positive=amount > 0'"});
}

}  // namespace

std::vector<Command> ChangeCommands() {
  const Flag where = Value("--where", "SQL", "Only the rows that match");
  return {
      WriteCommand(),
      MergeCommand(),
      Operation("update", "Set columns in the rows that match",
                Flags{TargetArgument(),
                      Assignment("--set", "COL=SQL", "A column and its new value"), where} +
                    WriterFlags(),
                {"lakefeed update lake/sales --set 'price=price + 1' --where \"region = 'EU'\""}),
      Operation("delete", "Delete the rows that match",
                Flags{TargetArgument(), where} + WriterFlags(),
                {"lakefeed delete lake/sales --where \"day < '2020-01-01'\""}),
      AlterCommand(),
      Operation(
          "optimize", "Merge small files, purge deletion vectors, and order rows",
          Flags{TargetArgument(), Value("--sort-by", "A,B", "Rewrite all files in this order"),
                Value("--z-order-by", "A,B", "Rewrite all files for filters on any of these"),
                Value("--where", "SQL", "Only files that can have such rows")} +
              WriterFlags(),
          {"lakefeed optimize lake/sales",
           "lakefeed optimize lake/sales --z-order-by customer,day"}),
      Operation("vacuum", "Delete the files that no recent version needs",
                {TargetArgument(),
                 Value("--retain", "DURATION", "Keep files removed within this time (default: 7d)"),
                 Switch("--force", "Allow less than the table's own retention"),
                 Switch("--dry-run", "Only list them")},
                {"lakefeed vacuum lake/sales --dry-run",
                 "lakefeed vacuum lake/sales --retain 12h --force"}),
      Operation("checkpoint", "Write a checkpoint, and remove the expired log", {TargetArgument()},
                {"lakefeed checkpoint lake/sales"}),
      Operation("restore", "Make a new version with the rows of an earlier one",
                Flags{TargetArgument()} + VersionFlags() + CommitFlags(),
                {"lakefeed restore lake/sales --version 41",
                 "lakefeed restore lake/sales --timestamp 2025-03-31"})};
}

}  // namespace lakefeed::cli
