#include "lakefeed/delta/write/table_writer.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "lakefeed/core/key_codec.h"
#include "lakefeed/delta/log/partition_values.h"
#include "lakefeed/delta/scan/conform.h"

namespace lakefeed::delta {
namespace {

constexpr int64_t kMaxOpenFiles = 64;

bool IsVoid(const arrow::Field& field) { return field.type()->id() == arrow::Type::NA; }

}  // namespace

TableWriter::TableWriter(Transaction& transaction, FileOptions options, Content content)
    : transaction_(transaction), options_(std::move(options)), content_(content) {}

Status TableWriter::Prepare(const arrow::Schema& schema) {
  const Snapshot& table = transaction_.planned();
  if (content_ == Content::kNewRows) {
    ARROW_ASSIGN_OR_RAISE(rules_, RowRules::Of(table));
  }
  partition_columns_ = PartitionColumns(table);
  const Mapping mapping = MappingOf(table);
  arrow::FieldVector fields;
  for (int column = 0; column < schema.num_fields(); ++column) {
    const bool own = column < table.schema->num_fields();
    const FieldPtr& field = own ? table.schema->field(column) : schema.field(column);
    if (!own) options_.stats.excluded.push_back(field->name());
    if (Contains(options_.stats.named, field->name()))
      options_.stats.named.push_back(PhysicalName(*field, mapping));
    if (Contains(partition_columns_, column) || IsVoid(*field)) continue;
    stored_columns_.push_back(column);
    fields.push_back(field);
  }
  // "Void Type" in the protocol: such fields are never in a file.
  stored_schema_ = MapFields(arrow::Schema(fields), [](const FieldPtr& field) {
    return IsVoid(*field) ? nullptr : field;
  });
  const auto unwritable = [](const arrow::Field& field) {
    return IsVoid(field) ||
           (field.type()->id() == arrow::Type::STRUCT && field.type()->num_fields() == 0);
  };
  if (fields.empty() || AnyField(stored_schema_->fields(), unwritable)) {
    return Fail(
        ErrorKind::kUsage,
        "a table, struct or array that has only void in it cannot be written; give it a type");
  }
  physical_schema_ = PhysicalSchema(*stored_schema_, mapping);
  return Status::OK();
}

Result<BatchPtr> TableWriter::Physical(const arrow::RecordBatch& rows) const {
  arrow::ArrayVector columns;
  for (int i = 0; i < std::ssize(stored_columns_); ++i) {
    ArrayPtr values = rows.column(stored_columns_[i]);
    if (AnyField(values->type()->fields(), IsVoid)) {
      ARROW_ASSIGN_OR_RAISE(
          values, ConformStored(values, stored_schema_->field(i)->type(), Mapping::kNone));
    }
    columns.push_back(Relabel(values, physical_schema_->field(i)->type()));
  }
  return arrow::RecordBatch::Make(physical_schema_, rows.num_rows(), std::move(columns));
}

Result<TableWriter::Partition*> TableWriter::PartitionOf(const arrow::RecordBatch& rows,
                                                         int64_t row, std::string_view key) {
  if (const auto known = partitions_.find(key); known != partitions_.end()) return &known->second;
  const Snapshot& table = transaction_.planned();
  FilePlace place{.is_change_file = content_ == Content::kChanges};
  for (const int column : partition_columns_) {
    const arrow::Field& field = *table.schema->field(column);
    const auto value = FormatPartitionValue(*rows.column(column), row);
    if (!value.ok()) {
      return Fail(ErrorKind::kData, "the partition column '{}' has {}", field.name(),
                  value.status().message());
    }
    place.partition_values.emplace_back(PhysicalName(field, MappingOf(table)), *value);
  }
  return &partitions_.emplace(key, Partition{DataWriter(transaction_, options_, std::move(place))})
              .first->second;
}

Status TableWriter::Write(const BatchPtr& rows) {
  if (rows->num_rows() == 0) return Status::OK();
  if (!physical_schema_) ARROW_RETURN_NOT_OK(Prepare(*rows->schema()));
  if (rules_) ARROW_RETURN_NOT_OK(rules_->Check(*rows));
  ARROW_ASSIGN_OR_RAISE(const BatchPtr physical, Physical(*rows));
  if (!partition_columns_.empty()) return Distribute(*rows, physical);
  ARROW_ASSIGN_OR_RAISE(Partition * whole, PartitionOf(*rows, 0, ""));
  return whole->writer.Write(*physical);
}

Status TableWriter::Distribute(const arrow::RecordBatch& rows, const BatchPtr& physical) {
  ARROW_ASSIGN_OR_RAISE(const BatchPtr values, rows.SelectColumns(partition_columns_));
  arrow::ArrayVector columns = values->columns();
  // As keys, -0.0 and 0.0 are the same, and one would be stored as the other.
  for (ArrayPtr& column : columns) {
    if (!arrow::is_floating(column->type_id())) continue;
    const TypePtr bits = column->type_id() == arrow::Type::FLOAT ? arrow::int32() : arrow::int64();
    ARROW_ASSIGN_OR_RAISE(column, column->View(bits));
  }
  const EncodedKeys keys(columns, rows.num_rows());
  std::unordered_map<std::string_view, std::vector<int64_t>> groups;
  for (int64_t row = 0; row < rows.num_rows(); ++row) groups[keys[row]].push_back(row);
  for (const auto& [key, members] : groups) {
    ARROW_ASSIGN_OR_RAISE(Partition * partition, PartitionOf(rows, members[0], key));
    ARROW_ASSIGN_OR_RAISE(const BatchPtr own, TakeRows(physical, members));
    // Small arrays take more room than their values.
    const int64_t bytes = BatchBytes(*own) + (own->num_columns() * kKiB / 2);
    partition->pending.push_back(own);
    partition->pending_bytes += bytes;
    pending_bytes_ += bytes;
  }
  return MakeRoom();
}

// Rows wait unencoded, and the partition with the most goes first, so that row groups stay large
// however many partitions there are.
Status TableWriter::MakeRoom() {
  while (pending_bytes_ > options_.row_group_bytes) {
    Partition* fullest = nullptr;
    Partition* idlest = nullptr;
    int64_t open_files = 0;
    for (auto& [key, partition] : partitions_) {
      if (fullest == nullptr || partition.pending_bytes > fullest->pending_bytes)
        fullest = &partition;
      if (!partition.writer.is_open()) continue;
      ++open_files;
      if (idlest == nullptr || partition.last_flush < idlest->last_flush) idlest = &partition;
    }
    if (open_files >= kMaxOpenFiles && !fullest->writer.is_open())
      ARROW_RETURN_NOT_OK(idlest->writer.Finish());
    ARROW_RETURN_NOT_OK(Flush(*fullest));
    ARROW_RETURN_NOT_OK(fullest->writer.EndRowGroup());
  }
  return Status::OK();
}

Status TableWriter::Flush(Partition& partition) {
  for (const BatchPtr& batch : std::exchange(partition.pending, {}))
    ARROW_RETURN_NOT_OK(partition.writer.Write(*batch));
  pending_bytes_ -= std::exchange(partition.pending_bytes, 0);
  partition.last_flush = ++flushes_;
  return Status::OK();
}

Status TableWriter::Finish() {
  for (auto& [key, partition] : partitions_) {
    ARROW_RETURN_NOT_OK(Flush(partition));
    ARROW_RETURN_NOT_OK(partition.writer.Finish());
  }
  partitions_.clear();
  return Status::OK();
}

}  // namespace lakefeed::delta
