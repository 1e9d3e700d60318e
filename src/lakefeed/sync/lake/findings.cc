#include "lakefeed/sync/lake/findings.h"

#include <algorithm>
#include <utility>

#include "lakefeed/db/filter.h"
#include "lakefeed/delta/log/schema.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/delta/scan/scan.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/format/settings.h"
#include "lakefeed/history/read.h"
#include "lakefeed/sync/lake/repeats.h"

namespace lakefeed::sync {
namespace {

/// The columns that expectations name, each once.
class NamedColumns {
 public:
  explicit NamedColumns(SchemaPtr table) : table_(std::move(table)) {}

  Result<int> PositionOf(const std::string& name) {
    const Names all = table_->field_names();
    auto index = FindName(all, name);
    if (!index) index = FindName(all, history::StoredName(name));
    if (!index) {
      return Fail(ErrorKind::kUsage, "expect names '{}', but the columns are {}", name, Join(all));
    }
    if (!Contains(fields_, table_->field(*index))) fields_.push_back(table_->field(*index));
    return static_cast<int>(std::ranges::find(fields_, table_->field(*index)) - fields_.begin());
  }

  Result<std::vector<int>> PositionsOf(const Names& names) {
    std::vector<int> positions;
    for (const std::string& name : names) {
      ARROW_ASSIGN_OR_RAISE(positions.emplace_back(), PositionOf(name));
    }
    return positions;
  }

  SchemaPtr schema() const { return arrow::schema(fields_); }

 private:
  SchemaPtr table_;
  arrow::FieldVector fields_;
};

// A bound need not fit the column: 0.5 is a fair limit for integers, and so is 1e12.
Result<std::string> Bound(const arrow::Field& field, const std::string& text) {
  const arrow::Type::type id = field.type()->id();
  const bool exact = arrow::is_integer(id) || arrow::is_decimal(id);
  if (exact && ParseNumber<double>(text) && text.find_first_of("nN") == std::string::npos)
    return text;
  return db::BindFilter(std::nullopt, fmt::format("CAST(? AS {})", delta::TypeName(*field.type())),
                        Json::array({text}));
}

Result<expr::Expression> Outside(const db::ExpectedRange& range, const arrow::Field& field,
                                 const SchemaPtr& schema) {
  Names conditions = {"FALSE"};
  for (const auto& [bound, relation] : {std::pair(range.min, '<'), std::pair(range.max, '>')}) {
    if (!bound) continue;
    ARROW_ASSIGN_OR_RAISE(const std::string value, Bound(field, *bound));
    conditions.push_back(fmt::format("{} {} {}", Quote(field.name(), '`'), relation, value));
  }
  return expr::Expression::Predicate(Join(conditions, " OR "), {{{}, schema}});
}

}  // namespace

Result<db::Findings> Examine(const delta::Table& table, const db::Expectations& expectations,
                             const Budget& budget, Context& context) {
  NamedColumns named(table.schema());
  ARROW_ASSIGN_OR_RAISE(const auto not_null, named.PositionsOf(expectations.not_null));
  std::vector<std::vector<int>> unique;
  for (const Names& names : expectations.unique) {
    ARROW_ASSIGN_OR_RAISE(unique.emplace_back(), named.PositionsOf(names));
  }
  std::vector<expr::Expression> outside;
  for (const db::ExpectedRange& range : expectations.ranges) {
    ARROW_ASSIGN_OR_RAISE(const int column, named.PositionOf(range.column));
    auto test = Outside(range, *named.schema()->field(column), named.schema());
    ARROW_RETURN_NOT_OK(About(fmt::format("the range of '{}'", range.column), test.status()));
    outside.push_back(std::move(*test));
  }
  Names columns = named.schema()->field_names();
  if (columns.empty()) columns.push_back(table.schema()->field(0)->name());
  ARROW_ASSIGN_OR_RAISE(
      const history::RowSource rows,
      history::Read(table,
                    {.current = history::HasSettings(table.snapshot().metadata.configuration),
                     .columns = columns,
                     .budget = budget},
                    context));
  context.progress().Begin("Checking", 0);
  db::Findings findings{.nulls = std::vector<int64_t>(not_null.size()),
                        .outside = std::vector<int64_t>(outside.size())};
  ARROW_RETURN_NOT_OK(ForEachBatch(*rows.open(), [&](const BatchPtr& batch) {
    findings.rows += batch->num_rows();
    context.progress().Advance(batch->num_rows());
    for (size_t i = 0; i < not_null.size(); ++i)
      findings.nulls[i] += batch->column(not_null[i])->null_count();
    for (size_t i = 0; i < outside.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr hits,
                            outside[i].Evaluate(batch->columns(), batch->num_rows()));
      findings.outside[i] += As<arrow::BooleanArray>(*hits).true_count();
    }
    return context.cancellation().Check();
  }));
  for (const std::vector<int>& key : unique) {
    ARROW_ASSIGN_OR_RAISE(const RowSet repeated, FindRepeated(rows.open, findings.rows, key, budget,
                                                              context.cancellation()));
    findings.repeats.push_back(repeated.Count());
  }
  return findings;
}

Result<int64_t> CountWhere(const delta::Table& table, const std::string& where,
                           const Budget& budget) {
  ARROW_ASSIGN_OR_RAISE(const delta::Filter filter, delta::MakeFilter(table.snapshot(), where));
  if (!filter) return delta::CountLiveRows(table);
  int64_t count = 0;
  const SchemaPtr fields = arrow::schema({table.schema()->field(filter->inputs().front())});
  ARROW_RETURN_NOT_OK(
      ForEachBatch(*delta::Scan(table, fields, filter, budget), [&](const BatchPtr& batch) {
        count += batch->num_rows();
        return Status::OK();
      }));
  return count;
}

}  // namespace lakefeed::sync
