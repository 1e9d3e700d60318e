#include "lakefeed/history/describe.h"

#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/log/partition_values.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/delta/write/data_writer.h"
#include "lakefeed/history/index/key_index.h"
#include "lakefeed/history/load/shaper.h"
#include "lakefeed/history/log/log_plan.h"
#include "lakefeed/storage/location.h"

namespace lakefeed::history {
namespace {

Json DescribeHistory(const HistoryTable& history) {
  const auto index = OpenKeyIndex(history.table, history.settings.key);
  const auto horizon = history.settings.pruned_before_micros;
  const bool has_rows = index && index->facts.last_timestamp_micros > 0;
  return {
      {"source", history.inherited ? "sql2deltalake, not yet taken over" : history.settings.source},
      {"key", history.settings.key},
      {"mirror", history.settings.mirror},
      {"options", ToJson(history.settings.shape)},
      {"dropped_columns", history.settings.dropped_columns},
      {"pruned_before", horizon ? Json(FormatInstant(*horizon)) : Json()},
      {"current_tables", history.settings.current_tables},
      {"current_rows", index ? Json(index->facts.live_rows) : Json()},
      {"last_change", has_rows ? Json(FormatInstant(index->facts.last_timestamp_micros)) : Json()}};
}

std::pair<std::string, std::string> Detection(const Plan& plan) {
  if (plan.key.empty()) {
    return {"compare", "there is no key, so any change causes a full load; --key avoids that"};
  }
  if (plan.version && plan.by_version) {
    return {"version", fmt::format("each load reads the key and {}, then only the changed rows",
                                   plan.version->name)};
  }
  return {"compare", "each load reads every row and appends the changed ones"};
}

// Rights on columns and row security show only when a row is really read.
Status TryReading(db::Source& source, const Plan& plan, const Cancellation& cancellation) {
  const Shaper shaper(plan, Shaper::Input::kSourceRows);
  ARROW_ASSIGN_OR_RAISE(const db::RowStreams streams,
                        source.Scan({.columns = shaper.scan_columns(),
                                     .filter = plan.settings.shape.filter,
                                     .batch_bytes = 1}));
  return streams.front()->Next(cancellation).status();
}

// It has a source of its own, since a refusal can spoil a transaction.
std::string LogVerdict(const LoadOptions& options, const Plan& plan, Context& context) {
  const auto source = db::OpenSource(options.source, options.selector, context.cancellation());
  if (source.ok() && db::TracksKeys(options.source)) {
    const auto position = (*source)->TrackingPosition(plan.settings.shape.filter);
    return position.ok() ? "can be followed" : UserMessage(position.status());
  }
  const auto logged =
      source.ok() ? (*source)->DescribeLog(RequestFor(PlanForLog(plan))) : source.status();
  if (!logged.ok()) return UserMessage(logged.status());
  return "can be followed" + ((*logged)->caveat.empty() ? "" : ", but " + (*logged)->caveat);
}

Result<Json> DescribePlan(const Plan& plan, db::Source& source, Context& context) {
  ARROW_RETURN_NOT_OK(TryReading(source, plan, context.cancellation()));
  const db::Relation& relation = source.relation();
  Json columns = Json::array();
  for (const ColumnPlan& column : plan.columns) {
    columns.push_back(
        {{"name", column.source_name},
         {"source_type", column.source ? relation.columns[column.source->column].source_type : ""},
         {"stored_as", column.field->name()},
         {"type", delta::TypeName(*column.field->type())}});
  }
  const auto [detect, reason] = Detection(plan);
  return Json{{"name", relation.label},
              {"kind", relation.kind},
              {"estimated_rows", relation.estimated_rows},
              {"key", plan.settings.key},
              {"detect", detect},
              {"reason", reason},
              {"columns", std::move(columns)}};
}

}  // namespace

Result<Json> DescribeTable(const delta::Table& table) {
  const delta::Snapshot& snapshot = table.snapshot();
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, delta::CountLiveRows(table));
  int64_t bytes = 0;
  int64_t vectors = 0;
  for (const delta::DataFile& file : snapshot.files) {
    bytes += file.size;
    vectors += file.deletion_vector ? 1 : 0;
  }
  Json transactions = Json::object();
  for (const delta::Txn& txn : snapshot.txns) transactions[txn.app_id] = txn.version;
  Json domains = Json::object();
  for (const delta::DomainMetadata& domain : snapshot.domains)
    domains[domain.domain] = domain.configuration;
  Json columns = Json::array();
  for (const auto& field : snapshot.schema->fields()) {
    columns.push_back({{"name", field->name()}, {"type", delta::TypeName(*field->type())}});
    if (const auto comment = StringMember(delta::FieldMetadata(*field), "comment"))
      columns.back()["comment"] = *comment;
  }
  Json info = {{"location", table.location()},
               {"version", snapshot.version},
               {"rows", rows},
               {"files", snapshot.files.size()},
               {"bytes", bytes},
               {"reader_version", snapshot.protocol.min_reader_version},
               {"writer_version", snapshot.protocol.min_writer_version},
               {"reader_features", snapshot.protocol.reader_features},
               {"writer_features", snapshot.protocol.writer_features},
               {"id", snapshot.metadata.id},
               {"name", OrNull(snapshot.metadata.name)},
               {"description", OrNull(snapshot.metadata.description)},
               {"deletion_vectors", vectors},
               {"clustering_columns", delta::ClusteringNames(snapshot)},
               {"transactions", std::move(transactions)},
               {"domains", std::move(domains)},
               {"schema", ParseJson(snapshot.metadata.schema_string)},
               {"partition_columns", snapshot.metadata.partition_columns},
               {"columns", std::move(columns)},
               {"properties", snapshot.metadata.configuration}};
  if (const auto history = HistoryTable::From(table); history.ok())
    info.update(DescribeHistory(*history));
  return info;
}

