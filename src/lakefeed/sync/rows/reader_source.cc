#include "lakefeed/sync/rows/reader_source.h"

#include "lakefeed/core/convert.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/db/whole_scan.h"
#include "lakefeed/expr/kernels.h"

namespace lakefeed::sync {
namespace {

class ReaderStream : public db::RowStream {
 public:
  ReaderStream(ReaderPtr reader, SchemaPtr schema, int64_t batch_rows)
      : reader_(std::move(reader)), schema_(std::move(schema)), batch_rows_(batch_rows) {}

  Result<db::SourceBatch> Next(const Cancellation& stop) override {
    while (!rest_ || rest_->num_rows() == 0) {
      ARROW_RETURN_NOT_OK(stop.Check());
      ARROW_ASSIGN_OR_RAISE(rest_, reader_->Next());
      if (!rest_) return db::SourceBatch();
    }
    const BatchPtr rows = rest_->Slice(0, batch_rows_);
    rest_ = rest_->Slice(rows->num_rows());
    arrow::ArrayVector columns;
    for (const auto& field : schema_->fields()) {
      ARROW_ASSIGN_OR_RAISE(Converted converted,
                            Convert(rows->GetColumnByName(field->name()), field->type()));
      columns.push_back(std::move(converted.values));
    }
    return db::SourceBatch{arrow::RecordBatch::Make(schema_, rows->num_rows(), std::move(columns))};
  }

 private:
  ReaderPtr reader_;
  SchemaPtr schema_;
  int64_t batch_rows_;
  BatchPtr rest_;
};

}  // namespace

bool ReaderSource::CanReadAs(int /*column*/, const arrow::DataType& type) const {
  return type.id() == arrow::Type::STRING;
}

Result<db::RowStreams> ReaderSource::Scan(const db::ScanRequest& request) {
  ARROW_ASSIGN_OR_RAISE(ReaderPtr reader, Read(request));
  db::RowStreams streams;
  streams.push_back(std::make_unique<ReaderStream>(
      std::move(reader), db::NamedSchema(relation_, request), request.batch_rows));
  return streams;
}

Result<std::unique_ptr<db::RowStream>> ReaderSource::Fetch(
    const db::ScanRequest& /*request*/, const std::vector<db::ScanColumn>& /*key*/,
    const BatchPtr& /*keys*/) {
  return Fail(ErrorKind::kFailed, "{} cannot be read by key", relation_.label);
}

Result<std::optional<std::string>> ReaderSource::Watermark(int column, const std::string& filter) {
  const db::Column& chosen = relation_.columns[column];
  if (arrow::is_nested(chosen.type->id())) {
    return Fail(ErrorKind::kUsage, "'{}' is nested, so it has no order; choose another column",
                chosen.name);
  }
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, Read({{{column, chosen.type}}, filter}));
  ArrayPtr greatest;
  ARROW_RETURN_NOT_OK(ForEachBatch(*rows, [&](const BatchPtr& batch) -> Status {
    arrow::ArrayVector parts = {batch->GetColumnByName(chosen.name)};
    if (greatest) parts.push_back(greatest);
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, arrow::Concatenate(parts));
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum top, expr::Compute("max", {values}));
    return arrow::MakeArrayFromScalar(*top.scalar(), 1).Value(&greatest);
  }));
  if (!greatest || greatest->IsNull(0)) return std::nullopt;
  return ValueText(*greatest, 0);
}

Result<int64_t> ReaderSource::Count(const std::string& filter) {
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, Read({{{0, relation_.columns[0].type}}, filter}));
  int64_t count = 0;
  ARROW_RETURN_NOT_OK(ForEachBatch(*rows, [&](const BatchPtr& batch) {
    count += batch->num_rows();
    return Status::OK();
  }));
  return count;
}

}  // namespace lakefeed::sync
