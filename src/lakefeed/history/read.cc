#include "lakefeed/history/read.h"

#include <utility>

#include "lakefeed/core/arguments.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/views/current.h"
#include "lakefeed/history/views/validity.h"

namespace lakefeed::history {
namespace {

Result<SchemaPtr> Chosen(const SchemaPtr& available, const Names& wanted, const Names& usual) {
  return delta::SelectFields(available, wanted.empty() ? usual : wanted);
}

Result<RowSource> ReadAll(const delta::Table& table, const ReadOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields,
                        Chosen(table.schema(), options.columns, table.schema()->field_names()));
  ARROW_ASSIGN_OR_RAISE(RowSpace space, RowSpace::Make(table, table.snapshot().files));
  return RowSource{fields, [space = std::move(space), fields, budget = options.budget] {
                     return space.Stream(budget, fields, fields,
                                         [](const BatchPtr& batch, int64_t) { return batch; });
                   }};
}

Result<RowSource> ReadCurrent(const Workspace& workspace, const HistoryTable& history,
                              const ReadOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields, Chosen(history.table.schema(), options.columns,
                                                       history.data_schema->field_names()));
  ARROW_ASSIGN_OR_RAISE(
      CurrentRows found,
      FindCurrentRows(workspace, history, options.as_of_micros.value_or(kMaxMicros)));
  const auto current = std::make_shared<const CurrentRows>(std::move(found));
  return RowSource{fields, [current, fields, budget = options.budget] {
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
                               const ReadOptions& options) {
  const Names added = {kValidFromColumn, kValidToColumn};
  arrow::FieldVector available = history.table.schema()->fields();
  Names wanted = options.columns.empty() ? history.data_schema->field_names() : options.columns;
  for (const std::string& name : added) {
    available.push_back(arrow::field(name, InstantType()));
    wanted.push_back(name);
  }
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields,
                        delta::SelectFields(arrow::schema(available), wanted));
  Names stored = fields->field_names();
  std::erase_if(stored, [&](const std::string& name) { return Contains(added, name); });
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr read, SystemAnd(history, stored));
  ARROW_ASSIGN_OR_RAISE(Validity validity, Validity::Find(workspace, history));
  const std::optional<int64_t> at =
      options.current ? options.as_of_micros.value_or(kMaxMicros) : options.as_of_micros;
  return RowSource{fields,
                   [validity = std::move(validity), read, fields, at, budget = options.budget] {
                     return validity.space().Stream(
                         budget, read, fields,
                         [step = validity.MakeStep(), fields, at](
                             const BatchPtr& batch, int64_t first) -> Result<BatchPtr> {
                           ARROW_ASSIGN_OR_RAISE(const BatchPtr dated, step(batch, first));
                           return KeepValid(dated, at, fields);
                         });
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
  const Workspace workspace(options.budget, context);
  return options.validity ? ReadValidity(workspace, history, options)
                          : ReadCurrent(workspace, history, options);
}

}  // namespace

Result<ReadOptions> ParseReadOptions(const Json& arguments) {
  Arguments in(arguments);
  ReadOptions options{.current = in.Flag("current").value_or(false),
                      .validity = in.Flag("validity").value_or(false),
                      .columns = in.List("columns").value_or(Names()),
                      .limit = in.Number<int64_t>("limit")};
  if (const auto time = in.Text("as_of")) {
    if (options.current) return Fail(ErrorKind::kUsage, "give --current or --as-of, not both");
    ARROW_ASSIGN_OR_RAISE(options.as_of_micros, ParseInstant(*time));
  }
  ARROW_ASSIGN_OR_RAISE(options.budget, Budget::Make(in.Size("memory"), std::nullopt));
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
