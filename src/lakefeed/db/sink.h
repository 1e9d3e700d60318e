#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/budget.h"
#include "lakefeed/core/context.h"
#include "lakefeed/core/json.h"
#include "lakefeed/db/engine.h"
#include "lakefeed/db/pool.h"

namespace lakefeed::db {

/// How written rows meet those that are there. By key, the last of two rows with one key wins.
enum class Merging : uint8_t {
  kInsert,
  kReplaceByKey,  ///< Columns that are not written go back to their defaults.
  kUpdateByKey,   ///< They keep their values.
  kDeleteByKey,   ///< As kUpdateByKey, and rows whose key is given to WriteKeys go first.
  kReplaceAll,
  kReplaceAllStaged,  ///< The table is not locked until all rows have arrived.
};

struct SinkColumn {
  std::string name;
  TypePtr type;             ///< Of the values, as Delta has types. Text may stand for any type.
  std::string source_type;  ///< In the source's words. Empty if the values are not its own.
  std::string sql_type;     ///< The user's choice for a new column, in the destination's words.
  std::string mask;         ///< "null", or "hash" and a key's id. Empty if it has none.
};

/// Rows whose key is not given to WriteKeys get the time in `column`, if it is NULL so far.
struct SoftDelete {
  std::string column;
  int64_t micros = 0;
  bool keys_are_written = false;  ///< The live keys are those of the written rows.
};

struct SinkPlan {
  std::optional<Engine> source_engine;
  std::vector<SinkColumn> columns;
  Names key;                   ///< The primary key of a new table. The ways by key need one.
  bool key_is_unique = false;  ///< Among the written rows, by the source's own constraint.
  Merging merging = Merging::kInsert;
  std::optional<SoftDelete> soft_delete;
  bool drop_extra_columns = false;
  bool counts_rows = false;  ///< Applied::rows_before and Applied::deleted are wanted.
};

struct SchemaChanges {
  bool schema_created = false;
  bool table_created = false;
  Names columns_added;  ///< To a table that was there.
  Names columns_dropped;
};

struct Applied {
  int64_t rows_before = 0;  ///< Not counting those that were soft-deleted.
  int64_t deleted = 0;      ///< By key, or how many fewer there are after a replacement.
  int64_t soft_deleted = 0;
};

/// Bounds are inclusive, and are the text of a value of the column's type.
struct ExpectedRange {
  std::string column;
  std::optional<std::string> min;
  std::optional<std::string> max;
};

struct Expectations {
  Names not_null;
  std::vector<Names> unique;
  std::vector<ExpectedRange> ranges;
  std::optional<int64_t> min_rows;

  bool empty() const { return not_null.empty() && unique.empty() && ranges.empty() && !min_rows; }
};

/// How many rows break each expectation, in their order. Only `not_null` minds a NULL.
struct Findings {
  int64_t rows = 0;
  std::vector<int64_t> nulls;
  std::vector<int64_t> repeats;  ///< Not counting the first row of each value.
  std::vector<int64_t> outside;
};

/// One table and one transaction: unless Commit succeeds, the table stays as it was, even if the
/// process is killed. Call the methods in their order here, from one thread at a time. Column names
/// match whatever their letter case. A value that the table would alter is refused.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual bool exists() const = 0;
  /// Those that rows can be written to, before Prepare.
  virtual Names columns() const = 0;

  /// What Commit last stored under `key`.
  virtual Result<std::optional<std::string>> ReadWatermark(const std::string& key) = 0;

  /// Creates or alters the table. In a dry run it only says how, and is the last call.
  virtual Result<SchemaChanges> Prepare(const SinkPlan& plan) = 0;

  /// Batches have the plan's columns.
  virtual Status Write(const BatchPtr& rows) = 0;
  /// Batches have the key's columns.
  virtual Status WriteKeys(const BatchPtr& keys) = 0;

  virtual Result<Applied> Apply() = 0;

  /// Of the whole table, as Commit would leave it.
  virtual Result<Findings> Examine(const Expectations& expectations) = 0;

  /// `watermarks` land with the rows. ErrorKind::kCommitUnknown if the reply is lost.
  virtual Status Commit(const StringMap& watermarks) = 0;
};

struct SinkOptions {
  std::shared_ptr<Pool> pool;  ///< May be null.
  Budget budget;
  bool dry_run = false;
};

/// ErrorKind::kUnavailable if another sink has the table. `context` must outlive the sink.
Result<std::unique_ptr<Sink>> OpenSink(const std::string& locator, const TableName& table,
                                       const SinkOptions& options, Context& context);

}  // namespace lakefeed::db
