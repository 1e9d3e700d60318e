#include "lakefeed/db/sqlserver/selects.h"

#include <algorithm>
#include <utility>

#include "lakefeed/db/literals.h"
#include "lakefeed/db/sql.h"

namespace lakefeed::db::sqlserver {
namespace {

// A statement takes 2,100 parameters at most, and is compiled ever more slowly long before that.
constexpr int64_t kValuesPerStatement = 1000;
// An expression that nests deeply can exhaust the server's stack.
constexpr size_t kTermsPerGroup = 16;

bool IsInteger(const SqlType& type) {
  return type.family() >= Family::kSmallInteger && type.family() <= Family::kBigInteger;
}

}  // namespace

int Selects::Resolve(int column) const {
  return column == kRowVersion ? description_.version_column.value_or(kRowVersion) : column;
}

std::string Selects::Name(int column) const {
  return Bracket(description_.relation.columns[Resolve(column)].name);
}

// Each value is preceded by its length, so that no two rows give the same text.
std::string Selects::RowHash() const {
  Names groups;
  for (size_t column = 0; column < description_.types.size(); ++column) {
    if (column % kTermsPerGroup == 0) groups.emplace_back("CAST(N'' AS nvarchar(max))");
    const std::string text = description_.types[column].Text(Name(static_cast<int>(column)));
    groups.back() += fmt::format(
        " + ISNULL(CAST(DATALENGTH({0}) AS nvarchar(max)) + N':' + ({0}) COLLATE DATABASE_DEFAULT, "
        "N'-')",
        text);
  }
  return fmt::format("CAST(HASHBYTES('SHA2_256', ({})) AS binary(8))", Join(groups, ") + ("));
}

odbc::RowLayout Selects::Layout(const ScanRequest& request) const {
  odbc::RowLayout layout{.request = request};
  for (const auto& [column, type] : request.columns) {
    layout.selections.push_back(Resolve(column) < 0
                                    ? odbc::Selection{RowHash(), odbc::Wire::kBigEndian}
                                    : TypeOf(column).Select(Name(column), *type));
  }
  return layout;
}

std::string Selects::Select(const std::string& list, const Names& conditions) const {
  return fmt::format("{}SELECT {} FROM {}{}", subject_.source.with, list, subject_.source.from,
                     Where(conditions));
}

// Under locks, the server reads a clustered index along its keys even without an ORDER BY.
std::string Selects::SelectInKeyOrder(const std::string& list, const Names& conditions) const {
  return fmt::format("SELECT {} FROM {} WITH (INDEX(1)){}", list, subject_.name, Where(conditions));
}

std::vector<odbc::Query> Selects::KeyConditions(const std::vector<ScanColumn>& key,
                                                const arrow::RecordBatch& keys) const {
  const bool one_integer = key.size() == 1 && IsInteger(TypeOf(key[0].column));
  Names aliases;
  Names equalities;
  for (const ScanColumn& part : key) {
    aliases.push_back(fmt::format("[lakefeed key {}]", aliases.size()));
    equalities.push_back(Name(part.column) + " = " + TypeOf(part.column).FromText(aliases.back()));
  }
  const std::string placeholders = "(" + Join(Names(key.size(), "?")) + ")";
  const int64_t step = std::max<int64_t>(1, kValuesPerStatement / std::ssize(key));
  std::vector<odbc::Query> conditions;
  for (int64_t first = 0; first < keys.num_rows(); first += step) {
    const int64_t count = std::min(step, keys.num_rows() - first);
    Names values;
    for (int64_t row = first; row < first + count; ++row) {
      for (int part = 0; part < std::ssize(key); ++part)
        values.push_back(TypeOf(key[part].column).Parameter(*keys.column(part), row));
    }
    if (one_integer) {
      conditions.push_back({fmt::format("{} IN ({})", Name(key[0].column), Join(values))});
    } else {
      conditions.push_back(
          {fmt::format("EXISTS (SELECT 1 FROM (VALUES {}) AS wanted({}) WHERE {})",
                       Join(Names(count, placeholders)), Join(aliases), Join(equalities, " AND ")),
           std::move(values)});
    }
  }
  return conditions;
}

// Only the server knows the order of text and of GUIDs.
Result<Names> Selects::SliceBounds(odbc::Connection& connection, int64_t count,
                                   const Cancellation& stop) const {
  const int column = description_.key.front();
  Names bounds;
  if (IsInteger(TypeOf(column))) {
    ARROW_ASSIGN_OR_RAISE(
        const odbc::Rows ends,
        connection.Run({Select(fmt::format("MIN({0}) AS low, MAX({0}) AS high", Name(column)), {})},
                       stop));
    const auto low = static_cast<uint64_t>(ends.Integer(0, "low"));
    const uint64_t step = ((static_cast<uint64_t>(ends.Integer(0, "high")) - low) / count) + 1;
    for (int64_t i = 1; i < count; ++i) {
      const auto bound = static_cast<int64_t>(low + (step * i));
      if (bound > ends.Integer(0, "low") && bound <= ends.Integer(0, "high"))
        bounds.push_back(std::to_string(bound));
    }
    return bounds;
  }
  const std::string numbered =
      Select(fmt::format("{0} AS k, ROW_NUMBER() OVER (ORDER BY {0}) AS n", Name(column)), {});
  ARROW_ASSIGN_OR_RAISE(
      const odbc::Rows found,
      connection.Run(
          {fmt::format("SELECT TOP ({}) {} AS bound FROM ({}) AS numbered WHERE n % {} = "
                       "0 ORDER BY n",
                       count - 1, TypeOf(column).Text("k"), numbered,
                       (description_.relation.estimated_rows / count) + 1)},
          stop));
  for (size_t row = 0; row < found.size(); ++row) bounds.push_back(found.Text(row, "bound"));
  return bounds;
}

Result<std::vector<odbc::Query>> Selects::Slices(odbc::Connection& connection, int64_t count,
                                                 const Cancellation& stop) const {
  ARROW_ASSIGN_OR_RAISE(const Names bounds, SliceBounds(connection, count, stop));
  return Between(bounds, /*binds=*/true);
}

Result<Names> Selects::SliceConditions(odbc::Connection& connection, int64_t count,
                                       const Cancellation& stop) const {
  ARROW_ASSIGN_OR_RAISE(const Names bounds, SliceBounds(connection, count, stop));
  Names conditions;
  for (const odbc::Query& slice : Between(bounds, /*binds=*/false)) conditions.push_back(slice.sql);
  return conditions;
}

std::vector<odbc::Query> Selects::Between(const Names& bounds, bool binds) const {
  const int column = description_.key.front();
  std::vector<odbc::Query> slices(bounds.size() + 1);
  const auto limit = [&](odbc::Query& slice, std::string_view comparison,
                         const std::string& bound) {
    const std::string value = binds ? "?" : TextLiteral(Engine::kSqlServer, bound);
    slice.sql += fmt::format("{}{} {} {}", slice.sql.empty() ? "" : " AND ", Name(column),
                             comparison, TypeOf(column).FromText(value));
    if (binds) slice.parameters.push_back(bound);
  };
  for (size_t i = 0; i < bounds.size(); ++i) {
    limit(slices[i], "<", bounds[i]);
    limit(slices[i + 1], ">=", bounds[i]);
  }
  return slices;
}

}  // namespace lakefeed::db::sqlserver
