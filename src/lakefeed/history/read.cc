#include "lakefeed/history/read.h"

#include <utility>

#include "lakefeed/core/arguments.h"
#include "lakefeed/delta/scan/scan.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/views/current.h"
#include "lakefeed/history/views/validity.h"

namespace lakefeed::history {
namespace {

Result<delta::Filter> FilterOver(const SchemaPtr& available, const ReadOptions& options) {
  const expr::Scope scope = {{{}, available}};
  delta::Filter filter;
  if (!options.where.empty()) {
    ARROW_ASSIGN_OR_RAISE(filter, expr::Expression::Predicate(options.where, scope));
  }
  if (options.arrow_filter.empty()) return filter;
  ARROW_ASSIGN_OR_RAISE(const auto pushed,
                        expr::Expression::FromArrow(options.arrow_filter, scope));
  return filter ? expr::Expression::And(*filter, pushed) : pushed;
}

Result<RowSource> ReadAll(const delta::Table& table, const ReadOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields,
                        options.columns.empty()
                            ? table.schema()
                            : delta::SelectFields(table.schema(), options.columns));
  ARROW_ASSIGN_OR_RAISE(const delta::Filter filter, FilterOver(table.schema(), options));
  return RowSource{
      fields, [=, budget = options.budget] { return delta::Scan(table, fields, filter, budget); }};
}

Result<RowSource> ReadCurrent(const Workspace& workspace, const HistoryTable& history,
                              const SchemaPtr& fields, int64_t at) {
  ARROW_ASSIGN_OR_RAISE(CurrentRows found, FindCurrentRows(workspace, history, at));
  const auto current = std::make_shared<const CurrentRows>(std::move(found));
  return RowSource{fields, [current, fields, budget = workspace.budget] {
                     return current->space.Stream(budget, fields, fields,
                                                  [current](const BatchPtr& batch, int64_t first) {
                                                    return current->KeepLive(batch, first);
                                                  });
                   }};
}

Result<BatchPtr> KeepValid(const BatchPtr& batch, std::optional<int64_t> at,
                           const SchemaPtr& fields) {
  const SystemValues system(*batch);
  const auto& ends = As<arrow::TimestampArray>(*batch->column(batch->num_columns() - 1));
  const BatchPtr chosen = arrow::RecordBatch::Make(fields, batch->num_rows(),
                                                   ColumnsNamed(*batch, fields->field_names()));
  return KeepRows(chosen, [&](int64_t row) {
    if (system.IsDeleted(row)) return false;
    return !at || (system.Timestamp(row) <= *at && (ends.IsNull(row) || ends.Value(row) > *at));
  });
}

Result<RowSource> ReadValidity(const Workspace& workspace, const HistoryTable& history,
                               const SchemaPtr& fields, std::optional<int64_t> at) {
  Names stored = fields->field_names();
  std::erase_if(stored, [](const std::string& name) {
    return name == kValidFromColumn || name == kValidToColumn;
  });
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr read, SystemAnd(history, stored));
  ARROW_ASSIGN_OR_RAISE(Validity validity, Validity::Find(workspace, history));
  return RowSource{fields,
                   [validity = std::move(validity), read, fields, at, budget = workspace.budget] {
                     return validity.space().Stream(
                         budget, read, fields,
                         [step = validity.MakeStep(), fields, at](
                             const BatchPtr& batch, int64_t first) -> Result<BatchPtr> {
                           ARROW_ASSIGN_OR_RAISE(const BatchPtr dated, step(batch, first));
                           return KeepValid(dated, at, fields);
                         });
                   }};
}

