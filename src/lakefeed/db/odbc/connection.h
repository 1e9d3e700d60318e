#pragma once

#include <sql.h>
#include <sqlext.h>
#undef BOOL  // Arrow has a type of that name.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/core/context.h"
#include "lakefeed/db/borrow.h"

namespace lakefeed::db::odbc {

struct Diagnostic {
  std::string state;
  int number = 0;  ///< The database's own.
  std::string message;
};

/// What differs from one kind of driver to another.
struct Dialect {
  /// The driver is known to take SQL as UTF-16. Others are given UTF-8.
  bool wide = false;
  /// Turns the diagnostics of a failed call, of which there is at least one, into an error.
  Status (*explain)(const std::vector<Diagnostic>& diagnostics, bool connecting) = nullptr;
};

/// An error by the standard states alone, in the name of `product`.
Status ExplainByState(std::string_view product, const std::vector<Diagnostic>& diagnostics,
                      bool connecting);

struct Login {
  Dialect dialect;
  std::string connection_string;
  int timeout_seconds = 20;
  /// Has all statements run in one transaction that is rolled back, where the driver can.
  bool never_commits = false;
  std::vector<std::pair<int, std::string>> attributes;  ///< Binary ones, set before connecting.
  std::shared_ptr<void> hold;                           ///< Released once connected.
};

/// SQL, with a text for each of its question marks.
struct Query {
  std::string sql;
  Names parameters;
};

/// A small result, as text.
struct Rows {
  Names names;
  std::vector<std::vector<std::optional<std::string>>> values;

  size_t size() const { return values.size(); }
  /// Empty for NULL, and for a row or a column that is not there.
  std::optional<std::string> Value(size_t row, std::string_view name) const;
  std::string Text(size_t row, std::string_view name) const {
    return Value(row, name).value_or("");
  }
  int64_t Integer(size_t row, std::string_view name) const;
};

/// For one thread at a time, and one running statement.
class Connection {
 public:
  static Result<std::unique_ptr<Connection>> Open(Login login, const Cancellation& stop);

  explicit Connection(Login login);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// The first result that has columns, if there is any.
  Result<Rows> Run(const Query& query, const Cancellation& stop);
  /// The same for a call that makes a result of its own, such as SQLPrimaryKeys.
  Result<Rows> Call(const std::function<SQLRETURN(SQLHSTMT)>& call, const Cancellation& stop);

  Status Ping(const Cancellation& stop);
  /// Rolls back, and runs what SetResetScript was given.
  Status Reset(const Cancellation& stop);
  void SetResetScript(std::string sql) { reset_script_ = std::move(sql); }

  std::string Info(SQLUSMALLINT type) const;
  SQLHDBC handle() const { return handle_; }
  const Dialect& dialect() const { return login_.dialect; }

 private:
  Status Connect();

  Login login_;
  SQLHENV environment_ = SQL_NULL_HANDLE;
  SQLHDBC handle_ = SQL_NULL_HANDLE;
  bool connected_ = false;
  std::string reset_script_;
};

/// The error, if any, of the call on `handle` that gave `code`.
Status Check(SQLRETURN code, SQLSMALLINT handle_type, SQLHANDLE handle, const Dialect& dialect);

/// ODBC passes a number where it declares a pointer.
inline SQLPOINTER AsPointer(SQLULEN number) {
  return reinterpret_cast<SQLPOINTER>(number);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace lakefeed::db::odbc
