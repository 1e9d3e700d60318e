#include "lakefeed/db/sink/examine.h"

#include "lakefeed/core/value_text.h"
#include "lakefeed/db/sink/digits.h"
#include "lakefeed/db/sink/merge.h"
#include "lakefeed/db/sink/type_name.h"
#include "lakefeed/db/sql.h"

namespace lakefeed::db::sink {
namespace {

using arrow::Type;

class Examiner {
 public:
  Examiner(Destination& destination, const TableName& table, const SinkPlan& plan,
           const Layout& layout)
      : destination_(destination),
        plan_(plan),
        layout_(layout),
        table_(destination.Table(table)),
        count_(CountFunction(destination.engine())) {}

  Result<Findings> Run(const Expectations& expectations) {
    Names counts = {count_ + "(*)"};
    for (const std::string& name : expectations.not_null) {
      ARROW_ASSIGN_OR_RAISE(const StoredColumn column, Find(name));
      counts.push_back(CountOf(destination_.Name(column.name) + " IS NULL"));
    }
    for (const ExpectedRange& range : expectations.ranges) {
      ARROW_ASSIGN_OR_RAISE(const std::string outside, Outside(range));
      counts.push_back(CountOf(outside));
    }
    ARROW_ASSIGN_OR_RAISE(
        const Rows rows,
        destination_.Query(fmt::format("SELECT {} FROM {}", Join(counts), table_), parameters_));
    const auto number = [&](size_t i) { return ParseNumber<int64_t>(rows.at(0)[i]).value_or(0); };
    Findings findings{.rows = number(0)};
    for (size_t i = 1; i < counts.size(); ++i)
      (i <= expectations.not_null.size() ? findings.nulls : findings.outside).push_back(number(i));
    for (const Names& names : expectations.unique) {
      ARROW_ASSIGN_OR_RAISE(findings.repeats.emplace_back(), Repeats(names));
    }
    return findings;
  }

 private:
  Result<StoredColumn> Find(const std::string& name) const {
    Columns found(1);
    ARROW_ASSIGN_OR_RAISE(found[0], layout_.Find(name));
    if (!Contains(NamesOf(layout_.written), found[0].name))
      ARROW_RETURN_NOT_OK(destination_.Measure(found));
    return found[0];
  }

  std::string CountOf(const std::string& condition) const {
    return fmt::format("{}(CASE WHEN {} THEN 1 END)", count_, condition);
  }

  Result<int64_t> Repeats(const Names& names) {
    Names groups;
    Names known;
    for (const std::string& name : names) {
      ARROW_ASSIGN_OR_RAISE(const StoredColumn column, Find(name));
      groups.push_back(destination_.Exact(column, destination_.Name(column.name)));
      known.push_back(destination_.Name(column.name) + " IS NOT NULL");
    }
    return destination_.Number(
        fmt::format("SELECT SUM(n - 1) FROM (SELECT {}(*) AS n FROM {}{} GROUP BY {}) g", count_,
                    table_, Where(known), Join(groups)));
  }

  /// As which type the values compare. One that the engine lacks is stored as text.
  TypePtr ComparedAs(const StoredColumn& column) const {
    const Family family = column.holds.family;
    if (family == Family::kDecimal) return arrow::decimal128(kMaxDecimalDigits, 0);
    if (column.holds.type) return column.holds.type;
    const auto written = FindName(NamesOf(layout_.written), column.name);
    if (!written) return arrow::utf8();
    const SinkColumn& given = plan_.columns[layout_.positions[*written]];
    return MeaningOf(given, plan_) == Meaning::kNumber ? arrow::float64() : given.type;
  }

  static bool IsNumber(const TypePtr& type) {
    return arrow::is_numeric(type->id()) || type->id() == Type::DECIMAL128;
  }

  Result<std::string> Bound(const StoredColumn& column, const TypePtr& type,
                            const std::string& text) {
    if (IsNumber(type)) {
      const auto single = type->id() == Type::FLOAT ? ParseNumber<float>(text) : std::nullopt;
      const auto number = ParseDigits(single ? FloatText(static_cast<double>(*single)) : text);
      if (number) return arrow::is_floating(type->id()) ? number->Text() + "e0" : number->Text();
    } else if (type->id() == Type::DATE32 || type->id() == Type::TIMESTAMP) {
      if (const auto time = ParseIsoTime(text))
        return destination_.BindTime(column, time->micros, type, parameters_);
    } else {
      return destination_.Bind(text, parameters_);
    }
    return Fail(ErrorKind::kUsage, "'{}' in expect.range is not a {}, as column '{}' is",
                Excerpt(text), IsNumber(type) ? "number" : "date or time", column.name);
  }

  Result<std::string> Outside(const ExpectedRange& range) {
    ARROW_ASSIGN_OR_RAISE(const StoredColumn column, Find(range.column));
    const TypePtr type = ComparedAs(column);
    std::string value = destination_.Name(column.name);
    const bool is_postgres = destination_.engine() == Engine::kPostgres;
    const Family family = column.holds.family;
    if (IsNumber(type) &&
        (family == Family::kText || family == Family::kAnything || column.sql_type == "money")) {
      const bool is_mysql = destination_.engine() == Engine::kMysql;
      const char* others = destination_.engine() == Engine::kSqlServer ? "float" : "numeric";
      value = fmt::format("CAST({} AS {})", value, is_mysql ? "DOUBLE" : others);
    } else if (is_postgres && family == Family::kDate) {
      value += "::timestamp";
    }
    Names conditions = {"1 = 0"};
    for (const auto& [relation, text] : {std::pair("<", range.min), {">", range.max}}) {
      if (!text) continue;
      ARROW_ASSIGN_OR_RAISE(const std::string bound, Bound(column, type, *text));
      conditions.push_back(fmt::format("{} {} {}", value, relation, bound));
    }
    return Join(conditions, " OR ");
  }

  Destination& destination_;
  const SinkPlan& plan_;
  const Layout& layout_;
  std::string table_;
  std::string count_;
  Names parameters_;
};

}  // namespace

Result<Findings> Examine(Destination& destination, const TableName& table, const SinkPlan& plan,
                         const Layout& layout, const Expectations& expectations) {
  return Examiner(destination, table, plan, layout).Run(expectations);
}

}  // namespace lakefeed::db::sink
