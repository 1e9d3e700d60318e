#include "lakefeed/history/takeover/drop_in.h"

#include <utility>

#include "lakefeed/db/whole_scan.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/history/load/attempts.h"
#include "lakefeed/history/takeover/column_list.h"
#include "lakefeed/history/takeover/latest_keys.h"
#include "lakefeed/history/takeover/target.h"
#include "lakefeed/storage/options.h"

namespace lakefeed::history {
namespace {

RowSource Held(const SchemaPtr& schema, arrow::RecordBatchVector batches) {
  return {schema, [schema, batches = std::move(batches)] {
            return MakeReader(schema, [batches, next = size_t{0}]() mutable -> Result<BatchPtr> {
              return next < batches.size() ? batches[next++] : nullptr;
            });
          }};
}

Result<BatchPtr> Labelled(const BatchPtr& rows, const std::string& difference) {
  ARROW_ASSIGN_OR_RAISE(
      const ArrayPtr labels,
      arrow::MakeArrayFromScalar(arrow::StringScalar(difference), rows->num_rows()));
  return rows->AddColumn(rows->num_columns(), "difference", labels);
}

Status RemoveTree(storage::Storage& folder, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const auto files, folder.ListFiles(name, [](const auto&) { return true; }));
  for (const storage::FileInfo& file : files) ARROW_RETURN_NOT_OK(folder.Remove(file.path));
  return files.empty() ? folder.Remove(name) : Status::OK();
}

}  // namespace

Result<Json> DescribeColumns(const LoadOptions& options, Context& context) {
  db::Selector selector = options.selector;
  selector.shows_row_version = true;
  selector.old_types = true;
  ARROW_ASSIGN_OR_RAISE(const auto source,
                        db::OpenSource(options.source, selector, context.cancellation()));
  const db::Relation& relation = source->relation();
  Json columns = Json::array();
  for (const db::Column& column : relation.columns) {
    Json& entry = columns.emplace_back(ListEntry(relation, column, *column.type));
    entry["type"] = column.type_follows_data ? "" : delta::TypeName(*column.type);
    entry["is_row_version"] = column.is_row_version;
  }
  return Json{{"columns", std::move(columns)},
              {"key", relation.key},
              {"row_version", relation.row_version}};
}

Result<RowSource> QueryRows(const LoadOptions& options, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const auto source,
                        db::OpenSource(options.source, options.selector, context.cancellation()));
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, db::ReadAll(*source, Budget(), context));
  ARROW_ASSIGN_OR_RAISE(arrow::RecordBatchVector batches, rows->ToRecordBatches());
  return Held(rows->schema(), std::move(batches));
}

Result<RowSource> CheckLatestKeys(const LoadOptions& options, bool repair, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const Target target, FindTarget(options));
  ARROW_ASSIGN_OR_RAISE(const auto claim, repair ? Claim::Make(options, context) : nullptr);
  ARROW_ASSIGN_OR_RAISE(delta::Table table, delta::Table::Open(target.storage));
  ARROW_ASSIGN_OR_RAISE(HistoryTable history, HistoryTable::From(std::move(table)));
  if (history.inherited) {
    Names names = options.key.value_or(Names());
    names.push_back(options.delta_column);
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields, delta::SelectFields(history.data_schema, names));
    history.settings.key = fields->field_names();
    history.settings.heritage = {history.settings.key.back()};
    history.settings.key.pop_back();
  }
  if (!target.folder || history.settings.key.empty()) {
    return Fail(ErrorKind::kUsage, "{} was loaded without a key; load it with one first",
                history.table.location());
  }
  const Workspace workspace(Budget(), context);
  const LatestKeys keys(workspace, *target.folder, history);
  ARROW_ASSIGN_OR_RAISE(const auto differences, keys.Differences());
  ARROW_ASSIGN_OR_RAISE(const BatchPtr extra,
                        Labelled(differences.first, "added in persisted data"));
  ARROW_ASSIGN_OR_RAISE(const BatchPtr missing,
                        Labelled(differences.second, "missing in persisted data"));
  if (repair && extra->num_rows() + missing->num_rows() > 0) ARROW_RETURN_NOT_OK(keys.Repair());
  return Held(extra->schema(), {extra, missing});
}

Result<Json> PerformOnFile(std::string_view operation, const Json& arguments) {
  Arguments in(arguments);
  const std::string location = in.Text("folder").value_or("");
  const std::string name = in.Text("name").value_or("");
  const std::string text = in.Text("text").value_or("");
  const StringMap options = storage::TakeOptions(in);
  ARROW_RETURN_NOT_OK(in.Finish());
  ARROW_ASSIGN_OR_RAISE(const auto folder, storage::OpenStorage(location, options));
  const auto as_json = [](const auto& value) { return Json(value); };
  const auto done = [](const Status& status) { return status.ok() ? Result<Json>(true) : status; };
  if (operation == "write") return done(folder->Put(name, text, storage::Durability::kDurable));
  if (operation == "create")
    return folder->PutIfAbsent(name, text, storage::Durability::kDurable).Map(as_json);
  if (operation == "remove") return done(folder->Remove(name));
  if (operation == "remove_tree") return done(RemoveTree(*folder, name));
  if (operation == "list") return folder->List(name).Map(as_json);
  const Result<Json> found =
      operation == "read"
          ? folder->Read(name).Map(as_json)
          : folder->Stat(name).Map([](const auto& file) { return Json(file.modified_ms); });
  return IsKind(found.status(), ErrorKind::kNotFound) ? Json() : found;
}

}  // namespace lakefeed::history
