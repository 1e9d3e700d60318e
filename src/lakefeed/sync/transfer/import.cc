#include <utility>

#include <arrow/compute/cast.h>

#include "lakefeed/db/sink.h"
#include "lakefeed/db/source.h"
#include "lakefeed/delta/log/table.h"
#include "lakefeed/delta/perform.h"
#include "lakefeed/delta/write/input.h"
#include "lakefeed/storage/location.h"
#include "lakefeed/storage/options.h"
#include "lakefeed/sync/parse/parse.h"
#include "lakefeed/sync/plan/names.h"
#include "lakefeed/sync/transfer/places.h"
#include "lakefeed/sync/transfer/transfer.h"

namespace lakefeed::sync {
namespace {

struct Request {
  FilePlace file;
  files::InputOptions options;
  Endpoint destination;
  db::TableName table;
  bool replace = false;
};

Result<int64_t> ImportIntoDelta(Request request, Context& context) {
  const std::string location = LocationOf(request.destination.locator, request.table);
  StringMap storage_options = request.destination.storage_options;
  if (storage::IsRemote(location) && storage_options.empty()) {
    storage_options = request.file.storage_options;
    request.file.table = location;
  }
  ARROW_ASSIGN_OR_RAISE(auto storage, storage::OpenStorage(location, storage_options));
  ARROW_ASSIGN_OR_RAISE(const delta::Table table, delta::Table::OpenOrEmpty(std::move(storage)));
  request.options.table_schema = table.schema();
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, OpenRows(request.file, request.options, context));
  const Json arguments = {{"target", location},
                          {"storage_options", storage_options},
                          {"mode", request.replace ? "overwrite" : "append"}};
  ARROW_ASSIGN_OR_RAISE(const Json result, delta::PerformWrite(arguments, rows, context));
  return IntMember(result, "inserted").value_or(0);
}

/// Null where the declaration leaves it to the values.
Result<TypePtr> DeclaredType(db::Engine engine, db::Source& table, int index) {
  const db::Column& column = table.relation().columns[index];
  if (!column.type_follows_data || column.is_character) return column.type;
  if (engine != db::Engine::kSqlite) return nullptr;
  // SQLite would store '1,5' in a REAL column as it stands. No row is looked at here.
  ARROW_ASSIGN_OR_RAISE(const auto types, table.InferTypes({index}, "0"));
  // Its TIMESTAMP takes times with a zone and without.
  return types[0]->id() == arrow::Type::TIMESTAMP ? nullptr : types[0];
}

/// Has the file read in the types of the table's columns, and gives their names.
Result<Names> AdoptTypes(db::Engine engine, Request& request, Context& context) {
  ARROW_ASSIGN_OR_RAISE(
      const auto table,
      db::OpenSource(request.destination.locator, {.table = db::QuoteTable(engine, request.table)},
                     context.cancellation()));
  Names names;
  arrow::FieldVector fields;
  for (const db::Column& column : table->relation().columns) {
    ARROW_ASSIGN_OR_RAISE(const TypePtr type,
                          DeclaredType(engine, *table, static_cast<int>(names.size())));
    names.push_back(column.name);
    if (type) fields.push_back(arrow::field(column.name, type));
  }
  request.options.table_schema = arrow::schema(std::move(fields));
  return names;
}

/// Times of day go as text, as they do from a database.
Result<SchemaPtr> SchemaToWrite(const arrow::Schema& read) {
  arrow::FieldVector fields = read.fields();
  for (auto& field : fields) {
    const arrow::Type::type id = field->type()->id();
    if (id == arrow::Type::NA || arrow::is_time(id)) field = field->WithType(arrow::utf8());
  }
  return delta::SchemaFor(arrow::Schema(std::move(fields)));
}

/// `known` is empty for a new table.
Result<db::SinkPlan> Plan(const arrow::Schema& schema, const Names& known, bool replace) {
  db::SinkPlan plan{.merging = replace ? db::Merging::kReplaceAll : db::Merging::kInsert};
  for (const auto& field : schema.fields()) {
    if (!known.empty() && !FindName(known, field->name())) {
      return Fail(ErrorKind::kData,
                  "the file has a column '{}', but the table's are {}; rename it, or add it to "
                  "the table",
                  Excerpt(field->name()), Join(known));
    }
    plan.columns.push_back({field->name(), field->type()});
  }
  return plan;
}

Result<int64_t> Write(arrow::RecordBatchReader& rows, const SchemaPtr& schema, db::Sink& sink,
                      Context& context) {
  context.progress().Begin("Writing", 0);
  int64_t count = 0;
  ARROW_RETURN_NOT_OK(ForEachBatch(rows, [&](const BatchPtr& batch) {
    arrow::ArrayVector columns;
    for (int i = 0; i < schema->num_fields(); ++i) {
      ArrayPtr values = batch->column(i);
      if (arrow::is_time(values->type_id())) {
        ARROW_ASSIGN_OR_RAISE(values, arrow::compute::Cast(*values, arrow::utf8()));
      }
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                            delta::ConformColumn(values, *schema->field(i)));
    }
    count += batch->num_rows();
    context.progress().Advance(batch->num_rows());
    return sink.Write(arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns)));
  }));
  ARROW_RETURN_NOT_OK(sink.Apply());
  ARROW_RETURN_NOT_OK(context.cancellation().Check());
  ARROW_RETURN_NOT_OK(sink.Commit({}));
  return count;
}

Result<int64_t> ImportIntoDatabase(db::Engine engine, Request request, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const auto sink, db::OpenSink(request.destination.locator, request.table,
                                                      {.budget = request.options.budget}, context));
  ARROW_ASSIGN_OR_RAISE(const Names known,
                        sink->exists() ? AdoptTypes(engine, request, context) : Names());
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, OpenRows(request.file, request.options, context));
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, SchemaToWrite(*rows->schema()));
  ARROW_ASSIGN_OR_RAISE(const db::SinkPlan plan, Plan(*schema, known, request.replace));
  ARROW_RETURN_NOT_OK(sink->Prepare(plan));
  return Write(*rows, schema, *sink, context);
}

}  // namespace

Result<int64_t> Import(const Json& arguments, Context& context) {
  Arguments in(arguments);
  Request request{.file = {in.Text("file").value_or(""), "", storage::TakeOptions(in)},
                  .table = SplitName(in.Text("table").value_or("")).table,
                  .replace = in.Flag("replace").value_or(false)};
  ARROW_ASSIGN_OR_RAISE(request.options, TakeInputOptions(in));
  ARROW_ASSIGN_OR_RAISE(request.destination, ParseEndpoint(in.Take("destination")));
  if (request.table.name.empty()) in.Reject("the table's name is missing");
  ARROW_RETURN_NOT_OK(in.Finish());
  if (request.table.schema.empty()) request.table.schema = request.destination.default_schema;
  const std::optional<db::Engine> engine = request.destination.engine;
  return engine ? ImportIntoDatabase(*engine, std::move(request), context)
                : ImportIntoDelta(std::move(request), context);
}

}  // namespace lakefeed::sync
