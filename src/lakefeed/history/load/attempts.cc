#include "lakefeed/history/load/attempts.h"

#include <utility>

#include "lakefeed/core/random.h"
#include "lakefeed/delta/log/listing.h"
#include "lakefeed/delta/write/transaction.h"
#include "lakefeed/history/format/old_folder.h"
#include "lakefeed/history/format/stored_masks.h"
#include "lakefeed/history/load/resume.h"
#include "lakefeed/history/takeover/folder_lock.h"
#include "lakefeed/history/takeover/target.h"

namespace lakefeed::history {
namespace {

constexpr int kMaxAttempts = 4;
constexpr std::chrono::milliseconds kFirstPause(100);
constexpr int64_t kSmallTableBytes = 4 * kMiB;

/// The target's table, if it is in a store and has been loaded before.
Result<std::optional<delta::Table>> OpenInStore(const LoadOptions& options) {
  ARROW_ASSIGN_OR_RAISE(auto storage,
                        storage::OpenStorage(options.target, options.storage_options));
  if (!storage->is_remote()) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(delta::Table table, delta::Table::OpenOrEmpty(storage));
  if (!table.snapshot().exists()) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(const auto folder, OldFolder::Around(*storage));
  return folder ? std::nullopt : std::optional(std::move(table));
}

bool IsSmall(const delta::Table& table) {
  int64_t bytes = 0;
  for (const delta::DataFile& file : table.snapshot().files) bytes += file.size;
  return bytes < kSmallTableBytes;
}

/// The files that a write to a disk makes before it gives them their name.
void ListStaged(storage::Storage& storage, const std::string& folder, Names& paths) {
  for (const std::string& name : storage.List(folder).ValueOr(Names())) {
    if (name.starts_with('.') && name.ends_with(".tmp"))
      paths.push_back(fmt::format("{}/{}", folder, name));
  }
}

}  // namespace

// A live writer's staged file lasts a moment, and losing it would only fail that write.
Claim::~Claim() {
  for (const std::string& path : staged_) std::ignore = storage_->Remove(path);
}

Result<std::unique_ptr<Claim>> Claim::Make(const LoadOptions& options, Context& context) {
  auto claim = std::make_unique<Claim>();
  claim->has_masks_ = !options.shape.masks.empty();
  if (options.selector.pool && !options.drop_in) {
    ARROW_ASSIGN_OR_RAISE(claim->opened_, OpenInStore(options));
  }
  ARROW_ASSIGN_OR_RAISE(const Target target,
                        claim->opened_ ? Target{claim->opened_->storage()} : FindTarget(options));
  claim->storage_ = target.storage;
  if (options.dry_run || (claim->opened_ && IsSmall(*claim->opened_))) return claim;
  ARROW_ASSIGN_OR_RAISE(claim->lease_, Lease::Acquire(claim->storage_, context));
  claim->abandoned_ = claim->lease_->dead_predecessor();
  if (!claim->storage_->is_remote()) {
    ListStaged(*claim->storage_, kCacheFolder, claim->staged_);
    if (claim->abandoned_) ListStaged(*claim->storage_, delta::kLogFolder, claim->staged_);
  }
  if (target.folder) {
    ARROW_ASSIGN_OR_RAISE(claim->folder_lock_, FolderLock::Acquire(*target.folder, context));
  }
  return claim;
}

Result<delta::Table> Claim::OpenTable() {
  const std::optional<delta::Table> opened = std::exchange(opened_, std::nullopt);
  ARROW_ASSIGN_OR_RAISE(delta::Table table, opened ? *opened : delta::Table::OpenOrEmpty(storage_));
  if (const auto settings = ParseSettings(table.snapshot().metadata.configuration); settings.ok())
    has_masks_ |= !settings->shape.masks.empty();
  // Only a first load writes notes, and the load after it sees to those that it could not discard.
  may_have_notes_ |= !storage_->is_remote() || table.version() <= 0;
  if (const auto id = std::exchange(abandoned_, std::nullopt)) {
    const auto noted = NotedFiles(*storage_);
    if (noted.ok()) std::ignore = delta::RemoveAbandonedFiles(table, *id, *noted);
  }
  return table;
}

std::string Claim::NewId() { return lease_ ? lease_->NewWorkId() : RandomUuid(); }

void Claim::NoteSuccess() const {
  if (lease_ && may_have_notes_) std::ignore = DiscardNotes(storage_);
}

Status Claim::Shown(const Status& failure) const {
  return has_masks_ ? WithoutQuotedValues(failure) : failure;
}

bool PauseToRestart(const Status& status, int attempts, Context& context) {
  if (status.ok() || !IsWorthRestarting(KindOf(status)) || attempts == kMaxAttempts) return false;
  context.Notice("started over: " + ReplaceAll(status.message(), "; run again", ""));
  // An interruption that ends the pause will end the next attempt too.
  if (IsKind(status, ErrorKind::kInterrupted))
    std::ignore = context.cancellation().Sleep(kFirstPause * attempts * attempts);
  return true;
}

Status RunSession(const LoadOptions& options, Context& context,
                  const std::function<Status(Session&, const Attempt&)>& body) {
  ARROW_ASSIGN_OR_RAISE(const std::unique_ptr<Claim> claim, Claim::Make(options, context));
  Attempt attempt{claim->NewId()};
  const auto run = [&]() -> Status {
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    ARROW_ASSIGN_OR_RAISE(delta::Table table, claim->OpenTable());
    ARROW_ASSIGN_OR_RAISE(Session session, Session::Open(options, std::move(table), context));
    return body(session, attempt);
  };
  for (int attempts = 1;; ++attempts) {
    const Status status = claim->Shown(CatchExceptions(run));
    if (status.ok()) claim->NoteSuccess();
    if (!PauseToRestart(status, attempts, context)) return status;
    attempt.index_damaged |= IsKind(status, ErrorKind::kDamagedCache);
  }
}

}  // namespace lakefeed::history
