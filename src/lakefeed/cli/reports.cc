#include "lakefeed/cli/reports.h"

#include "lakefeed/cli/terminal.h"
#include "lakefeed/core/value_text.h"

namespace lakefeed::cli {

std::string Summary(const history::LoadResult& result) {
  Names parts;
  if (result.kind == history::LoadKind::kFull) {
    parts.push_back("full load of " + Counted(result.inserted, "row"));
    if (result.deleted > 0) parts.push_back(WithCommas(result.deleted) + " deleted");
  } else if (result.kind == history::LoadKind::kIncremental) {
    parts = {WithCommas(result.inserted) + " inserted", WithCommas(result.updated) + " updated",
             WithCommas(result.deleted) + " deleted"};
  } else {
    parts.push_back("no changes in " + Counted(result.rows, "row"));
  }
  parts.insert(parts.end(), result.schema_changes.begin(), result.schema_changes.end());
  const std::string outcome = result.dry_run
                                  ? "dry run, nothing written"
                                  : fmt::format("version {}", result.version.value_or(0));
  return Printable(fmt::format("{}: {} ({}, {})", result.source, Join(parts), outcome,
                               FormatSeconds(result.seconds))) +
         "\n";
}

std::string Summary(const history::VerifyResult& result) {
  const std::string source = Printable(result.source);
  const std::string time = FormatSeconds(result.seconds);
  if (result.matches()) {
    return fmt::format("{}: no differences in {} (version {}, {})\n", source,
                       Counted(result.rows, "row"), result.version, time);
  }
  std::vector<Names> details;
  for (const std::string& change : result.schema_changes) details.push_back({"", "schema", change});
  for (const history::Discrepancy& example : result.examples) {
    details.push_back({"", example.kind, example.key, Join(example.columns)});
  }
  return fmt::format("{}: {} missing, {} different, {} extra in {} ({} version {}, {})\n{}", source,
                     WithCommas(result.missing), WithCommas(result.different),
                     WithCommas(result.extra), Counted(result.rows, "row"),
                     result.repaired ? "repaired in" : "at", result.version, time,
                     Aligned(details));
}

Result<std::string> RowsAsTable(arrow::RecordBatchReader& rows, int64_t max_rows) {
  std::vector<Names> lines = {rows.schema()->field_names()};
  std::vector<bool> numeric;
  for (const auto& field : rows.schema()->fields()) {
    numeric.push_back(arrow::is_numeric(field->type()->id()) ||
                      arrow::is_decimal(field->type()->id()));
  }
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows.Next());
    if (!batch) return Aligned(lines, numeric);
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (std::ssize(lines) > max_rows) {
        return Aligned(lines, numeric) +
               fmt::format("(the first {} rows; for more, use --limit, -o FILE or a pipe)\n",
                           max_rows);
      }
      Names& cells = lines.emplace_back();
      for (const ArrayPtr& column : batch->columns()) {
        cells.push_back(column->IsNull(row) ? "NULL" : Excerpt(ValueText(*column, row)));
      }
    }
  }
}

}  // namespace lakefeed::cli
