#include "lakefeed/history/views/view_sql.h"

#include <filesystem>

namespace lakefeed::history {

std::string Identifier(std::string_view name, Dialect dialect) {
  return Quote(name, dialect == Dialect::kSpark ? '`' : '"');
}

std::string ScanSql(const delta::Table& table, Dialect dialect) {
  const std::string path = table.storage()->AbsoluteLocation();
  return dialect == Dialect::kSpark ? "delta." + Identifier(path, dialect)
                                    : fmt::format("delta_scan({})", Quote(path, '\''));
}

std::string CurrentRowsSql(const HistoryTable& history, const std::string& table, Dialect dialect) {
  const auto list = [&](Names names) {
    for (std::string& name : names) name = Identifier(name, dialect);
    return Join(names);
  };
  const std::string columns = list(history.data_schema->field_names());
  if (history.settings.mirror) return fmt::format("SELECT {}\nFROM {}", columns, table);
  const Names& key = history.settings.key;
  const std::string tie = history.settings.heritage.value_or(Heritage()).delta_column;
  const std::string rank =
      key.empty()
          ? "1"
          : fmt::format("row_number() OVER (PARTITION BY {} ORDER BY __timestamp DESC{})",
                        list(key),
                        tie.empty() ? "" : fmt::format(", {} DESC NULLS LAST", list({tie})));
  std::string rank_name = "__rank";
  while (FindName(history.data_schema->field_names(), rank_name)) rank_name += '_';
  return fmt::format(R"(SELECT {0}
FROM (
  SELECT {0}, __is_deleted,
         {1} AS {3}
  FROM {2}
  WHERE coalesce(__timestamp >= (SELECT max(__timestamp) FROM {2} WHERE __is_full_load), true)
) AS ranked
WHERE {3} = 1 AND NOT __is_deleted)",
                     columns, rank, table, rank_name);
}

std::string CurrentViewSql(const HistoryTable& history, Dialect dialect) {
  std::filesystem::path named(history.table.storage()->AbsoluteLocation());
  if (history.settings.heritage && named.filename() == "delta") named = named.parent_path();
  return fmt::format("CREATE OR REPLACE VIEW {} AS\n{};",
                     Identifier(named.filename().string() + "_current", dialect),
                     CurrentRowsSql(history, ScanSql(history.table, dialect), dialect));
}

}  // namespace lakefeed::history
