#include "lakefeed/sync/result.h"

#include <algorithm>

namespace lakefeed::sync {

bool JobResult::ok() const {
  return std::ranges::all_of(tables, [](const TableResult& table) { return table.failure.ok(); });
}

Json ToJson(const TableResult& result) {
  const bool ok = result.failure.ok();
  return {{"name", result.name},
          {"source", result.source},
          {"destination", result.destination},
          {"mode", result.mode},
          {"rows_read", result.rows_read},
          {"rows_written", result.rows_written},
          {"rows_soft_deleted", result.rows_soft_deleted},
          {"batches", result.batches},
          {"schema_created", result.changes.schema_created},
          {"table_created", result.changes.table_created},
          {"columns_added", result.changes.columns_added},
          {"columns_dropped", result.changes.columns_dropped},
          {"expectations_failed", result.expectations_failed},
          {"watermark_value", result.watermark_value},
          {"dry_run", result.dry_run},
          {"duration_seconds", result.duration_seconds},
          {"attempts", result.attempts},
          {"version", OrNull(result.version)},
          {"load", result.load ? ToJson(*result.load) : Json()},
          {"notices", result.notices},
          {"error", ok ? Json() : Json(UserMessage(result.failure))},
          {"error_kind", ok ? Json() : Json(KindName(KindOf(result.failure)))}};
}

Json ToJson(const JobResult& result) {
  Json tables = Json::array();
  for (const TableResult& table : result.tables) tables.push_back(ToJson(table));
  return {{"ok", result.ok()},
          {"tables", std::move(tables)},
          {"new_tables", result.new_tables},
          {"vanished_tables", result.vanished_tables},
          {"seconds", result.seconds}};
}

}  // namespace lakefeed::sync
