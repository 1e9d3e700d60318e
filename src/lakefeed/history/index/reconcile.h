#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/row_set.h"
#include "lakefeed/history/index/entry_set.h"

// Comparisons of what the source has with what the index knows. Each refuses a repeated key.
namespace lakefeed::history {

/// What it means that the index has a key and the rows that were read do not.
enum class Unread : uint8_t {
  kDeleted,
  kKept,
  kKeptWithoutVersion,  ///< The stored version can no longer be trusted.
  kExpected,            ///< The known keys were asked for, and any other row is to be ignored.
  kAskedFor,            ///< The same, but a key without a row was deleted.
};

struct Comparison {
  SchemaPtr key_fields;  ///< None for a table without a key.
  Unread unread = Unread::kDeleted;
  bool replace_index = false;  ///< Give an entry for every row, and not only for changes.
  int64_t row_bound = 0;       ///< Entries' row numbers are below this.
  bool skip_updates = false;   ///< Leave `updates` empty, as the caller can do without.
  bool list_missed = false;    ///< Fill `to_fetch`.
  /// A row number, with no bound, says where to find the row again. Changed rows go to `to_fetch`,
  /// and those with a key have no update until they are fetched.
  bool fetch_later = false;
};

struct Tally {
  int64_t inserted = 0;
  int64_t updated = 0;
  int64_t deleted = 0;
  int64_t missed = 0;  ///< Expected and not read, or changed and without a row number.
};

struct Differences {
  Tally tally;
  RowSet changed_rows;
  EntrySetPtr updates;  ///< For the index, with `gone`.
  EntrySetPtr gone;
  EntrySetPtr to_fetch;  ///< As in Candidates, for changed rows that have no row number.
};

/// Compares rows by their content.
Result<Differences> Reconcile(const Workspace& workspace, std::span<const EntrySetPtr> known,
                              const EntrySet& rows, const Comparison& comparison);

/// Without a key: one entry for each content, with the number of its rows.
Result<EntrySetPtr> CountCopies(const Workspace& workspace, const EntrySet& rows);

struct Candidates {
  /// Keys that are new or have another version, each with what the index has for it.
  EntrySetPtr to_fetch;
  EntrySetPtr gone;
};

/// Compares the source's keys by their version. If they are not all of them, `was_listed` tells
/// which keys of the index they cover.
Result<Candidates> FindCandidates(
    const Workspace& workspace, std::span<const EntrySetPtr> index, const EntrySet& keys,
    const SchemaPtr& key_fields, const std::function<bool(std::string_view)>& was_listed = nullptr);

}  // namespace lakefeed::history
