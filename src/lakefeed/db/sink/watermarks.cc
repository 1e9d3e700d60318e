#include "lakefeed/db/sink/watermarks.h"

#include "lakefeed/core/hash.h"
#include "lakefeed/db/sink/fit.h"
#include "lakefeed/db/sink/layout.h"

namespace lakefeed::db::sink {
namespace {

constexpr const char* kTable = "__syncdb_watermarks";
constexpr int64_t kMaxKeyLength = 255;  // In a table that SyncDB made.
constexpr size_t kKeptKeyBytes = 200;

struct Store {
  TableName name;
  std::optional<StoredTable> table;
};

std::string StoredKey(const std::string& key) {
  if (LengthIn(LengthUnit::kUtf16, key) <= kMaxKeyLength) return key;
  return fmt::format("{}#{:016x}{:016x}", Utf8Prefix(key, kKeptKeyBytes), HashBytes(key),
                     HashBytes(key, 1));
}

Result<Store> FindStore(Destination& destination, const std::string& schema) {
  const TableName beside{schema, kTable};
  ARROW_ASSIGN_OR_RAISE(auto table, destination.Describe(beside));
  if (table) return Store{beside, std::move(table)};
  ARROW_ASSIGN_OR_RAISE(const TableName usual, destination.Locate({"", kTable}));
  if (usual == beside || usual.schema.empty()) return Store{beside};
  ARROW_ASSIGN_OR_RAISE(table, destination.Describe(usual));
  return Store{usual, std::move(table)};
}

SinkPlan StorePlan() {
  return {.columns = {{"wm_key", arrow::utf8()},
                      {"wm_value", arrow::utf8()},
                      {"updated_at", arrow::utf8()}},
          .key = {"wm_key"}};
}

Result<Store> MakeStore(Destination& destination, const std::string& schema) {
  ARROW_ASSIGN_OR_RAISE(Store store, FindStore(destination, schema));
  const SinkPlan plan = StorePlan();
  Status made;
  // A user who may not create it in the default schema gets it beside the destination.
  for (const TableName& name : {store.name, TableName{schema, kTable}}) {
    if (store.table) break;
    Names parts;
    for (const SinkColumn& column : plan.columns) {
      const StoredColumn stored = destination.NewColumn(column, plan);
      parts.push_back(fmt::format("{} {}{}{}", column.name, stored.sql_type, stored.collation,
                                  parts.empty() ? " NOT NULL PRIMARY KEY" : " NULL"));
    }
    made = destination.DefineShared(
        fmt::format("CREATE TABLE {} ({})", destination.Table(name), Join(parts)));
    // Another sink may have been first.
    ARROW_ASSIGN_OR_RAISE(store, FindStore(destination, schema));
    if (!IsKind(made, ErrorKind::kUsage)) break;
  }
  if (store.table) return store;
  ARROW_RETURN_NOT_OK(About(kTable, made));
  return Fail(ErrorKind::kUnavailable, "{} vanished as it was made; run again", kTable);
}

}  // namespace

Result<std::optional<std::string>> ReadWatermark(Destination& destination,
                                                 const std::string& schema,
                                                 const std::string& key) {
  ARROW_ASSIGN_OR_RAISE(const Store store, FindStore(destination, schema));
  if (!store.table) return std::nullopt;
  Names parameters;
  const std::string sql =
      fmt::format("SELECT wm_key, wm_value FROM {} WHERE wm_key = {} AND wm_value IS NOT NULL",
                  destination.Table(store.name), destination.Bind(StoredKey(key), parameters));
  ARROW_ASSIGN_OR_RAISE(const Rows rows, destination.Query(sql, parameters));
  if (rows.empty() || rows[0][0] != StoredKey(key)) return std::nullopt;
  return rows[0][1];
}

Status WriteWatermarks(Destination& destination, const std::string& schema,
                       const StringMap& watermarks) {
  if (watermarks.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Store store, MakeStore(destination, schema));
  ARROW_ASSIGN_OR_RAISE(const Layout layout, LayOut(destination, StorePlan(), store.table, {}));
  const std::string table = destination.Table(store.name);
  for (const auto& [key, value] : watermarks) {
    Names parameters;
    const std::string sql = fmt::format("DELETE FROM {} WHERE wm_key = {}", table,
                                        destination.Bind(StoredKey(key), parameters));
    ARROW_RETURN_NOT_OK(destination.Query(sql, parameters));
    const Names texts = {StoredKey(key), value,
                         ReplaceAll(FormatInstant(NowMicros()), "Z", "+00:00")};
    arrow::ArrayVector row;
    for (size_t i = 0; i < layout.written.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(
          const ArrayPtr text,
          arrow::MakeArrayFromScalar(arrow::StringScalar(texts[layout.positions[i]]), 1));
      ARROW_ASSIGN_OR_RAISE(row.emplace_back(), Fit(text, layout.written[i]));
    }
    const auto writer = destination.OpenWriter(table, layout.written);
    ARROW_RETURN_NOT_OK(writer->Write(row));
    ARROW_RETURN_NOT_OK(writer->Finish());
  }
  return Status::OK();
}

}  // namespace lakefeed::db::sink
