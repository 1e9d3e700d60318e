#pragma once

#include <memory>
#include <string>

#include <arrow/io/interfaces.h>

#include "lakefeed/core/context.h"

namespace lakefeed::files {

/// Bytes that can be read more than once. A pipe is first copied to a file that has no name.
class InputFile {
 public:
  /// `context` must outlive this and its copies. `bytes` stand in for the file at `path`.
  static Result<InputFile> Open(const std::string& path, Context& context,
                                std::shared_ptr<arrow::io::RandomAccessFile> bytes = nullptr);

  const std::shared_ptr<arrow::io::RandomAccessFile>& raw() const { return raw_; }
  const Cancellation& cancellation() const { return *cancellation_; }
  bool IsParquet() const;
  bool IsZip() const { return magic_.starts_with("PK\x03\x04"); }

  /// The bytes from the start, unpacked if they are gzip.
  Result<std::shared_ptr<arrow::io::InputStream>> Stream() const;

 private:
  std::shared_ptr<arrow::io::RandomAccessFile> raw_;
  const Cancellation* cancellation_ = nullptr;
  std::string magic_;
};

}  // namespace lakefeed::files
