#pragma once

#include <memory>

#include <parquet/properties.h>

#include "lakefeed/core/batch.h"

namespace lakefeed::delta {

/// How to encode a data file whose first rows are `sample`.
std::shared_ptr<parquet::WriterProperties> ParquetSettingsFor(const arrow::RecordBatch& sample);

}  // namespace lakefeed::delta
