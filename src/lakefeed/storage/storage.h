#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/io/interfaces.h>

#include "lakefeed/core/error.h"
#include "lakefeed/core/json.h"

namespace lakefeed::storage {

/// Whether a write must survive a power cut once it has returned. Caches need not.
enum class Durability : uint8_t { kDurable, kCache };

struct FileInfo {
  std::string path;
  int64_t size = 0;
  int64_t modified_ms = 0;
};

/// How many requests are worth having under way at once to remote storage.
constexpr int kParallelRequests = 16;

using InputPtr = std::shared_ptr<arrow::io::RandomAccessFile>;

class Storage;
using StoragePtr = std::shared_ptr<Storage>;

/// A folder, or the URL of one in an object store, for which `options` has credentials and
/// settings. Touches nothing: folders appear with the first file that needs them.
Result<StoragePtr> OpenStorage(std::string_view location, const StringMap& options = {});

/// The files of one table. Paths are relative to its root and use forward slashes; those that are
/// only read may also be absolute. A missing file is ErrorKind::kNotFound, and a store that stays
/// out of reach is ErrorKind::kUnavailable. Thread-safe.
class Storage : public std::enable_shared_from_this<Storage> {
 public:
  virtual ~Storage() = default;

  /// The root, for messages.
  virtual const std::string& location() const = 0;
  /// The root, as another program would have to be given it.
  virtual std::string AbsoluteLocation() const = 0;

  /// Whether each call is a round trip, and folders exist only as the beginnings of names.
  virtual bool is_remote() const = 0;

  /// A file's path as listings give it, however the log spells it.
  virtual std::string ListedPath(const std::string& path) const = 0;

  /// A local folder for what is too slow to read from here. Local storage is its own.
  virtual Result<std::shared_ptr<Storage>> Cache() = 0;

  /// `size_hint` saves a round trip if it is right, and does no harm if not.
  virtual Result<InputPtr> Open(const std::string& path, std::optional<int64_t> size_hint) = 0;
  Result<InputPtr> Open(const std::string& path) { return Open(path, std::nullopt); }

  virtual Result<std::string> Read(const std::string& path) = 0;

  /// Starts a file under a name that nobody else uses. It is whole once Close() succeeds.
  virtual Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& path,
                                                                  Durability durability) = 0;

  /// Creates or replaces a file, so that readers see all of it or none.
  virtual Status Put(const std::string& path, std::string_view bytes, Durability durability) = 0;

  /// Like Put, but false if the file exists: of racing callers exactly one gets true, given
  /// that their bytes differ. After ErrorKind::kCommitUnknown the file may exist; after any other
  /// error it does not.
  virtual Result<bool> PutIfAbsent(const std::string& path, std::string_view bytes,
                                   Durability durability) = 0;

  /// The names of the files and folders directly in `folder`, sorted. None if it is missing.
  virtual Result<std::vector<std::string>> List(const std::string& folder) = 0;

  /// The same from `first` on, where names begin with consecutive numbers of its width. It may
  /// end at a gap in the numbers.
  virtual Result<std::vector<std::string>> ListNumbered(const std::string& folder,
                                                        const std::string& first) = 0;

  /// Every file in `folder` and below it, except in the folders that `enter(path)` declines.
  virtual Result<std::vector<FileInfo>> ListFiles(
      const std::string& folder, const std::function<bool(const std::string&)>& enter) = 0;

  virtual Result<FileInfo> Stat(const std::string& path) = 0;

  /// Removing a missing file succeeds.
  virtual Status Remove(const std::string& path) = 0;

  /// Another folder, with the options that this one was opened with.
  Result<StoragePtr> OpenAlike(std::string_view location) const;
  const StringMap& opened_with() const { return opened_with_; }

 private:
  friend Result<StoragePtr> OpenStorage(std::string_view location, const StringMap& options);
  StringMap opened_with_;
};

}  // namespace lakefeed::storage
