#include "lakefeed/delta/log/checkpoint_writer.h"

#include <string_view>

#include <arrow/io/memory.h>
#include <parquet/arrow/writer.h>

#include "lakefeed/delta/log/action_json.h"
#include "lakefeed/delta/log/listing.h"

namespace lakefeed::delta {
namespace {

using arrow::field;
using arrow::Type;

constexpr int64_t kDefaultInterval = 10;
constexpr int64_t kDefaultTombstoneRetentionMs = int64_t{7} * 86'400'000;

// "Checkpoint Schema" in the protocol.
SchemaPtr CheckpointSchema() {
  const TypePtr& text = arrow::utf8();
  const TypePtr& int32 = arrow::int32();
  const TypePtr& int64 = arrow::int64();
  const TypePtr& flag = arrow::boolean();
  const TypePtr map = arrow::map(text, text);
  const TypePtr list = ListOf(text);
  const auto record = [](const char* name, const arrow::FieldVector& fields) {
    return field(name, arrow::struct_(fields));
  };
  const auto file = [&](const char* name, arrow::FieldVector fields) {
    fields.insert(fields.begin(), {field("path", text), field("partitionValues", map),
                                   field("size", int64), field("dataChange", flag)});
    fields.insert(
        fields.end(),
        {record("deletionVector",
                {field("storageType", text), field("pathOrInlineDv", text), field("offset", int32),
                 field("sizeInBytes", int32), field("cardinality", int64)}),
         field("baseRowId", int64), field("defaultRowCommitVersion", int64)});
    return record(name, fields);
  };
  return arrow::schema({
      record("txn", {field("appId", text), field("version", int64), field("lastUpdated", int64)}),
      file("add", {field("modificationTime", int64), field("stats", text), field("tags", map),
                   field("clusteringProvider", text)}),
      file("remove", {field("deletionTimestamp", int64), field("extendedFileMetadata", flag)}),
      record("metaData", {field("id", text), field("name", text), field("description", text),
                          record("format", {field("provider", text), field("options", map)}),
                          field("schemaString", text), field("partitionColumns", list),
                          field("createdTime", int64), field("configuration", map)}),
      record("protocol", {field("minReaderVersion", int32), field("minWriterVersion", int32),
                          field("readerFeatures", list), field("writerFeatures", list)}),
      record("domainMetadata",
             {field("domain", text), field("configuration", text), field("removed", flag)}),
  });
}

Status AppendJson(const Json& value, const arrow::DataType& type, arrow::ArrayBuilder& builder) {
  if (value.is_null()) return builder.AppendNull();
  switch (type.id()) {
    case Type::BOOL:
      return static_cast<arrow::BooleanBuilder&>(builder).Append(value.get<bool>());
    case Type::INT32:
      return static_cast<arrow::Int32Builder&>(builder).Append(value.get<int32_t>());
    case Type::INT64:
      return static_cast<arrow::Int64Builder&>(builder).Append(value.get<int64_t>());
    case Type::STRING:
      return static_cast<arrow::StringBuilder&>(builder).Append(
          value.get_ref<const std::string&>());
    case Type::LIST: {
      auto& list = static_cast<arrow::ListBuilder&>(builder);
      ARROW_RETURN_NOT_OK(list.Append());
      for (const Json& element : value) {
        ARROW_RETURN_NOT_OK(AppendJson(element, *arrow::utf8(), *list.value_builder()));
      }
      return Status::OK();
    }
    case Type::MAP: {
      auto& map = static_cast<arrow::MapBuilder&>(builder);
      ARROW_RETURN_NOT_OK(map.Append());
      for (const auto& [key, item] : value.items()) {
        ARROW_RETURN_NOT_OK(AppendJson(key, *arrow::utf8(), *map.key_builder()));
        ARROW_RETURN_NOT_OK(AppendJson(item, *arrow::utf8(), *map.item_builder()));
      }
      return Status::OK();
    }
    default: {
      auto& record = static_cast<arrow::StructBuilder&>(builder);
      for (int i = 0; i < type.num_fields(); ++i) {
        ARROW_RETURN_NOT_OK(AppendJson(Member(value, type.field(i)->name().c_str()),
                                       *type.field(i)->type(), *record.field_builder(i)));
      }
      return record.Append();
    }
  }
}

Result<Actions> ActionsToKeep(const Snapshot& snapshot, int64_t now_ms) {
  ARROW_ASSIGN_OR_RAISE(const auto retention_ms,
                        snapshot.DurationProperty("delta.deletedFileRetentionDuration"));
  const int64_t oldest_ms = now_ms - retention_ms.value_or(kDefaultTombstoneRetentionMs);
  Actions actions = snapshot.ToActions();
  std::erase_if(actions.removes, [&](const DataFile& file) { return file.time_ms < oldest_ms; });
  for (DataFile& file : actions.adds) file.data_change = false;
  for (DataFile& file : actions.removes) file.data_change = false;
  return actions;
}

/// Returns the number of actions written.
Result<int64_t> Encode(const Actions& actions,
                       const std::shared_ptr<arrow::io::OutputStream>& out) {
  const SchemaPtr schema = CheckpointSchema();
  const auto properties = parquet::WriterProperties::Builder()
                              .compression(arrow::Compression::SNAPPY)
                              ->enable_page_checksum()
                              ->build();
  auto* pool = arrow::default_memory_pool();
  ARROW_ASSIGN_OR_RAISE(const auto writer,
                        parquet::arrow::FileWriter::Open(*schema, pool, out, properties));
  ARROW_ASSIGN_OR_RAISE(const auto rows, arrow::RecordBatchBuilder::Make(schema, pool));
  const auto flush = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows->Flush());
    return writer->WriteRecordBatch(*batch);
  };
  int64_t count = 0;
  ARROW_RETURN_NOT_OK(ForEachAction(actions, [&](std::string_view name, const Json& body) {
    for (int i = 0; i < schema->num_fields(); ++i) {
      const arrow::Field& column = *schema->field(i);
      arrow::ArrayBuilder& builder = *rows->GetField(i);
      ARROW_RETURN_NOT_OK(column.name() == name ? AppendJson(body, *column.type(), builder)
                                                : builder.AppendNull());
    }
    return ++count % kMaxBatchRows == 0 ? flush() : Status::OK();
  }));
  ARROW_RETURN_NOT_OK(flush());
  ARROW_RETURN_NOT_OK(writer->Close());
  return count;
}

}  // namespace

