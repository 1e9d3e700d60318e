#include "lakefeed/delta/log/action_json.h"

namespace lakefeed::delta {
namespace {

template <typename T>
void SetIfPresent(Json& object, const char* name, const std::optional<T>& value) {
  if (value) object[name] = *value;
}

Json ToJson(const TextPairs& pairs) {
  Json object = Json::object();
  for (const auto& [name, value] : pairs) object[name] = OrNull(value);
  return object;
}

Json ToJson(const Protocol& protocol) {
  Json json = {{"minReaderVersion", protocol.min_reader_version},
               {"minWriterVersion", protocol.min_writer_version}};
  if (protocol.min_reader_version >= 3) json["readerFeatures"] = protocol.reader_features;
  if (protocol.min_writer_version >= 7) json["writerFeatures"] = protocol.writer_features;
  return json;
}

Json ToJson(const Metadata& metadata) {
  Json json = {{"id", metadata.id}};
  SetIfPresent(json, "name", metadata.name);
  SetIfPresent(json, "description", metadata.description);
  json["format"] = {{"provider", metadata.format}, {"options", Json::object()}};
  json["schemaString"] = metadata.schema_string;
  json["partitionColumns"] = metadata.partition_columns;
  SetIfPresent(json, "createdTime", metadata.created_time_ms);
  json["configuration"] = metadata.configuration;
  return json;
}

Json ToJson(const Txn& txn) {
  Json json = {{"appId", txn.app_id}, {"version", txn.version}};
  SetIfPresent(json, "lastUpdated", txn.last_updated_ms);
  return json;
}

Json ToJson(const DeletionVector& vector) {
  Json json = {{"storageType", vector.storage_type}, {"pathOrInlineDv", vector.path_or_inline}};
  SetIfPresent(json, "offset", vector.offset);
  json["sizeInBytes"] = vector.size_in_bytes;
  json["cardinality"] = vector.cardinality;
  return json;
}

Json FileJson(const DataFile& file) {
  Json json = {{"path", file.path},
               {"partitionValues", ToJson(file.partition_values)},
               {"size", file.size},
               {"dataChange", file.data_change}};
  if (!file.tags.empty()) json["tags"] = ToJson(file.tags);
  if (file.deletion_vector) json["deletionVector"] = ToJson(*file.deletion_vector);
  SetIfPresent(json, "baseRowId", file.base_row_id);
  SetIfPresent(json, "defaultRowCommitVersion", file.default_row_commit_version);
  return json;
}

Json AddJson(const DataFile& file) {
  Json json = FileJson(file);
  json["modificationTime"] = file.time_ms;
  if (!file.stats.empty()) json["stats"] = file.stats;
  SetIfPresent(json, "clusteringProvider", file.clustering_provider);
  return json;
}

Json RemoveJson(const DataFile& file) {
  Json json = FileJson(file);
  json["deletionTimestamp"] = file.time_ms;
  json["extendedFileMetadata"] = file.size > 0;
  return json;
}

}  // namespace

Status ForEachAction(const Actions& actions,
                     const std::function<Status(const char*, const Json&)>& body) {
  if (!actions.commit_info.is_null()) ARROW_RETURN_NOT_OK(body("commitInfo", actions.commit_info));
  if (actions.protocol) ARROW_RETURN_NOT_OK(body("protocol", ToJson(*actions.protocol)));
  if (actions.metadata) ARROW_RETURN_NOT_OK(body("metaData", ToJson(*actions.metadata)));
  for (const Txn& txn : actions.txns) ARROW_RETURN_NOT_OK(body("txn", ToJson(txn)));
  for (const DomainMetadata& domain : actions.domains) {
    ARROW_RETURN_NOT_OK(body("domainMetadata", {{"domain", domain.domain},
                                                {"configuration", domain.configuration},
                                                {"removed", domain.removed}}));
  }
  for (const DataFile& file : actions.removes)
    ARROW_RETURN_NOT_OK(body("remove", RemoveJson(file)));
  for (const DataFile& file : actions.adds) ARROW_RETURN_NOT_OK(body("add", AddJson(file)));
  for (const DataFile& file : actions.change_files)
    ARROW_RETURN_NOT_OK(body("cdc", FileJson(file)));
  return Status::OK();
}

std::string FormatActions(const Actions& actions) {
  std::string text;
  std::ignore = ForEachAction(actions, [&](const char* name, const Json& body) {
    text += fmt::format("{{\"{}\":{}}}\n", name, DumpJson(body));
    return Status::OK();
  });
  return text;
}

}  // namespace lakefeed::delta
