#include "lakefeed/cli/job_report.h"

#include <algorithm>

#include "lakefeed/cli/terminal.h"

namespace lakefeed::cli {
namespace {

using sync::TableResult;

const char* Outcome(const TableResult& table) {
  if (!table.failure.ok()) return "failed";
  if (table.dry_run) return table.changes.table_created ? "to create" : "exists";
  if (table.changes.table_created) return "created";
  return table.load && table.load->kind == history::LoadKind::kNone ? "unchanged" : "synced";
}

std::string Table(const sync::JobResult& result, bool detailed) {
  std::vector<Names> rows = {{"table", "mode", "result", "written", "batches", "time"}};
  if (detailed)
    rows[0].insert(rows[0].end(), {"read", "deleted", "attempts", "source", "watermark"});
  for (const TableResult& table : result.tables) {
    Names& row = rows.emplace_back(Names{table.destination, table.mode, Outcome(table),
                                         WithCommas(table.rows_written), WithCommas(table.batches),
                                         FormatSeconds(table.duration_seconds)});
    if (!detailed) continue;
    const Json& mark = table.watermark_value;
    const std::string bare = mark.is_string() ? mark.get<std::string>() : DumpJson(mark);
    row.insert(row.end(), {WithCommas(table.rows_read), WithCommas(table.rows_soft_deleted),
                           WithCommas(table.attempts), table.source,
                           mark.is_null() ? "" : StringMember(mark, "value").value_or(bare)});
  }
  return Aligned(rows, {false, false, false, true, true, true, true, true, true});
}

std::string Listed(std::string_view label, const Names& names) {
  return names.empty() ? "" : Printable(fmt::format("{}: {}", label, Join(names))) + "\n";
}

std::string Remarks(const TableResult& table) {
  const std::string& name = table.destination;
  std::string text = Listed(name + (table.dry_run ? ": columns to add" : ": columns added"),
                            table.changes.columns_added) +
                     Listed(name + (table.dry_run ? ": columns to drop" : ": columns dropped"),
                            table.changes.columns_dropped);
  for (const std::string& notice : table.notices) text += Listed(name, {notice});
  return table.failure.ok() ? text : text + Listed(name + " failed", {UserMessage(table.failure)});
}

std::string Total(const sync::JobResult& result) {
  int64_t rows = 0;
  int64_t failed = 0;
  for (const TableResult& table : result.tables) {
    rows += table.rows_written;
    failed += table.failure.ok() ? 0 : 1;
  }
  const bool dry_run = std::ranges::any_of(result.tables, &TableResult::dry_run);
  return fmt::format("{}, {}{}, {}\n", Counted(std::ssize(result.tables), "table"),
                     failed > 0 ? WithCommas(failed) + " failed, " : "",
                     dry_run ? "nothing written (dry run)" : Counted(rows, "row") + " written",
                     FormatSeconds(result.seconds));
}

}  // namespace

std::string JobSummary(const sync::JobResult& result, std::string_view verbose) {
  if (verbose == "none") return "";
  std::string text = result.tables.empty() ? "" : Table(result, verbose == "detailed");
  for (const TableResult& table : result.tables) text += Remarks(table);
  // In a first run every table is new, and its line says so.
  if (result.new_tables.size() < result.tables.size())
    text += Listed("New in the source", result.new_tables);
  return text + Listed("No longer in the source, and kept", result.vanished_tables) + Total(result);
}

}  // namespace lakefeed::cli
