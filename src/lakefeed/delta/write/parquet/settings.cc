#include "lakefeed/delta/write/parquet/settings.h"

#include <algorithm>
#include <string_view>
#include <unordered_set>

#include <parquet/arrow/schema.h>

#include "lakefeed/core/budget.h"

namespace lakefeed::delta {
namespace {

constexpr int64_t kSampleRows = 2048;
// Every column has a page open, so a wide table gets smaller ones.
constexpr int64_t kOpenPageBytes = 4 * kMiB;

// A dictionary for a column that does not repeat costs time and is then thrown away.
bool Repeats(const arrow::Array& values) {
  const bool variable = arrow::is_binary_like(values.type_id());
  const int64_t width = values.type()->byte_width();
  if (!variable && width <= 0) return true;
  const int64_t step = std::max<int64_t>(1, values.length() / kSampleRows);
  std::unordered_set<std::string_view> distinct;
  int64_t sampled = 0;
  for (int64_t row = 0; row < values.length(); row += step) {
    if (values.IsNull(row)) continue;
    ++sampled;
    if (variable) {
      distinct.insert(As<arrow::BinaryArray>(values).GetView(row));
    } else {
      distinct.emplace(values.data()->GetValues<char>(1, (values.offset() + row) * width), width);
    }
  }
  return std::ssize(distinct) * 4 <= sampled * 3;
}

}  // namespace

std::string_view CodecOf(const Snapshot& snapshot) {
  const std::string usual = snapshot.Property("lakefeed.formatVersion") ? "zstd" : "snappy";
  return Lower(snapshot.Property("delta.parquet.compression.codec").value_or(usual)) == "zstd"
             ? "zstd"
             : "snappy";
}

std::shared_ptr<parquet::WriterProperties> ParquetSettingsFor(const arrow::RecordBatch& sample,
                                                              const std::string& codec) {
  parquet::WriterProperties::Builder settings;
  settings.compression(arrow::Compression::SNAPPY);
  if (codec == "zstd")
    settings.compression(arrow::Compression::ZSTD)->compression_level(kZstdLevel);
  settings
      .data_pagesize(
          std::clamp(kOpenPageBytes / std::max(1, sample.num_columns()), 64 * kKiB, 224 * kKiB))
      ->max_row_group_length(INT64_MAX)
      ->enable_store_decimal_as_integer()
      ->enable_page_checksum()
      ->disable_write_page_index()
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::ColumnChunk);
  for (int i = 0; i < sample.num_columns(); ++i) {
    if (!Repeats(*sample.column(i))) settings.disable_dictionary(sample.column_name(i));
  }
  // Parquet's bounds skip NaN, which SQL engines sort above every number, so they would mislead.
  std::shared_ptr<parquet::SchemaDescriptor> leaves;
  if (parquet::arrow::ToParquetSchema(sample.schema().get(), *settings.build(), &leaves).ok()) {
    for (int i = 0; i < leaves->num_columns(); ++i) {
      const parquet::Type::type type = leaves->Column(i)->physical_type();
      if (type == parquet::Type::FLOAT || type == parquet::Type::DOUBLE) {
        settings.disable_statistics(leaves->Column(i)->path());
      }
    }
  }
  return settings.build();
}

}  // namespace lakefeed::delta
