#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "lakefeed/history/format/log_mark.h"
#include "lakefeed/history/load.h"
#include "lakefeed/history/load/attempts.h"
#include "lakefeed/history/load/commit_changes.h"
#include "lakefeed/history/log/replay.h"

namespace lakefeed::history {

/// How far the log alone can bring a table.
enum class Standing : uint8_t {
  kCurrent,
  kDoubtful,  ///< Rows may have changed without a log entry: replay the log, then compare.
  kLost,      ///< The log does not continue from the table's rows: compare.
};

/// One table's way from a slot to its target.
class Feed {
 public:
  /// Both must outlive it.
  Feed(const LoadOptions& options, Context& context) : options_(options), context_(context) {}

  /// Reads the target and plans the load, under `snapshot` if one is given. The source is closed
  /// again, so that it holds no lock. All that follows needs this first, and again after a commit.
  Status Open(const std::string& snapshot);

  const LoadOptions& options() const { return options_; }
  const delta::Table& table() const { return session_->table; }
  const db::LoggedTablePtr& logged_table() const { return source_.table; }

  void Judge(const std::string& slot, const db::SlotState& state, const std::string& coverage);
  Standing standing() const { return standing_; }

  /// How far the log has been read, and how far that is durable. Not for a table that is lost.
  int64_t position() const { return position_; }
  int64_t committed_position() const { return mark_.position; }

  /// The reader's changes go to this feed, which keeps them until Commit.
  Result<db::LogReader> BeginReplay(db::ChangeLog& log, std::shared_ptr<Spill> spill);
  /// Commits if rows changed, or if the slot should be able to move on: at the latest when it is
  /// `idle_bytes` behind.
  Status Commit(const db::LogReader& reader, int64_t idle_bytes);

  /// Copies or compares all rows. Without an id, which only a dry run may have, as they are now.
  Status Compare(const db::LogSnapshot& snapshot);

  Status Shown(const Status& failure) const { return claim_ ? claim_->Shown(failure) : failure; }

  /// Forgets all that is not in the table.
  void Reset(const Status& failure);

  /// The sum of what has been done since the last call.
  LoadResult TakeResult();

 private:
  Status OpenWithSource(const std::string& snapshot);
  void Demote(Standing standing, std::string reason);
  Status Land(KeyIndex index, std::optional<Changes> changes, const LogCommit& commit);

  const LoadOptions& options_;
  Context& context_;
  std::unique_ptr<Claim> claim_;
  std::unique_ptr<Session> session_;
  LoggedSource source_;
  std::string fingerprint_;
  LogMark mark_;
  int64_t position_ = 0;
  Standing standing_ = Standing::kCurrent;  ///< It only falls, until a comparison.
  std::string reason_;
  bool index_damaged_ = false;
  KeyIndex index_;
  std::unique_ptr<Replay> replay_;
  LoadResult result_;
};

}  // namespace lakefeed::history
