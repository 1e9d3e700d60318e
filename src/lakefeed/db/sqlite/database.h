#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <sqlite3.h>

#include "lakefeed/core/context.h"

namespace lakefeed::db::sqlite {

class Statement {
 public:
  explicit Statement(sqlite3_stmt* statement) : statement_(statement, sqlite3_finalize) {}

  sqlite3_stmt* get() const { return statement_.get(); }

  /// False when there are no more rows.
  Result<bool> Step() const;

  /// Parameters count from 1.
  void BindText(int parameter, std::string_view text) const;
  void BindBlob(int parameter, std::string_view bytes) const;

  /// Empty for NULL. Valid until the next step.
  std::string_view Text(int column) const;
  std::string_view Blob(int column) const;

 private:
  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement_;
};

/// A connection for one thread at a time.
class Database {
 public:
  enum class Access : uint8_t { kRead, kCreate };

  /// `stop` must outlive the connection. It interrupts statements and waits for locks.
  static Result<Database> Open(const std::string& path, Access access, const Cancellation& stop);

  /// Refuses more than one statement.
  Result<Statement> Prepare(const std::string& sql) const;

  /// Off at first: SQLite would take the quoted name of a dropped column for a string.
  void AllowDoubleQuotedStrings(bool allow) const;

  /// Every row as text, with `parameters` bound as text.
  Result<std::vector<Names>> Query(const std::string& sql, const Names& parameters = {}) const;

 private:
  explicit Database(sqlite3* database) : database_(database, sqlite3_close_v2) {}

  std::unique_ptr<sqlite3, decltype(&sqlite3_close_v2)> database_;
};

}  // namespace lakefeed::db::sqlite
