#include "lakefeed/sync/runs/record.h"

#include <array>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/scan/scan.h"
#include "lakefeed/history/format/stored_masks.h"

namespace lakefeed::sync {
namespace {

template <typename Value>
struct Column {
  const char* name;
  Value RunRecord::* member;
};

constexpr auto kTexts =
    std::to_array<Column<std::string>>({{"run_id", &RunRecord::run_id},
                                        {"job", &RunRecord::job},
                                        {"entry", &RunRecord::entry},
                                        {"source", &RunRecord::source},
                                        {"destination", &RunRecord::destination},
                                        {"mode", &RunRecord::mode},
                                        {"step", &RunRecord::step},
                                        {"outcome", &RunRecord::outcome},
                                        {"error_kind", &RunRecord::error_kind},
                                        {"error", &RunRecord::error}});
constexpr auto kCounts =
    std::to_array<Column<std::optional<int64_t>>>({{"attempt", &RunRecord::attempt},
                                                   {"rows_read", &RunRecord::rows_read},
                                                   {"rows_written", &RunRecord::rows_written},
                                                   {"inserted", &RunRecord::inserted},
                                                   {"updated", &RunRecord::updated},
                                                   {"deleted", &RunRecord::deleted},
                                                   {"live_rows", &RunRecord::live_rows},
                                                   {"version", &RunRecord::version}});
constexpr int kFinishedColumn = kTexts.size() + kCounts.size();
constexpr int kSecondsColumn = kFinishedColumn + 1;

SchemaPtr RunsSchema() {
  arrow::FieldVector fields;
  for (const auto& column : kTexts) fields.push_back(arrow::field(column.name, arrow::utf8()));
  for (const auto& column : kCounts) fields.push_back(arrow::field(column.name, arrow::int64()));
  fields.push_back(arrow::field("finished_at", InstantType()));
  fields.push_back(arrow::field("seconds", arrow::float64()));
  return arrow::schema(std::move(fields));
}

Status Append(const RunRecord& record, arrow::RecordBatchBuilder& out) {
  int position = 0;
  for (const auto& column : kTexts) {
    const std::string& text = record.*column.member;
    auto& builder = *out.GetFieldAs<arrow::StringBuilder>(position++);
    ARROW_RETURN_NOT_OK(text.empty() ? builder.AppendNull()
                                     : builder.Append(IsUtf8(text) ? text : Printable(text)));
  }
  for (const auto& column : kCounts) {
    ARROW_RETURN_NOT_OK(
        out.GetFieldAs<arrow::Int64Builder>(position++)->AppendOrNull(record.*column.member));
  }
  ARROW_RETURN_NOT_OK(
      out.GetFieldAs<arrow::TimestampBuilder>(kFinishedColumn)->Append(record.finished_micros));
  return out.GetFieldAs<arrow::DoubleBuilder>(kSecondsColumn)->Append(record.seconds);
}

void Read(const arrow::ArrayVector& columns, int64_t row, RunRecord& record) {
  auto values = columns.begin();
  for (const auto& column : kTexts)
    record.*column.member = As<arrow::StringArray>(**values++)[row].value_or("");
  for (const auto& column : kCounts) record.*column.member = As<arrow::Int64Array>(**values++)[row];
  record.finished_micros = As<arrow::TimestampArray>(*columns[kFinishedColumn])[row].value_or(0);
  record.seconds = As<arrow::DoubleArray>(*columns[kSecondsColumn])[row].value_or(0);
}

}  // namespace

void RunRecord::Conclude(const Status& status, bool changed, double elapsed_seconds) {
  finished_micros = NowMicros();
  seconds = elapsed_seconds;
  outcome = changed ? "changed" : "unchanged";
  if (status.ok()) return;
  outcome = "failed";
  error_kind = KindName(KindOf(status));
  // An erasure does not reach this table, so no value of a row may get into it.
  error = IsKind(status, ErrorKind::kData)
              ? "a repeated or NULL key, a value that does not fit, or a changed column; the job's "
                "output says which"
              : UserMessage(history::WithoutQuotedValues(status, "see the job's output"));
  if (const size_t at = error.find("the transform: "); at != std::string::npos)
    error = error.substr(0, at) + "the transform failed; see the job's output";
}

Result<BatchPtr> AsBatch(std::span<const RunRecord> records) {
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::RecordBatchBuilder::Make(
                                                RunsSchema(), arrow::default_memory_pool()));
  for (const RunRecord& record : records) ARROW_RETURN_NOT_OK(Append(record, *builder));
  return builder->Flush();
}

Status ForEachRecord(const delta::Table& runs, const Cancellation& cancellation,
                     const std::function<void(const RunRecord&)>& body) {
  if (!runs.snapshot().exists()) return Status::OK();
  const SchemaPtr wanted = RunsSchema();
  const auto fields = delta::SelectFields(runs.schema(), wanted->field_names());
  if (!fields.ok() || !(*fields)->Equals(*wanted)) {
    return Fail(ErrorKind::kUsage, "{} is not a table of runs; its columns are others",
                runs.location());
  }
  RunRecord record;
  return ForEachBatch(*delta::Scan(runs, *fields, {}, Budget()), [&](const BatchPtr& batch) {
    const arrow::ArrayVector& columns = batch->columns();
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      Read(columns, row, record);
      body(record);
    }
    return cancellation.Check();
  });
}

}  // namespace lakefeed::sync
