#include "lakefeed/db/sink/merge.h"

#include "lakefeed/db/sql.h"

namespace lakefeed::db::sink {
namespace {

// Aliases that no table is likely to have for its name.
constexpr const char* kStaged = "lakefeed_s";
constexpr const char* kOther = "lakefeed_o";

}  // namespace

StoredColumn OrdinalColumn() {
  constexpr uint32_t kPostgresBigint = 20;
  return {.name = "lakefeed_row_number",
          .sql_type = "bigint",
          .holds = Typed(Family::kInteger, arrow::int64()),
          .type_id = kPostgresBigint};
}

const char* CountFunction(Engine engine) {
  return engine == Engine::kSqlServer ? "COUNT_BIG" : "COUNT";
}

Merge::Merge(Destination& destination, const TableName& table, const Layout& layout)
    : destination_(destination),
      layout_(layout),
      table_(destination.Table(table)),
      own_(destination.Name(table.name)) {}

std::string Merge::Matching(const std::string& a, const std::string& b) const {
  Names parts;
  for (const StoredColumn& column : layout_.key)
    parts.push_back(fmt::format("{0}.{2} = {1}.{2}", a, b, destination_.Name(column.name)));
  return Join(parts, " AND ");
}

// MySQL's ON UPDATE CURRENT_TIMESTAMP spares only a column that is assigned.
Names Merge::HeldStill(const Columns& columns, const std::string& but) const {
  Names assignments;
  if (destination_.engine() != Engine::kMysql) return assignments;
  for (const StoredColumn& column : columns) {
    if (column.holds.family == Family::kTimestamp && column.name != but)
      assignments.push_back(fmt::format("{0}.{1} = {0}.{1}", own_, destination_.Name(column.name)));
  }
  return assignments;
}

std::string Merge::IsIn(const std::string& stage) const {
  return fmt::format("EXISTS (SELECT 1 FROM {} {} WHERE {})", stage, kStaged,
                     Matching(kStaged, own_));
}

std::string Merge::IsLive(const std::string& column) const {
  return fmt::format("{}.{} IS NULL", own_, destination_.Name(column));
}

Result<int64_t> Merge::Count(const std::string& condition) {
  return destination_.Number(fmt::format(
      "SELECT {}(*) FROM {}{}", CountFunction(destination_.engine()), table_, Where({condition})));
}

Result<std::string> Merge::AnyKey(const std::string& alias, const std::string& from) {
  const bool has_top = destination_.engine() == Engine::kSqlServer;
  ARROW_ASSIGN_OR_RAISE(
      const Rows rows,
      destination_.Query(
          fmt::format("SELECT {}{} FROM {}{}", has_top ? "TOP 1 " : "",
                      destination_.List(layout_.key, alias + "."), from, has_top ? "" : " LIMIT 1"),
          {}));
  Names parts;
  for (size_t i = 0; !rows.empty() && i < layout_.key.size(); ++i)
    parts.push_back(fmt::format("{}='{}'", layout_.key[i].name, Excerpt(rows[0][i])));
  return Join(parts);
}

Status Merge::CheckKeys(const std::string& stage, const std::string& other,
                        const std::string& alias) {
  Names differences;
  for (const StoredColumn& column : layout_.key) {
    const std::string name = "." + destination_.Name(column.name);
    if (column.is_loose)
      differences.push_back(destination_.Differs(column, kStaged + name, alias + name));
  }
  if (differences.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(
      const std::string key,
      AnyKey(kStaged, fmt::format("{} {} JOIN {} {} ON {} WHERE {}", stage, kStaged, other, alias,
                                  Matching(kStaged, alias), Join(differences, " OR "))));
  if (key.empty()) return Status::OK();
  return Fail(ErrorKind::kData,
              "the destination takes the key {} for another that differs in letter case, accents "
              "or blanks at the end; give the key a binary collation or type there, or make the "
              "two alike",
              key);
}

Status Merge::CheckKeys(const std::string& stage) { return CheckKeys(stage, table_, kOther); }

// A table of their own, since MySQL cannot read a temporary table twice in one statement.
Result<std::string> Merge::Repeats(const std::string& name, const std::string& from,
                                   const std::string& ordinal) {
  Columns columns = layout_.key;
  columns.push_back(OrdinalColumn());
  ARROW_ASSIGN_OR_RAISE(std::string repeats, destination_.CreateStage(name, columns, layout_.key));
  ARROW_RETURN_NOT_OK(destination_.Execute(
      fmt::format("INSERT INTO {0} SELECT {1}, {2} FROM {3} GROUP BY {1} HAVING COUNT(*) > 1",
                  repeats, destination_.List(layout_.key), ordinal, from)));
  ARROW_RETURN_NOT_OK(destination_.FinishStage(repeats, layout_.key));
  return repeats;
}

Status Merge::KeepLast(const std::string& stage, bool must_be_unique) {
  const std::string ordinal = OrdinalColumn().name;
  ARROW_ASSIGN_OR_RAISE(const std::string repeats,
                        Repeats("lakefeed_repeats", stage, "MAX(" + ordinal + ")"));
  ARROW_ASSIGN_OR_RAISE(const std::string key, AnyKey(kOther, repeats + " " + kOther));
  if (key.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(CheckKeys(stage, repeats, kOther));
  if (must_be_unique) {
    return Fail(ErrorKind::kData,
                "several rows have the key {} in the destination's types, where it must be unique; "
                "alter the key there, or filter the rows",
                key);
  }
  return destination_.Execute(
      fmt::format("DELETE FROM {0} WHERE EXISTS (SELECT 1 FROM {1} {2} WHERE {3} AND {2}.{4} > "
                  "{0}.{4})",
                  stage, repeats, kOther, Matching(kOther, stage), ordinal));
}

Result<int64_t> Merge::Delete(const std::string& condition) {
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, Count(condition));
  if (rows > 0)
    ARROW_RETURN_NOT_OK(destination_.Execute("DELETE FROM " + table_ + Where({condition})));
  return rows;
}

Result<int64_t> Merge::Stamp(const StoredColumn& column, int64_t micros,
                             const std::string& condition) {
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, Count(condition));
  if (rows == 0) return rows;
  Names parameters;
  const std::string time = destination_.BindTime(column, micros, InstantType(), parameters);
  Names assignments = HeldStill(layout_.written, column.name);
  assignments.push_back(destination_.Name(column.name) + " = " + time);
  ARROW_RETURN_NOT_OK(destination_.Query(
      fmt::format("UPDATE {} SET {} WHERE {}", table_, Join(assignments), condition), parameters));
  return rows;
}

Status Merge::DeleteRepeated(const std::string& stage) {
  ARROW_ASSIGN_OR_RAISE(const std::string repeats,
                        Repeats("lakefeed_twins", table_ + " WHERE " + IsIn(stage), "0"));
  return Delete(IsIn(repeats)).status();
}

Status Merge::Update(const std::string& stage, bool resets) {
  const bool is_mysql = destination_.engine() == Engine::kMysql;
  const std::string prefix = is_mysql ? own_ + "." : "";
  Names assignments = HeldStill(layout_.key);
  Names differences;
  for (const StoredColumn& column : layout_.written) {
    if (column.is_key) continue;
    const std::string name = destination_.Name(column.name);
    const std::string staged = fmt::format("{}.{}", kStaged, name);
    const std::string differs =
        destination_.Differs(column, fmt::format("{}.{}", own_, name), staged);
    if (!column.is_immutable) {
      assignments.push_back(fmt::format("{}{} = {}", prefix, name, staged));
      differences.push_back(differs);
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(const std::string key,
                          AnyKey(kStaged, fmt::format("{} JOIN {} {} ON {} WHERE {}", table_, stage,
                                                      kStaged, Matching(kStaged, own_), differs)));
    if (key.empty()) continue;
    return Fail(ErrorKind::kData,
                "identity column '{}' of the destination cannot be updated, and has another value "
                "for the key {}; leave it out with exclude_columns",
                column.name, key);
  }
  for (const StoredColumn& column : resets ? layout_.kept : Columns()) {
    if (column.is_generated || column.is_identity) continue;
    const bool is_null = column.default_sql.empty();
    assignments.push_back(fmt::format("{}{} = {}", prefix, destination_.Name(column.name),
                                      is_null ? "NULL" : column.default_sql));
    differences.push_back(is_null ? "NOT " + IsLive(column.name) : "1 = 1");
  }
  if (differences.empty()) return Status::OK();
  const std::string where = Where({Matching(kStaged, own_), Join(differences, " OR ")});
  return destination_.Execute(is_mysql ? fmt::format("UPDATE {}, {} {} SET {}{}", table_, stage,
                                                     kStaged, Join(assignments), where)
                                       : fmt::format("UPDATE {} SET {} FROM {} {}{}", table_,
                                                     Join(assignments), stage, kStaged, where));
}

Status Merge::Insert(const std::string& stage, bool only_new_keys) {
  std::string sql =
      fmt::format("INSERT INTO {0} ({1}) {2}SELECT {3} FROM {4} {5}", table_,
                  destination_.List(layout_.written),
                  destination_.engine() == Engine::kPostgres ? "OVERRIDING SYSTEM VALUE " : "",
                  destination_.List(layout_.written, std::string(kStaged) + "."), stage, kStaged);
  if (only_new_keys) {
    sql += fmt::format(" WHERE NOT EXISTS (SELECT 1 FROM {} {} WHERE {})", table_, kOther,
                       Matching(kOther, kStaged));
  }
  // The table's own numbers follow the order of the rows.
  if (std::ranges::any_of(layout_.kept, &StoredColumn::is_identity))
    sql += fmt::format(" ORDER BY {}.{}", kStaged, OrdinalColumn().name);
  return destination_.Execute(sql);
}

}  // namespace lakefeed::db::sink
