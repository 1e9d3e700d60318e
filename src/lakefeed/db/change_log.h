#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lakefeed/db/source.h"

// A database's log of committed changes. A position stands between two transactions: reading from
// it gives exactly those that a snapshot at that position does not see.
namespace lakefeed::db {

constexpr int kFormerColumn = -2;

/// How long a change to the slot's tables usually waits for their locks.
constexpr std::chrono::seconds kLockPatience(120);

struct LogColumn {
  /// `column` is kFormerColumn for one that the table has lost, but older changes may have.
  ScanColumn scan;
  Names other_names;  ///< What older changes may call it.
  /// A value that the caller fills in is the source's own, and not a trimmed or converted one.
  bool filled_exactly = true;
};

struct LogRequest {
  std::vector<LogColumn> columns;
  std::vector<int> key;  ///< Positions in `columns`.
  std::string filter;
};

/// What one Source has found out about reading its table's changes. It outlives the source.
struct LoggedTable {
  virtual ~LoggedTable() = default;

  std::string name;
  /// Beyond the relation's own, it changes whenever rows may have changed without a log entry.
  std::string fingerprint;
  /// If both have changed, stored values may have been rewritten without a log entry.
  std::string storage_stamp;
  std::string column_stamp;
  std::string caveat;  ///< What this user lacks to have the table logged, if anything.
};

using LoggedTablePtr = std::shared_ptr<const LoggedTable>;

/// A change of key is a delete, and then a kMove that takes omitted values from the deleted row.
enum class ChangeKind : uint8_t { kInsert, kUpdate, kMove, kDelete, kTruncate };

struct Change {
  int64_t position = 0;  ///< The last one before its transaction.
  int64_t commit_micros = 0;
  uint32_t writer = 0;  ///< The low bits of the row version that it probably gave the row.
  ChangeKind kind = ChangeKind::kInsert;
};

/// A value that the log left out because it did not change. It is NULL in the batch.
struct Omission {
  int32_t row = 0;
  int32_t column = 0;
};

/// Changes in the order they were made. A delete has only the key. A truncation is a batch of its
/// own, with no values. Columns past those of the request are the log's, until Complete.
struct ChangeBatch {
  SourceBatch values;
  std::vector<Change> changes;      ///< One for each row.
  std::vector<Omission> omissions;  ///< By row.
};

struct LogReader {
  LoggedTablePtr table;
  int64_t position = 0;  ///< Read() starts here, and moves it.
  /// Accept changes that were made under an earlier definition, where their meaning is clear.
  bool lenient = false;
  std::function<Status(ChangeBatch)> take;
  /// Set by Read() at a transaction that it cannot decode, and of which it may have given a part.
  bool stuck = false;
};

/// Reading stops between transactions, at the first of these that is reached, or sooner.
struct LogLimits {
  std::optional<int64_t> position;
  std::optional<std::chrono::milliseconds> time;  ///< From when the stream is open.
  int64_t bytes = 0;
  int64_t batch_bytes = 0;
};

struct SlotState {
  /// The earliest position that can be read from. Empty if the slot is missing or broken.
  std::optional<int64_t> oldest;
  int64_t newest = 0;
  /// For each table, a text that changes whenever the log may have stopped recording it.
  Names coverage;
};

struct LogSnapshot {
  std::string id;  ///< For Selector::snapshot, until ReleaseSnapshot().
  int64_t position = 0;
};

/// One slot: the part of the log that a server keeps for some tables until it is acknowledged.
class ChangeLog {
 public:
  virtual ~ChangeLog() = default;

  /// Has the server log these tables' changes from now on, unless it already does.
  virtual Status Enrol(std::span<const LoggedTablePtr> tables) = 0;

  /// The names of the slot's tables that are not among `tables`.
  virtual Result<Names> OtherTables(std::span<const LoggedTablePtr> tables) = 0;

  virtual Result<SlotState> Inspect(std::span<const LoggedTablePtr> tables) = 0;

  /// A snapshot from which the slot can be read on, after making the slot anew if need be. It
  /// waits for running transactions, so no Source may be open.
  virtual Result<LogSnapshot> TakeSnapshot() = 0;
  virtual void ReleaseSnapshot() = 0;

  /// A position after everything that has been committed so far.
  virtual Result<int64_t> End() = 0;

  virtual Status Read(std::span<LogReader> readers, const LogLimits& limits) = 0;

  /// Says that no Read follows soon. The server would give up on a reader that is silent for long.
  virtual void Pause() = 0;

  /// Adds the values that the log does not carry, and turns rows that fail the filter into deletes.
  /// The caller first fills the omissions that it can; those that remain afterwards are lost.
  /// Several threads may call it at once.
  virtual Result<ChangeBatch> Complete(const LoggedTable& table, ChangeBatch batch) = 0;

  /// Lets the server discard what is before `position`.
  virtual Status Acknowledge(int64_t position) = 0;

  /// Takes one table out of the slot. False if it was not in it.
  virtual Result<bool> Dismiss(const std::string& table, std::chrono::seconds patience) = 0;

  /// A table's name as OtherTables gives it. Empty if there is no such table.
  virtual Result<std::string> NameOf(const std::string& table) = 0;

  /// A short text that the server keeps with the slot, to say who reads it.
  virtual Result<std::string> Label() = 0;
  virtual Status SetLabel(const std::string& label) = 0;

  /// Removes all that Enrol and TakeSnapshot made. False if there was nothing.
  virtual Result<bool> Remove() = 0;

  /// Removes what this object made, after a first copy has failed.
  virtual Status Undo() = 0;
};

/// Changes nothing on the server yet. `cancellation` must outlive the log.
Result<std::unique_ptr<ChangeLog>> OpenChangeLog(const std::string& locator,
                                                 const std::string& slot,
                                                 const Cancellation& cancellation);

}  // namespace lakefeed::db
