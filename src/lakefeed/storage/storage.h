#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/io/interfaces.h>

#include "lakefeed/core/error.h"

namespace lakefeed::storage {

/// Whether a write must survive a power cut once it has returned. Caches need not.
enum class Durability : uint8_t { kDurable, kCache };

struct FileInfo {
  std::string path;
  int64_t size = 0;
  int64_t modified_ms = 0;
};

/// The files of one table. Paths are relative to its root and use forward slashes. A missing
/// file is ErrorKind::kNotFound. Thread-safe.
class Storage {
 public:
  virtual ~Storage() = default;

  /// The root, for messages.
  virtual const std::string& location() const = 0;
  /// The root, as another program would have to be given it.
  virtual std::string AbsoluteLocation() const = 0;

  virtual Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(const std::string& path) = 0;

  /// Starts a file under a name that nobody else uses. It is whole once Close() succeeds.
  virtual Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& path,
                                                                  Durability durability) = 0;

  /// Creates or replaces a file, so that readers see all of it or none.
  virtual Status Put(const std::string& path, std::string_view bytes, Durability durability) = 0;

  /// Like Put, but false if the file exists: of racing callers exactly one gets true.
  /// After ErrorKind::kCommitUnknown the file may exist; after any other error it does not.
  virtual Result<bool> PutIfAbsent(const std::string& path, std::string_view bytes,
                                   Durability durability) = 0;

  /// The names of the files and folders directly in `folder`, sorted. None if it is missing.
  virtual Result<std::vector<std::string>> List(const std::string& folder) = 0;

  /// Every file in `folder` and below it, except in the folders that `enter(path)` declines.
  virtual Result<std::vector<FileInfo>> ListFiles(
      const std::string& folder, const std::function<bool(const std::string&)>& enter) = 0;

  virtual Result<FileInfo> Stat(const std::string& path) = 0;

  /// Removing a missing file succeeds.
  virtual Status Remove(const std::string& path) = 0;

  Result<std::string> Read(const std::string& path);
};

using StoragePtr = std::shared_ptr<Storage>;

/// Touches nothing: folders appear with the first file that needs them.
Result<StoragePtr> OpenStorage(std::string_view location);

}  // namespace lakefeed::storage
