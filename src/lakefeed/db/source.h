#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/context.h"
#include "lakefeed/core/json.h"

namespace lakefeed::db {

struct LoggedTable;
struct LogRequest;
class Pool;

/// What to read: exactly one of the first two is set.
struct Selector {
  std::string table;
  std::string query;
  std::string snapshot;  ///< The id of an exported snapshot to read under, in place of a new one.
  /// Its exporter has locked the table, so waiting for a lock could mean waiting for ever.
  bool joins_reader = false;
  /// A row version that the database hides, such as `xmin`, becomes the last column.
  bool shows_row_version = false;
  bool old_types = false;      ///< Columns have the types that sql2deltalake gave them.
  std::shared_ptr<Pool> pool;  ///< Lends the connections, if it is set.
  /// If it is set, the pool's shared snapshot may be read, unless it is older than the position
  /// that this gives for its lineage.
  std::function<std::optional<int64_t>(const std::string& lineage)> position_held;
};

struct Column {
  std::string name;
  std::string source_type;  ///< In the database's words.
  TypePtr type;
  /// The declaration does not settle the type. `type` is then text, until InferTypes finds better.
  bool type_follows_data = false;
  bool is_character = false;  ///< Subject to trimming.
  /// It changes with every update, even one that changes nothing else. So it is not content.
  bool is_row_version = false;
  bool is_rounded = false;  ///< Two of its values may read alike as `type`, but not as text.
  // As declared. These are only reported: no load depends on them.
  bool is_nullable = true;
  bool is_identity = false;
  std::optional<std::string> default_sql;
};

struct Relation {
  std::string identity;  ///< Database and table, or database and query. Never a host or a user.
  std::string label;     ///< For messages.
  std::string kind;      ///< "table", "view", "query", ...
  std::vector<Column> columns;
  Names key;                      ///< The primary key, else a unique index on NOT NULL columns.
  bool key_spans_rows = true;     ///< False if the key binds only some of the rows.
  std::string row_version;        ///< The name of the value that changes with every update, if any.
  bool can_hash_rows = false;     ///< It has no row version, but the server can compute one.
  bool has_quick_digest = false;  ///< DigestRanges gives one range, and is always worth its cost.
  int64_t estimated_rows = 0;
  /// Changes whenever rows may read differently although their versions stayed the same.
  std::string fingerprint;
};

/// When and where the snapshot was taken.
struct Moment {
  int64_t clock_micros = 0;
  std::string lineage;              ///< Positions can be compared only within one lineage.
  std::optional<int64_t> position;  ///< In the database's log, at or after the snapshot.
  /// On a replica: a position at or before the snapshot.
  std::optional<int64_t> replica_position;
  std::string notice;  ///< Why the pool's shared snapshot could not be used, if it was wanted.
};

/// What a source's reads promise while others write.
enum class Isolation : uint8_t {
  kSnapshot,  ///< All of them see one moment.
  kPerRow,    ///< A scan gives each row as it was at some moment, and misses none that stays.
  kNone,      ///< A scan may also miss or repeat a row that changes meanwhile.
};

/// Stands for the row version among column numbers. It reads as int64, and as NULL or zero where
/// uncertain.
constexpr int kRowVersion = -1;

struct ScanColumn {
  int column = 0;
  TypePtr type;  ///< Its own type, or one for which CanReadAs holds.
};

/// Selects at least the rows whose `column` has reached `watermark` or is NULL.
struct Cursor {
  int column = 0;
  std::string watermark;
};

/// A key's range is its first column, an integer, shifted right. This shift makes all keys, of any
/// type, range zero.
constexpr int kOneRange = 64;

/// Selects exactly the rows in some ranges of the key.
struct KeyRanges {
  int column = 0;
  int shift = 0;                ///< Below kOneRange.
  std::vector<int64_t> ranges;  ///< Ascending, and at least one.
};

struct DigestRequest {
  std::vector<int> key;
  int version = kRowVersion;
  std::string filter;
  std::optional<int> shift;  ///< If empty, one is chosen that gives about `wanted_ranges`.
  int64_t wanted_ranges = 1;
  int64_t max_ranges = 1;
};

struct RangeDigest {
  int64_t rows = 0;
  /// Of all keys with their versions, alike in every snapshot. Empty if a version is uncertain.
  std::optional<int64_t> hash;
};

struct RangeDigests {
  int shift = kOneRange;
  std::map<int64_t, RangeDigest> ranges;  ///< Those that have rows.
};

struct SortColumn {
  int column = 0;
  bool descending = false;
};

struct ScanRequest {
  std::vector<ScanColumn> columns;
  std::string filter;  ///< The user's SQL condition, or empty.
  std::optional<Cursor> cursor;
  int max_streams = 1;
  bool split_small_tables = false;
  int64_t batch_bytes = 0;
  int64_t batch_rows = kMaxBatchRows;
  std::optional<KeyRanges> key_ranges;  ///< Only for a source that has given digests.
  std::vector<SortColumn> order;        ///< If there is one, a scan gives one stream.
  std::string slice;                    ///< One of Slicing::conditions, with one stream.
};

/// A value that its column's type cannot hold. It is NULL in the batch.
struct Misfit {
  int column = 0;  ///< In the batch.
  int64_t row = 0;
  std::string what;  ///< Such as "NaN".

