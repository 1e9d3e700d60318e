#pragma once

#include <memory>
#include <string>

#include <parquet/properties.h>

#include "lakefeed/delta/log/snapshot.h"

namespace lakefeed::delta {

constexpr int kZstdLevel = 1;

/// "zstd" or "snappy": as `delta.parquet.compression.codec` says. By default it is Snappy, as for
/// other writers, but ZSTD for a table that loads fill, since that is kept for years.
std::string_view CodecOf(const Snapshot& snapshot);

/// How to encode a data file whose first rows are `sample`.
std::shared_ptr<parquet::WriterProperties> ParquetSettingsFor(const arrow::RecordBatch& sample,
                                                              const std::string& codec);

}  // namespace lakefeed::delta
