#include "lakefeed/files/output.h"

#include <filesystem>
#include <functional>

#include <arrow/io/file.h>
#include <parquet/arrow/writer.h>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/json.h"
#include "lakefeed/core/random.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/files/xlsx/output.h"

namespace lakefeed::files {
namespace {

namespace fs = std::filesystem;
using Output = std::shared_ptr<arrow::io::OutputStream>;

constexpr int64_t kRowGroupBytes = 64 * kMiB;

std::string CsvField(const std::string& text) {
  const bool plain = !text.empty() && text.find_first_of(",\"\r\n") == std::string::npos;
  return plain ? text : Quote(text);
}

std::string CsvLines(const arrow::RecordBatch& batch) {
  const arrow::ArrayVector& columns = batch.columns();
  std::string text;
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (i > 0) text += ',';
      if (columns[i]->IsValid(row)) text += CsvField(ValueText(*columns[i], row));
    }
    text += '\n';
  }
  return text;
}

std::string JsonLines(const arrow::RecordBatch& batch) {
  const arrow::ArrayVector& columns = batch.columns();
  Names labels = batch.schema()->field_names();
  for (std::string& label : labels) label = DumpJson(label) + ":";
  std::string text;
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    text += '{';
    for (size_t i = 0; i < columns.size(); ++i) {
      text.append(i > 0 ? "," : "").append(labels[i]).append(ValueJson(*columns[i], row));
    }
    text += "}\n";
  }
  return text;
}

Result<int64_t> Drain(arrow::RecordBatchReader& rows, Context& context,
                      const std::function<Status(const arrow::RecordBatch&)>& write) {
  int64_t count = 0;
  ARROW_RETURN_NOT_OK(ForEachBatch(rows, [&](const BatchPtr& batch) {
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    count += batch->num_rows();
    context.progress().Advance(batch->num_rows());
    return write(*batch);
  }));
  return count;
}

Result<int64_t> WriteParquet(arrow::RecordBatchReader& rows, const Output& out, Context& context) {
  const auto properties =
      parquet::WriterProperties::Builder().compression(arrow::Compression::ZSTD)->build();
  ARROW_ASSIGN_OR_RAISE(const auto writer,
                        parquet::arrow::FileWriter::Open(
                            *rows.schema(), arrow::default_memory_pool(), out, properties));
  int64_t buffered = 0;
  ARROW_ASSIGN_OR_RAISE(const int64_t count,
                        Drain(rows, context, [&](const arrow::RecordBatch& batch) {
                          if (buffered >= kRowGroupBytes) {
                            ARROW_RETURN_NOT_OK(writer->NewBufferedRowGroup());
                            buffered = 0;
                          }
                          buffered += BatchBytes(batch);
                          return writer->WriteRecordBatch(batch);
                        }));
  ARROW_RETURN_NOT_OK(writer->Close());
  return count;
}

/// The file gets the permissions of the one that it `replaces`, if there is one.
Result<int64_t> WriteAndClose(arrow::RecordBatchReader& rows, Format format, const fs::path& path,
                              const fs::path& replaces, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const Output out, arrow::io::FileOutputStream::Open(path.string()));
  std::error_code ignored;
  if (const fs::file_status old = fs::status(replaces, ignored); fs::exists(old))
    fs::permissions(path, old.permissions(), ignored);
  ARROW_ASSIGN_OR_RAISE(const int64_t count, WriteRows(rows, format, out, context));
  ARROW_RETURN_NOT_OK(out->Close());
  return count;
}

}  // namespace

Result<Format> FormatOf(std::string_view name_or_path) {
  const std::string name = Lower(name_or_path.substr(name_or_path.rfind('.') + 1));
  if (name == "csv") return Format::kCsv;
  if (name == "jsonl" || name == "ndjson" || name == "json") return Format::kJsonLines;
  if (name == "parquet" || name == "pq") return Format::kParquet;
  if (name == "xlsx" || name == "excel") return Format::kWorkbook;
  return Fail(ErrorKind::kUsage,
              "cannot tell the format of '{}'; add --format csv, jsonl, parquet or xlsx",
              name_or_path);
}

Result<int64_t> WriteRows(arrow::RecordBatchReader& rows, Format format, const Output& out,
                          Context& context) {
  if (format == Format::kParquet)
    return CatchExceptions([&] { return WriteParquet(rows, out, context); });
  if (format == Format::kWorkbook)
    return CatchExceptions([&] { return xlsx::WriteWorkbook(rows, *out, context); });
  if (format == Format::kCsv) {
    Names header = rows.schema()->field_names();
    for (std::string& name : header) name = CsvField(name);
    ARROW_RETURN_NOT_OK(out->Write(Join(header, ",") + "\n"));
  }
  return Drain(rows, context, [&](const arrow::RecordBatch& batch) {
    return out->Write(format == Format::kCsv ? CsvLines(batch) : JsonLines(batch));
  });
}

Result<int64_t> WriteFile(arrow::RecordBatchReader& rows, Format format, const std::string& path,
                          Context& context) {
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_regular_file(path, error)) {
    return WriteAndClose(rows, format, path, {}, context);
  }
  const fs::path file = fs::weakly_canonical(fs::absolute(path, error), error);
  if (!fs::is_directory(file.parent_path(), error)) {
    return Fail(ErrorKind::kUsage, "cannot write {}: its folder does not exist", path);
  }
  const fs::path staged = file.parent_path() / fmt::format(".{}.tmp", RandomUuid());
  auto count = WriteAndClose(rows, format, staged, file, context);
  if (count.ok()) fs::rename(staged, file, error);
  if (count.ok() && error)
    count = Fail(ErrorKind::kFailed, "cannot write {}: {}", path, error.message());
  if (!count.ok()) fs::remove(staged, error);
  return count;
}

}  // namespace lakefeed::files
