#pragma once

#include <memory>
#include <string>

#include <parquet/metadata.h>

#include "lakefeed/core/batch.h"

namespace lakefeed::delta {

/// Writes one Parquet file. Where no column is nested, we encode the pages and Arrow adds their
/// headers and the footer, which is several times as fast as leaving it all to Arrow.
class ParquetWriter {
 public:
  /// Encodings are chosen by `sample`, the first rows, which this does not write.
  static Result<std::unique_ptr<ParquetWriter>> Open(const arrow::RecordBatch& sample,
                                                     const std::string& codec, bool in_parallel,
                                                     std::shared_ptr<arrow::io::OutputStream> out);
  virtual ~ParquetWriter() = default;

  virtual Status Write(const arrow::RecordBatch& batch) = 0;
  /// With `more_soon`, buffers are kept for the next group.
  virtual Status EndRowGroup(bool more_soon) = 0;
  /// Leaves the output open, and returns the footer.
  virtual Result<std::shared_ptr<parquet::FileMetaData>> Close() = 0;
};

}  // namespace lakefeed::delta
