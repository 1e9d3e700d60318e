#include "lakefeed/files/parquet_input.h"

#include <numeric>

#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>

#include "lakefeed/core/convert.h"
#include "lakefeed/core/parquet_input.h"
#include "lakefeed/core/plain_type.h"
#include "lakefeed/core/uuid_column.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/files/value_appender.h"

namespace lakefeed::files {
namespace {

Status Damaged(const Status& status) {
  if (status.ok()) return status;
  return Fail(ErrorKind::kData, "it is damaged, or not Parquet: {}", status.message());
}

/// Reads one row group at a time, in batches sized for that group's rows.
struct RowGroups {
  std::shared_ptr<arrow::io::RandomAccessFile> bytes;
  std::shared_ptr<parquet::FileMetaData> footer;
  int64_t batch_bytes = 0;
  int next_group = 0;
  int64_t rows = 0;
  ReaderPtr group;

  Result<SchemaPtr> Open(const InputFile& input) {
    bytes = input.raw();
    ARROW_ASSIGN_OR_RAISE(const auto file, OpenParquet(bytes));
    footer = file->parquet_reader()->metadata();
    ARROW_ASSIGN_OR_RAISE(const auto none, file->GetRecordBatchReader(std::vector<int>()));
    return none->schema();
  }

  Result<BatchPtr> Next() {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(BatchPtr batch, group ? group->Next() : BatchPtr());
      if (batch) {
        rows += batch->num_rows();
        ARROW_RETURN_NOT_OK(batch->ValidateFull());
        return batch;
      }
      if (next_group == footer->num_row_groups()) break;
      std::vector<int> leaves(footer->num_columns());
      std::iota(leaves.begin(), leaves.end(), 0);
      ARROW_ASSIGN_OR_RAISE(group, ReadRowGroup(bytes, footer, next_group++, leaves, batch_bytes));
    }
    if (rows == footer->num_rows()) return nullptr;
    return Fail(ErrorKind::kData, "its footer has another row count");
  }
};

// The type in which Convert() can read the same values.
TypePtr Decoded(const TypePtr& type) {
  if (type->id() == arrow::Type::DICTIONARY)
    return Decoded(As<arrow::DictionaryType>(*type).value_type());
  if (type->id() == arrow::Type::EXTENSION)
    return Decoded(As<arrow::ExtensionType>(*type).storage_type());
  return type->id() == arrow::Type::TIMESTAMP ? type : PlainType(type);
}

// Convert() knows only Delta's types.
bool IsConvertible(const arrow::DataType& from, const arrow::DataType& to) {
  const bool plain = from.id() != arrow::Type::TIMESTAMP || from.Equals(InstantType()) ||
                     from.Equals(WallClockType());
  return from.Equals(to) || (plain && !arrow::is_nested(from.id()) && CanConvert(from, to));
}

Result<BatchPtr> Retype(const arrow::RecordBatch& batch, const SchemaPtr& schema,
                        Context& context) {
  arrow::ArrayVector columns;
  for (int i = 0; i < batch.num_columns(); ++i) {
    const arrow::Field& field = *schema->field(i);
    ArrayPtr values = batch.column(i);
    if (IsUuid(*values->type()) && field.type()->id() == arrow::Type::STRING) {
      ARROW_ASSIGN_OR_RAISE(values, UuidsAsText(*values));
    } else if (!values->type()->Equals(field.type())) {
      ARROW_ASSIGN_OR_RAISE(values, arrow::compute::Cast(*values, Decoded(values->type())));
    }
    ARROW_ASSIGN_OR_RAISE(const Converted converted, Convert(values, field.type()));
    if (!converted.misfit_rows.empty()) {
      return Fail(ErrorKind::kData, "column '{}': {} does not fit the type {}", field.name(),
                  ValueExcerpt(*values, converted.misfit_rows[0]), field.type()->ToString());
    }
    if (converted.rounded > 0) {
      context.Notice(
          fmt::format("values of column '{}' are rounded to fit its type", field.name()));
    }
    columns.push_back(converted.values);
  }
  return arrow::RecordBatch::Make(schema, batch.num_rows(), std::move(columns));
}

}  // namespace

Result<ReaderPtr> ReadParquet(const InputFile& file, const InputOptions& options,
                              Context& context) {
  auto groups = std::make_shared<RowGroups>();
  groups->batch_bytes = options.budget.batch_bytes();
  const auto stored = CatchExceptions([&] { return groups->Open(file); });
  ARROW_RETURN_NOT_OK(Damaged(stored.status()));
  ARROW_RETURN_NOT_OK(CheckColumnNames((*stored)->field_names(), options));
  arrow::FieldVector fields = (*stored)->fields();
  for (auto& field : fields) {
    const TypePtr type = DeclaredType({.types = options.types}, field->name());
    if (!type) continue;
    if (!IsConvertible(*Decoded(field->type()), *type)) {
      return Fail(ErrorKind::kUsage, "--type cannot turn column '{}' from {} into {}",
                  field->name(), field->type()->ToString(), type->ToString());
    }
    field = field->WithType(type);
  }
  const SchemaPtr schema = arrow::schema(std::move(fields));
  return MakeReader(schema, [groups, schema, &context]() -> Result<BatchPtr> {
    const auto batch = CatchExceptions([&] { return groups->Next(); });
    ARROW_RETURN_NOT_OK(Damaged(batch.status()));
    return *batch ? Retype(**batch, schema, context) : batch;
  });
}

}  // namespace lakefeed::files
