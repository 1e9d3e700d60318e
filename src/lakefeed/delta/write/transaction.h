#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "lakefeed/core/context.h"
#include "lakefeed/delta/log/table.h"

namespace lakefeed::delta {

/// What `commitInfo` says about a commit.
struct Operation {
  std::string name;
  StringMap parameters;
  std::map<std::string, int64_t> metrics;
};

/// Builds one commit on top of a version of a table. Unless it lands, the data files made for it
/// are removed when it goes. NewFileName, Add and Remove are thread-safe.
class Transaction {
 public:
  /// `id` becomes part of each file's name, and must not have been used before.
  Transaction(Table base, std::string id);
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  const Table& base() const { return base_; }

  /// Replaces the schema and properties, raising the protocol if the types need it.
  Status SetMetadata(const arrow::Schema& schema, StringMap configuration);
  void SetTxn(std::string app_id, int64_t version);

  std::string NewFileName();
  void Add(DataFile file);
  void Remove(DataFile file);

  /// Declares that the commit only moves rows between files.
  void SetRearrangesOnly() { data_change_ = false; }

  bool empty() const;

  /// Returns the new version. ErrorKind::kConflict means that another writer changed what this
  /// commit was built on; commits that only rearranged other files are stepped over.
  Result<Table> Commit(const Operation& operation, Context& context);

 private:
  Status CheckAllowed() const;
  bool ConflictsWith(const Actions& winner) const;

  Table base_;
  std::string id_;
  bool data_change_ = true;
  bool keep_files_ = false;
  std::mutex mutex_;
  Actions actions_;
  Names created_paths_;
};

/// Removes the data files that the transaction `id` left behind when its process died. The caller
/// must know that it can no longer commit.
Status RemoveAbandonedFiles(const Table& latest, const std::string& id);

}  // namespace lakefeed::delta