Result<Json> DescribeFiles(const delta::Table& table, const std::string& where) {
  ARROW_ASSIGN_OR_RAISE(const delta::Filter filter, delta::MakeFilter(table.snapshot(), where));
  const delta::Mapping mapping = delta::MappingOf(table.snapshot());
  const std::string root = table.storage()->AbsoluteLocation();
  Json files = Json::array();
  for (const delta::DataFile& file : delta::FilesThatMayMatch(table.snapshot(), filter)) {
    Json partition = Json::object();
    for (const int column : delta::PartitionColumns(table.snapshot())) {
      const arrow::Field& field = *table.schema()->field(column);
      for (const auto& [name, value] : file.partition_values) {
        if (name == delta::PhysicalName(field, mapping)) partition[field.name()] = OrNull(value);
      }
    }
    const std::string path = file.DecodedPath();
    const auto& vector = file.deletion_vector;
    files.push_back({{"path", path},
                     {"location", path.starts_with('/') || storage::IsRemote(path)
                                      ? path
                                      : fmt::format("{}/{}", root, path)},
                     {"size", file.size},
                     {"partition_values", std::move(partition)},
                     {"stats", file.stats},
                     {"deleted_rows", vector ? vector->cardinality : 0}});
  }
  return files;
}

Result<Json> DescribeSource(const LoadOptions& options, Context& context) {
  ARROW_ASSIGN_OR_RAISE(Json report, db::DescribeServer(options.source, context.cancellation()));
  if (options.selector.table.empty() && options.selector.query.empty()) return report;
  ARROW_ASSIGN_OR_RAISE(auto source,
                        db::OpenSource(options.source, options.selector, context.cancellation()));
  const auto plan = MakePlan(options, *source, nullptr, context);
  auto table = plan.ok() ? DescribePlan(*plan, *source, context) : plan.status();
  ARROW_RETURN_NOT_OK(About(source->relation().label, table.status()));
  source.reset();
  if (report.contains("log")) (*table)["log"] = LogVerdict(options, *plan, context);
  report["table"] = std::move(*table);
  return report;
}

}  // namespace lakefeed::history
