#include "lakefeed/history/load/attempts.h"

#include <utility>

#include "lakefeed/delta/write/transaction.h"
#include "lakefeed/history/load/lease.h"
#include "lakefeed/history/load/resume.h"

namespace lakefeed::history {
namespace {

constexpr int kMaxAttempts = 4;
constexpr std::chrono::milliseconds kFirstPause(100);

}  // namespace

Status RunSession(const LoadOptions& options, Context& context,
                  const std::function<Status(Session&, const Attempt&)>& body) {
  ARROW_ASSIGN_OR_RAISE(const storage::StoragePtr storage, storage::OpenStorage(options.target));
  std::unique_ptr<Lease> lease;
  Attempt attempt;
  std::optional<std::string> abandoned;
  if (!options.dry_run) {
    ARROW_ASSIGN_OR_RAISE(lease, Lease::Acquire(storage, context));
    attempt.id = lease->id();
    abandoned = lease->dead_predecessor();
  }
  const auto run = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(delta::Table table, delta::Table::OpenOrEmpty(storage));
    if (const auto id = std::exchange(abandoned, std::nullopt)) {
      const auto noted = NotedFiles(*storage);
      if (noted.ok()) std::ignore = delta::RemoveAbandonedFiles(table, *id, *noted);
    }
    ARROW_ASSIGN_OR_RAISE(Session session, Session::Open(options, std::move(table), context));
    return body(session, attempt);
  };
  for (int attempts = 1;; ++attempts) {
    const Status status = CatchExceptions(run);
    if (status.ok() && !options.dry_run) std::ignore = DiscardNotes(storage);
    if (status.ok() || !IsWorthRestarting(KindOf(status)) || attempts == kMaxAttempts)
      return status;
    context.Notice("started over: " + ReplaceAll(status.message(), "; run again", ""));
    attempt.index_damaged |= IsKind(status, ErrorKind::kDamagedCache);
    if (IsKind(status, ErrorKind::kInterrupted)) {
      ARROW_RETURN_NOT_OK(context.cancellation().Sleep(kFirstPause * attempts * attempts));
    }
  }
}

}  // namespace lakefeed::history
