#include "lakefeed/history/care/chore.h"

#include <memory>
#include <utility>

#include "lakefeed/delta/log/features.h"
#include "lakefeed/history/load/attempts.h"

namespace lakefeed::history {

Result<ChoreResult> Perform(const Chore& chore, const ChoreOptions& options, Context& context) {
  // A claim for a dry run takes no lease.
  const LoadOptions as_load{.target = options.target,
                            .storage_options = options.storage_options,
                            .dry_run = options.dry_run || !chore.needs_lease};
  ARROW_ASSIGN_OR_RAISE(const std::unique_ptr<Claim> claim, Claim::Make(as_load, context));
  const auto attempt = [&]() -> Result<ChoreResult> {
    ARROW_ASSIGN_OR_RAISE(delta::Table table, claim->OpenTable());
    if (!table.snapshot().exists())
      return Fail(ErrorKind::kUsage, "there is no Delta table at {}", options.target);
    ARROW_RETURN_NOT_OK(delta::CheckWritable(table.snapshot()));
    if (const std::string why = chore.why_not(table); !why.empty())
      return MakeError(ErrorKind::kUsage, why);
    if (const auto history = HistoryTable::From(table); history.ok() && history->inherited) {
      return Fail(ErrorKind::kUsage,
                  "only sql2deltalake has loaded it so far; load it once with lakefeed first");
    }
    return chore.attempt(
        {Workspace(options.budget, context), std::move(table), claim->NewId(), options.dry_run});
  };
  for (int attempts = 1;; ++attempts) {
    Result<ChoreResult> result = CatchExceptions(attempt);
    if (!PauseToRestart(result.status(), attempts, context)) return result;
  }
}

}  // namespace lakefeed::history
