#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "lakefeed/history/load/lease.h"
#include "lakefeed/history/load/session.h"

namespace lakefeed::history {

/// A target for as long as one process loads it: with its lease, unless this is a dry run, or a
/// job's small table in a store, where the lease would cost more than the load that it prevents.
class Claim {
 public:
  static Result<std::unique_ptr<Claim>> Make(const LoadOptions& options, Context& context);
  Claim() = default;
  /// Removes the temporary files that were there when it was made, and still are.
  ~Claim();
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  /// The latest version. The first call removes the files of a load that died.
  Result<delta::Table> OpenTable();
  /// For the files of one commit.
  std::string NewId();
  void NoteSuccess() const;
  /// A load's failure in the form in which it may be shown.
  Status Shown(const Status& failure) const;

 private:
  storage::StoragePtr storage_;
  std::optional<delta::Table> opened_;  ///< For the first call of OpenTable.
  std::unique_ptr<Lease> lease_;
  std::shared_ptr<class FolderLock> folder_lock_;  ///< Given up before the lease.
  std::optional<std::string> abandoned_;
  Names staged_;
  bool has_masks_ = false;
  bool may_have_notes_ = false;
};

/// Whether to start over after that many attempts ended in `status`. If so, it says so and waits.
bool PauseToRestart(const Status& status, int attempts, Context& context);

struct Attempt {
  std::string id;              ///< For the files it writes.
  bool index_damaged = false;  ///< An earlier attempt found the saved key index unreadable.
};

/// Takes the target's lease, unless this is a dry run, and calls `body` with a new session: again,
/// a few times, while it fails in a way that starting over can mend.
Status RunSession(const LoadOptions& options, Context& context,
                  const std::function<Status(Session&, const Attempt&)>& body);

}  // namespace lakefeed::history
