#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <arrow/io/interfaces.h>

#include "lakefeed/core/error.h"

namespace lakefeed::files::xlsx {

/// One member of a zip archive, unpacked as it is read.
class ZipMember {
 public:
  /// Null if the archive has no such member, in any letter case. A zip bomb is refused.
  static Result<std::unique_ptr<ZipMember>> Open(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                                 const std::string& name);

  /// Zero at the end, once the checksum has been verified.
  Result<int> Read(std::span<char> buffer);

 private:
  Status Damaged() const;

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  int64_t size_ = 0;
  int64_t position_ = 0;
  uint64_t bytes_left_ = 0;
  Status failure_;  ///< Of the file, which the library cannot pass on.
  std::unique_ptr<void, int (*)(void*)> archive_{nullptr, nullptr};
};

/// Builds an archive in a file that has no name, since each member's header is filled in last.
class ZipWriter {
 public:
  static Result<ZipWriter> Make();

  Status Begin(const std::string& name);
  Status Write(std::string_view bytes);
  Status Finish(arrow::io::OutputStream& out);

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, nullptr};
  std::unique_ptr<void, int (*)(void*)> archive_{nullptr, nullptr};
  int64_t bytes_ = 0;
};

}  // namespace lakefeed::files::xlsx
