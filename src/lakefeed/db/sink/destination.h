#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/db/sink.h"
#include "lakefeed/db/sink/capacity.h"

namespace lakefeed::db::sink {

struct StoredColumn {
  std::string name;
  std::string sql_type;
  std::string collation;  ///< The clause that follows the type, or nothing.
  Capacity holds;
  std::string default_sql;  ///< What gives it its default in an UPDATE. Empty if that is NULL.
  bool is_key = false;
  bool is_nullable = true;
  bool is_generated = false;  ///< It cannot be written.
  bool is_identity = false;   ///< The table numbers it.
  bool is_immutable = false;  ///< It can be inserted, but not updated.
  bool is_loose = false;      ///< Two different texts may be equal in it.
  uint32_t type_id = 0;       ///< For the engine's writer.
  uint32_t element_id = 0;    ///< The same, for an array.
};

using Columns = std::vector<StoredColumn>;

struct StoredTable {
  Columns columns;
  Names primary_key;
};

/// Sends rows in bulk. Nothing else may use the connection between Write and Finish.
class RowWriter {
 public:
  virtual ~RowWriter() = default;
  /// `values` came from Fit, and have the same types in every call.
  virtual Status Write(const arrow::ArrayVector& values) = 0;
  virtual Status Finish() { return Status::OK(); }
};

/// A small result as text. NULL reads as the empty string.
using Rows = std::vector<Names>;

/// One connection to one engine, with all in which that engine differs from the others. Dropping it
/// before Commit undoes its work. Tables are given as Locate gave them, or as quoted names.
class Destination {
 public:
  Destination(Engine engine, const Cancellation& stop) : engine_(engine), stop_(stop) {}
  virtual ~Destination() = default;

  Engine engine() const { return engine_; }
  const Cancellation& stop() const { return stop_; }
  std::string Name(std::string_view name) const { return QuoteName(engine_, name); }
  std::string Table(const TableName& table) const { return QuoteTable(engine_, table); }
  /// "a, b", each after `prefix`.
  std::string List(const Columns& columns, const std::string& prefix = "") const;
  Status Execute(const std::string& sql) { return Query(sql, {}).status(); }
  Result<int64_t> Number(const std::string& sql, const Names& parameters = {});

  virtual Result<Rows> Query(const std::string& sql, const Names& parameters) = 0;
  /// SQL for `text`, which it may add to `parameters`.
  virtual std::string Bind(const std::string& text, Names& parameters) const;
  /// Runs a definition that other sinks must see at once, whatever becomes of this one.
  virtual Status DefineShared(const std::string& sql) = 0;

  /// With the schema filled in, if the connection has a default.
  virtual Result<TableName> Locate(const TableName& table) = 0;
  /// Keeps other sinks off the table until this one ends. False if one has it.
  virtual Result<bool> TryLock(const TableName& table) = 0;
  virtual Result<bool> HasSchema(const std::string& schema) = 0;
  /// Empty if there is no such table. Fails for what cannot be written in a transaction.
  virtual Result<std::optional<StoredTable>> Describe(const TableName& table) = 0;
  /// By a foreign key that emptying it would break or follow.
  virtual Result<bool> IsReferenced(const TableName& /*table*/) { return false; }

  /// The type and collation of a new column that loses nothing.
  virtual StoredColumn NewColumn(const SinkColumn& column, const SinkPlan& plan) const = 0;
  /// Works out what each column holds.
  virtual Status Measure(Columns& columns) = 0;

  /// Gives the name under which the table goes until Commit.
  virtual Result<TableName> Create(const TableName& table, const Columns& columns,
                                   const Columns& key);
  /// Call once a new table has its rows.
  virtual Status FinishTable(const TableName& /*table*/, const Columns& /*key*/) {
    return Status::OK();
  }
  /// A table that only this connection sees. Gives its name as SQL.
  virtual Result<std::string> CreateStage(const std::string& name, const Columns& columns,
                                          const Columns& key) = 0;
  /// Readies a filled stage for joins on its key.
  virtual Status FinishStage(const std::string& /*stage*/, const Columns& /*key*/) {
    return Status::OK();
  }
  /// Whether the table can be written while the source is being read.
  virtual Result<bool> CanFillNow(const TableName& table, const SinkPlan& plan, bool exists) = 0;
  virtual Status Alter(const TableName& table, const Columns& added, const Columns& dropped);
  virtual Status Empty(const TableName& table);
  /// Lets the table take values for `column` in place of its own numbers.
  virtual Status AllowIdentity(const TableName& /*table*/, const StoredColumn& /*column*/) {
    return Status::OK();
  }
  virtual std::unique_ptr<RowWriter> OpenWriter(const std::string& table, Columns columns) = 0;

  /// An expression by which only the same values of the column are equal.
  virtual std::string Exact(const StoredColumn& column, const std::string& value) const = 0;
  /// A condition that holds at least where the two values of the column are not the same.
  virtual std::string Differs(const StoredColumn& column, const std::string& a,
                              const std::string& b) const = 0;
  /// SQL for a time, to be stored in the column or compared with it.
  virtual std::string BindTime(const StoredColumn& column, int64_t micros, const TypePtr& type,
                               Names& parameters) const;

  /// Cannot be cancelled.
  virtual Status Commit(Context& context) = 0;

 protected:
  /// "a int, b text", where key columns are NOT NULL.
  std::string Definitions(const Columns& columns) const;

 private:
  Engine engine_;
  const Cancellation& stop_;
};

using DestinationPtr = std::unique_ptr<Destination>;

/// A number for the table, of which locks and work tables are named.
uint64_t TableHash(const TableName& table);

Status NotATable(const TableName& table, std::string_view kind);

/// A driver's error with the kind and the remedy that suit a writer.
Status Reworded(const Status& status);

/// What the failure of a COMMIT means.
Status CommitOutcome(const Status& status);

}  // namespace lakefeed::db::sink