  /// `what` for a masked column, whose values no message may show.
  std::string WithoutValue() const { return what == "a blob" ? what : "a value"; }
};

struct SourceBatch {
  BatchPtr rows;  ///< Null at the end of the stream.
  std::vector<Misfit> misfits;
};

class RowStream {
 public:
  virtual ~RowStream() = default;
  /// A stream that was cut short ends in an error, never in a null batch.
  virtual Result<SourceBatch> Next(const Cancellation& stop) = 0;
};

using RowStreams = std::vector<std::unique_ptr<RowStream>>;

/// One table or query, read for as long as this object lives under one snapshot, if the database
/// has them. Streams must be read to their end or dropped before the next call, and dropped before
/// the source.
class Source {
 public:
  virtual ~Source() = default;

  virtual const Relation& relation() const = 0;
  virtual const Moment& moment() const = 0;
  /// Of the reads so far.
  virtual Isolation isolation() const { return Isolation::kSnapshot; }

  /// For each of `columns`, whose type follows the data, the best type that holds all its values.
  virtual Result<std::vector<TypePtr>> InferTypes(const std::vector<int>& columns,
                                                  const std::string& filter);

  /// Whether the column can be read straight into `type`. Any column can be read as text.
  virtual bool CanReadAs(int column, const arrow::DataType& type) const = 0;

  /// Streams that together give each row once, and may be read on different threads.
  virtual Result<RowStreams> Scan(const ScanRequest& request) = 0;

  /// Has the server sum up each range of keys. Empty if it cannot, or if there are too many.
  virtual Result<std::optional<RangeDigests>> DigestRanges(const DigestRequest& /*request*/) {
    return std::nullopt;
  }

  virtual bool CanFetchBy(const std::vector<ScanColumn>& key) const = 0;

  /// The rows with the given keys, and perhaps others that the database considers equal.
  virtual Result<std::unique_ptr<RowStream>> Fetch(const ScanRequest& request,
                                                   const std::vector<ScanColumn>& key,
                                                   const BatchPtr& keys) = 0;

  /// Where a later Cursor on `column` should start. Empty if no row has a usable value.
  virtual Result<std::optional<std::string>> Watermark(int column, const std::string& filter) = 0;

  /// A filter for exactly the rows whose `column` stands in `relation` (">", ">=" or "<=") to a
  /// value that Watermark gave, or that is a number or an ISO date or time.
  virtual Result<std::string> Compared(int column, std::string_view relation,
                                       const std::string& watermark);

  virtual Result<int64_t> Count(const std::string& filter) = 0;

  /// For Selector::snapshot, as long as this source lives. Empty if the database shares none.
  virtual Result<std::string> ExportSnapshot() { return std::string(); }

  /// Up to `count` conditions, of which each row meets one, that the database can serve cheaply:
  /// by key or, under an exported snapshot, by place. None if it has no such way.
  virtual Result<Names> OwnSlices(int /*count*/, bool /*shares_snapshot*/) { return Names(); }

  /// The least and the greatest value of a column of numbers or times, as text. None if there are
  /// no values, or if Compared would not order them as such.
  virtual Result<Names> Extremes(int /*column*/) { return Names(); }

  /// Prepares for reading the table's changes from a ChangeLog, or says why that cannot be done.
  virtual Result<std::shared_ptr<const LoggedTable>> DescribeLog(const LogRequest& request);

  /// For a database that tracks which keys change in place of a ChangeLog: where its record stood
  /// before the first read, or why it keeps none that covers `filter`.
  virtual Result<std::string> TrackingPosition(const std::string& filter);

  /// The primary keys that were written after `position`, deleted ones too, each once. Null if the
  /// record no longer reaches back so far.
  virtual Result<std::unique_ptr<RowStream>> ChangedKeys(const ScanRequest& request,
                                                         const std::string& position);

  /// Call after the last read: fails if what was read may not have been the snapshot's rows.
  virtual Status ConfirmSnapshot() = 0;
};

/// `locator` is a URL, a connection string, or the name of an environment variable that holds one.
/// `cancellation` must outlive the source.
Result<std::unique_ptr<Source>> OpenSource(const std::string& locator, const Selector& selector,
                                           const Cancellation& cancellation);

/// Whether the database tells of changes by Source::ChangedKeys, and not by a ChangeLog.
bool TracksKeys(const std::string& locator);

/// Connects, and describes the server and this user's rights as an object of short texts.
/// `slots`, if it is there, lists the slots of the database's change log.
Result<Json> DescribeServer(const std::string& locator, const Cancellation& cancellation);

}  // namespace lakefeed::db