// The filter comes after the choice of rows: an older version of a row that passes is not current.
Result<RowSource> ReadView(const HistoryTable& history, const ReadOptions& options,
                           Context& context) {
  const Workspace workspace(options.budget, context);
  ARROW_RETURN_NOT_OK(CheckKeyIsKnown(workspace, history));
  if (const auto horizon = history.settings.pruned_before_micros;
      horizon && options.as_of_micros.value_or(kMaxMicros) < *horizon) {
    return Fail(ErrorKind::kUsage,
                "the history of {} before {} was pruned; give that time or a later one",
                history.table.location(), FormatInstant(*horizon));
  }
  arrow::FieldVector all = history.table.schema()->fields();
  Names wanted = options.columns.empty() ? history.data_schema->field_names() : options.columns;
  for (const std::string& name :
       options.validity ? Names{kValidFromColumn, kValidToColumn} : Names()) {
    all.push_back(arrow::field(name, InstantType()));
    wanted.push_back(name);
  }
  const SchemaPtr available = arrow::schema(std::move(all));
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields, delta::SelectFields(available, wanted));
  ARROW_ASSIGN_OR_RAISE(const delta::Filter filter, FilterOver(available, options));
  const delta::Projection projection(available, fields, filter);
  const auto at =
      options.current ? options.as_of_micros.value_or(kMaxMicros) : options.as_of_micros;
  ARROW_ASSIGN_OR_RAISE(const RowSource rows,
                        options.validity ? ReadValidity(workspace, history, projection.fields(), at)
                                         : ReadCurrent(workspace, history, projection.fields(),
                                                       at.value_or(kMaxMicros)));
  if (!filter) return rows;
  return RowSource{fields, [=, passes = *filter] {
                     return delta::Filtered(rows.open(), projection, passes, fields);
                   }};
}

RowSource Limited(const RowSource& rows, int64_t limit) {
  return {rows.schema, [rows, limit] {
            return MakeReader(rows.schema,
                              [reader = rows.open(), left = limit]() mutable -> Result<BatchPtr> {
                                if (left == 0) return nullptr;
                                ARROW_ASSIGN_OR_RAISE(BatchPtr batch, reader->Next());
                                if (batch) batch = batch->Slice(0, left);
                                if (batch) left -= batch->num_rows();
                                return batch;
                              });
          }};
}

Result<RowSource> ReadUnlimited(const delta::Table& table, const ReadOptions& options,
                                Context& context) {
  if (!options.current && !options.as_of_micros && !options.validity)
    return ReadAll(table, options);
  ARROW_ASSIGN_OR_RAISE(const HistoryTable history, HistoryTable::From(table));
  if (!history.settings.mirror) return ReadView(history, options, context);
  if (!options.as_of_micros && !options.validity) return ReadAll(table, options);
  return Fail(ErrorKind::kUsage,
              "{} is a mirror, so it has no history of rows; try --version or --timestamp",
              table.location());
}

}  // namespace

Result<ReadOptions> ParseReadOptions(const Json& arguments) {
  Arguments in(arguments);
  ReadOptions options{.current = in.Flag("current").value_or(false),
                      .validity = in.Flag("validity").value_or(false),
                      .columns = in.List("columns").value_or(Names()),
                      .where = in.Text("where").value_or(""),
                      .limit = in.Number<int64_t>("limit")};
  if (const auto time = in.Text("as_of")) {
    if (options.current) return Fail(ErrorKind::kUsage, "give --current or --as-of, not both");
    ARROW_ASSIGN_OR_RAISE(options.as_of_micros, ParseInstant(*time));
  }
  ARROW_ASSIGN_OR_RAISE(options.budget, Budget::Make(in.Size("memory"), in.Number<int>("workers")));
  ARROW_RETURN_NOT_OK(in.Finish());
  return options;
}

Result<RowSource> Read(const delta::Table& table, const ReadOptions& options, Context& context) {
  if (options.limit.value_or(0) < 0) return Fail(ErrorKind::kUsage, "--limit cannot be negative");
  ARROW_ASSIGN_OR_RAISE(RowSource rows,
                        CatchExceptions([&] { return ReadUnlimited(table, options, context); }));
  return options.limit ? Limited(rows, *options.limit) : rows;
}

}  // namespace lakefeed::history
