#include "lakefeed/cli/transfer_commands.h"

#include "lakefeed/core/secrets.h"
#include "lakefeed/sync/transfer/transfer.h"

namespace lakefeed::cli {
namespace {

Flag FormatFlag() {
  return Value("--format", "FORMAT", "csv, jsonl, parquet or xlsx (default: by the file)");
}

Flag DatabaseArgument(const char* name) {
  return Positional(name, "A URL, a connection string, or a variable that holds one");
}

Result<int> Transfer(Invocation& call, Result<int64_t> (&work)(const Json&, Context&),
                     const char* place_key) {
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, WithProgress(call.context, [&] {
                          return work(call.arguments, call.context);
                        }));
  const std::string place = MaskPasswords(StringMember(call.arguments, place_key).value_or(""));
  Print(call.json ? DumpJson({{"rows", rows}, {place_key, place}}) + "\n"
                  : fmt::format("{} written to {}\n", Counted(rows, "row"), Printable(place)));
  return 0;
}

Result<int> RunExport(Invocation& call) {
  Json& arguments = call.arguments;
  if (arguments.contains("query") && arguments.contains("table") && !arguments.contains("file")) {
    const Json file = call.Take("table");
    arguments["file"] = file;
  }
  ARROW_RETURN_NOT_OK(call.Require({"source", "file"}));
  return Transfer(call, sync::Export, "file");
}

Result<int> RunImport(Invocation& call) {
  ARROW_RETURN_NOT_OK(call.Require({"file", "destination", "table"}));
  return Transfer(call, sync::Import, "table");
}

}  // namespace

Flags FileFlags() {
  return {FormatFlag(),
          Repeated("--type", "types", "COL=TYPE", "Read a column as this type"),
          Value("--sheet", "NAME", "The workbook's sheet (default: the first)"),
          Value("--delimiter", "CHAR", "The character between a CSV's fields, or 'tab'"),
          Value("--encoding", "NAME", "The text's encoding, such as windows-1252"),
          Value("--decimal", ".|,", "The decimal mark"),
          Value("--date-format", "PATTERN", "How dates are written, such as %d/%m/%Y"),
          Value("--skip-rows", "N", "Lines above the header"),
          Switch("--header,!--no-header", "Whether the first row has the column names"),
          Value("--null", "TEXT", "Unquoted text that means NULL")};
}

Command ExportCommand() {
  return {"export",
          "Write a database's table or query to a file",
          {DatabaseArgument("SOURCE"), Positional("TABLE", "Left out if there is a --query"),
           Positional("FILE", "A .csv, .jsonl, .parquet or .xlsx file"),
           Value("--query", "SQL", "A query, or a .sql file that has one"),
           Repeated("--param", "params", "TEXT", "The value of the query's next ?"), FormatFlag(),
           MemoryFlag(), StorageFlag()},
          {"lakefeed export SHOP_URL public.orders orders.parquet",
           "lakefeed export SHOP_URL --query unpaid.sql --param 2025-01-01 unpaid.xlsx"},
          RunExport};
}

Command ImportCommand() {
  return {
      "import",
      "Add a file's rows to a database's table, in one transaction",
      Flags{Positional("FILE", "CSV, JSON Lines, Parquet or xlsx; - is standard input"),
            DatabaseArgument("DESTINATION"), Positional("TABLE", "It is created if it is missing"),
            Switch("--replace", "Delete the table's rows first")} +
          FileFlags() + Flags{MemoryFlag(), StorageFlag()},
      {"lakefeed import prices.xlsx SHOP_URL public.prices --replace"},
      RunImport};
}

}  // namespace lakefeed::cli
