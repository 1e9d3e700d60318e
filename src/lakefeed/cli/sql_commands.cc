#include "lakefeed/cli/sql_commands.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "lakefeed/cli/python_handover.h"
#include "lakefeed/cli/row_output.h"

namespace lakefeed::cli {
namespace {

Flags QueryFlags() {
  return {Positional("SQL", "Statements, with semicolons between them"),
          Value("-f,--file", "FILE", "Read them from this file, or with - from standard input"),
          Assignment("--catalog", "NAME=ROOT", "NAME.a.b is the Delta table in ROOT/a/b"),
          Assignment("--storage-option", "[NAME.]KEY=VALUE",
                     "A credential or setting of a catalog's object store")};
}

Flags LimitFlags() {
  return {Value("--workers", "N", "Threads (default: the cores)"),
          Value("--memory", "SIZE", "Memory for DuckDB, and as much again for writing")};
}

bool IsAllUtf8(const Json& value) {
  if (value.is_string()) return IsUtf8(value.get<std::string>());
  return !value.is_object() || std::ranges::all_of(value, IsAllUtf8);
}

// The flags may hold secrets, and any user can read a process's arguments. So they go in a file
// that has no name, and that the new program inherits.
Result<int> HandOver(const std::string& command, const Invocation& call) {
  if (call.arguments.contains("sql") == call.arguments.contains("file"))
    return Fail(ErrorKind::kUsage, "give either SQL or --file; see --help");
  if (!IsAllUtf8(call.arguments)) return Fail(ErrorKind::kUsage, "an argument is not UTF-8");
  const std::string request =
      DumpJson({{"command", command}, {"flags", call.arguments}, {"json", call.json}});
  const int file = memfd_create("lakefeed", 0);
  if (file < 0 || pwrite(file, request.data(), request.size(), 0) != std::ssize(request))
    return Fail(ErrorKind::kFailed, "cannot hand the flags to Python: {}", std::strerror(errno));
  return RunInPython("lakefeed._sql_main", {std::to_string(file)}, "lakefeed " + command);
}

Result<int> RunSql(const Invocation& call) {
  // A wrong format should stop the statements before any of them writes.
  Invocation trial = call;
  ARROW_RETURN_NOT_OK(RowOutput::From(trial));
  return HandOver("sql", call);
}

}  // namespace

Command SqlCommand() {
  return {"sql",
          "Query, create and fill Delta tables with SQL",
          QueryFlags() + RowOutput::OwnFlags() + LimitFlags(),
          {"lakefeed sql 'SELECT count(*) FROM lake.sales.orders' --catalog lake=./lake",
           "lakefeed sql 'FROM current(lake.orders)' --catalog lake=./lake -o orders.parquet",
           "lakefeed sql -f report.sql --catalog lake=s3://bucket/lake"},
          RunSql};
}

Command StreamCommand() {
  const Flags own = {
      Switch("--once", "Catch up, then stop"),
      Value("--interval", "TIME", "The time between looks at the inputs (default: 10s)"),
      Switch("--explain", "Say how the query would be kept up, and write nothing"),
      Switch("--replay", "Take one version of each input at a time"),
      Switch("--rebuild", "Recompute first, even if something else filled the output"),
      Assignment("--database", "NAME=URL", "NAME.schema.table is an output in this database"),
      Value("--key", "A,B", "The columns that identify a row of an output in a database"),
      Switch("--no-deletion-vectors", "Rewrite files in a new output, for readers that lack them"),
      Switch("--change-feed", "Write change data files in a new output"),
      Value("--partition-by", "A,B", "The partition columns of a new output")};
  return {
      "stream",
      "Keep a table equal to a query as its inputs change",
      QueryFlags() + own + LimitFlags(),
      {"lakefeed stream 'INSERT INTO lake.totals SELECT day, sum(amount) AS amount\n"
       "    FROM current(lake.orders) GROUP BY day' --catalog lake=./lake",
       "lakefeed stream -f view.sql --catalog lake=./lake --explain",
       "lakefeed stream -f view.sql --catalog lake=./lake --database db=DB_URL --key id --once"},
      [](const Invocation& call) { return HandOver("stream", call); }};
}

}  // namespace lakefeed::cli
