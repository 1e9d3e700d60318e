#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/core/context.h"
#include "lakefeed/delta/log/table.h"
#include "lakefeed/delta/scan/pruning.h"
#include "lakefeed/delta/write/retries.h"

namespace lakefeed::delta {

/// What `commitInfo` says about a commit.
struct Operation {
  std::string name;
  StringMap parameters;
  std::map<std::string, int64_t> metrics;
};

/// Builds one commit on top of a version of a table. Unless it lands, the files made for it are
/// removed when it goes. The methods about files are thread-safe.
class Transaction {
 public:
  /// `id` becomes part of each file's name, and must not have been used before.
  Transaction(Table base, std::string id);
  explicit Transaction(Table base);
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  const Table& base() const { return base_; }

  /// The table as it will be, without its files.
  const Snapshot& planned() const { return planned_; }

  /// Changes schema, properties, partitioning or domains to those of `wanted`, and gives it the
  /// column ids and the protocol that it then needs. Call it before writing files.
  Status SetMetadata(Snapshot wanted);
  /// Goes back to a definition that the table has had, which its protocol therefore covers.
  void RestoreMetadata(Metadata metadata, const Snapshot& earlier);
  void SetTxn(std::string app_id, int64_t version);

  /// Creates a new Parquet file in `folder`, which is empty or ends in a slash.
  Result<std::pair<std::string, std::shared_ptr<arrow::io::OutputStream>>> CreateFile(
      const std::string& folder, const std::string& codec);
  Status PutFile(const std::string& path, std::string_view bytes);

  void Add(DataFile file);
  void AddChangeFile(DataFile file);
  void Remove(DataFile file);
  const Actions& actions() const { return actions_; }

  /// Declares that the commit would be wrong if another writer changed rows that pass `filter`.
  void NoteRead(Filter filter);
  /// Declares that the commit only moves rows between files.
  void SetRearrangesOnly() { data_change_ = false; }
  /// Declares that the commit replaces whatever the table holds when it lands.
  void SetReplacesAll() { replaces_all_ = true; }
  /// Declares that rows are copied without their row ids.
  void SetLosesRowIds() { keeps_row_ids_ = false; }
  /// Leaves the files in place, for someone else to commit.
  void KeepFiles() { keep_files_ = true; }
  /// The same for one file.
  void KeepFile(const DataFile& file);

  bool empty() const;

  /// Returns the new version, stepping over other writers' commits that do not affect this one.
  /// ErrorKind::kConflict means that one did.
  Result<Table> Commit(const Operation& operation, Context& context,
                       const CommitOptions& options = {});

 private:
  Status CheckAllowed() const;
  Status CheckAgainst(const Actions& winner, int64_t version) const;
  Result<Actions> Finalise(const Table& latest, Json info) const;

  Table base_;
  Snapshot planned_;
  std::string id_;
  bool data_change_ = true;
  bool replaces_all_ = false;
  bool keeps_row_ids_ = true;
  bool keep_files_ = false;
  std::mutex mutex_;
  Actions actions_;
  std::vector<Filter> reads_;
  Names created_paths_;
  Names kept_paths_;
};

/// Removes the data files that the transaction `id` left behind when its process died. The caller
/// must know that it can no longer commit. Those in `spared` stay.
Status RemoveAbandonedFiles(const Table& latest, const std::string& id, const Names& spared);

}  // namespace lakefeed::delta
