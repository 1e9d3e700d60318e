#include "lakefeed/db/sink/layout.h"

#include "lakefeed/db/sink/fit.h"
#include "lakefeed/db/sink/type_name.h"

namespace lakefeed::db::sink {
namespace {

/// For each wanted name, its position in `present`. Exact matches come first.
std::vector<std::optional<int>> Match(const Names& wanted, Names present) {
  // The mark keeps a column that is wanted exactly from being taken for one in other letter case.
  for (std::string& name : present) name.insert(0, Contains(wanted, name) ? "=" : "~");
  std::vector<std::optional<int>> positions;
  for (const std::string& name : wanted) {
    const std::string exact = "=" + name;
    const auto position = FindName(present, Contains(present, exact) ? exact : "~" + name);
    if (position) present[*position].clear();
    positions.push_back(position);
  }
  return positions;
}

Result<StoredColumn> NewColumn(const Destination& destination, const SinkColumn& column,
                               const SinkPlan& plan) {
  ARROW_RETURN_NOT_OK(CheckName(destination.engine(), "column", column.name));
  StoredColumn made = destination.NewColumn(column, plan);
  made.name = column.name;
  if (column.sql_type.empty()) return made;
  ARROW_RETURN_NOT_OK(CheckTypeShape(column));
  return StoredColumn{.name = column.name, .sql_type = column.sql_type, .is_loose = true};
}

Status FindKey(const SinkPlan& plan, const Names& key, Layout& layout) {
  for (const std::string& name : key) {
    const auto position = FindName(NamesOf(layout.written), name);
    if (!position) {
      return Fail(ErrorKind::kUsage,
                  "key column '{}' is not among the columns that can be written; choose another "
                  "primary_key",
                  name);
    }
    const StoredColumn& column = layout.written[*position];
    layout.key.push_back(column);
    const bool is_text =
        plan.columns[layout.positions[*position]].type->id() == arrow::Type::STRING;
    layout.converts_key |= is_text && (column.is_loose || column.holds.is_padded ||
                                       column.holds.family != Family::kText);
  }
  return Status::OK();
}

}  // namespace

Names NamesOf(const Columns& columns) {
  Names names;
  for (const StoredColumn& column : columns) names.push_back(column.name);
  return names;
}

Status CheckName(Engine engine, std::string_view what, const std::string& name) {
  if (name.empty() || Contains(name, '\0') || !IsUtf8(name)) {
    return Fail(ErrorKind::kUsage, "'{}' cannot be the name of a {}; rename it", Printable(name),
                what);
  }
  if (engine == Engine::kSqlite) return Status::OK();
  const bool is_postgres = engine == Engine::kPostgres;
  const int others = engine == Engine::kMysql ? 64 : 128;
  const int limit = is_postgres ? 63 : others;
  if (LengthIn(is_postgres ? LengthUnit::kBytes : LengthUnit::kUtf16, name) <= limit)
    return Status::OK();
  return Fail(ErrorKind::kUsage,
              "the {} name '{}' is longer than the {} {} that the target allows; rename it", what,
              name, limit, is_postgres ? "bytes" : "characters");
}

Result<StoredColumn> Layout::Find(const std::string& name) const {
  Columns all = written;
  all.insert(all.end(), kept.begin(), kept.end());
  if (const auto position = FindName(NamesOf(all), name)) return all[*position];
  return Fail(ErrorKind::kUsage, "the destination has no column '{}'; it has {}", name,
              Join(NamesOf(all)));
}

Result<Layout> LayOut(Destination& destination, const SinkPlan& plan,
                      const std::optional<StoredTable>& table, const Names& key) {
  const Columns stored = table ? table->columns : Columns();
  Names wanted;
  for (const SinkColumn& column : plan.columns) wanted.push_back(column.name);
  const auto matches = Match(wanted, NamesOf(stored));
  Layout layout;
  for (int i = 0; i < std::ssize(wanted); ++i) {
    StoredColumn column;
    if (const auto match = matches[i]) {
      column = stored[*match];
    } else {
      ARROW_ASSIGN_OR_RAISE(column, NewColumn(destination, plan.columns[i], plan));
    }
    column.is_key = Contains(key, wanted[i]);
    (column.is_generated ? layout.kept : layout.written).push_back(column);
    if (!column.is_generated) layout.positions.push_back(i);
  }
  if (layout.written.empty())
    return Fail(ErrorKind::kUsage, "there is no column to write; select at least one");
  for (int i = 0; i < std::ssize(stored); ++i) {
    if (!Contains(matches, i))
      (plan.drop_extra_columns ? layout.dropped : layout.kept).push_back(stored[i]);
  }
  ARROW_RETURN_NOT_OK(destination.Measure(layout.written));
  for (size_t i = 0; table && i < layout.written.size(); ++i) {
    if (!matches[layout.positions[i]]) layout.added.push_back(layout.written[i]);
  }
  ARROW_RETURN_NOT_OK(FindKey(plan, key, layout));
  return layout;
}

}  // namespace lakefeed::db::sink