bool IsCheckpointDue(const Snapshot& snapshot) {
  const int64_t interval =
      ParseNumber<int64_t>(snapshot.Property("delta.checkpointInterval").value_or(""))
          .value_or(kDefaultInterval);
  return snapshot.version > 0 && interval > 0 && snapshot.version % interval == 0;
}

Status WriteCheckpoint(storage::Storage& storage, const Snapshot& snapshot, int64_t now_ms) {
  ARROW_ASSIGN_OR_RAISE(const Actions actions, ActionsToKeep(snapshot, now_ms));
  ARROW_ASSIGN_OR_RAISE(const auto out, arrow::io::BufferOutputStream::Create());
  ARROW_ASSIGN_OR_RAISE(const int64_t count, Encode(actions, out));
  ARROW_ASSIGN_OR_RAISE(const auto bytes, out->Finish());
  ARROW_RETURN_NOT_OK(storage.Put(CheckpointPath(snapshot.version), std::string_view(*bytes),
                                  storage::Durability::kDurable));
  const Json pointer = {{"version", snapshot.version},
                        {"size", count},
                        {"sizeInBytes", bytes->size()},
                        {"numOfAddFiles", actions.adds.size()}};
  return storage.Put(kLogFolder + "/_last_checkpoint", DumpJson(pointer),
                     storage::Durability::kDurable);
}

}  // namespace lakefeed::delta
