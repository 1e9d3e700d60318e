#include "lakefeed/db/odbc/connection.h"

#include <algorithm>
#include <array>
#include <utility>

#include "lakefeed/db/odbc/connection_string.h"
#include "lakefeed/db/odbc/statement.h"
#include "lakefeed/db/odbc/utf16.h"
#include "lakefeed/db/uninterruptible.h"

namespace lakefeed::db::odbc {
namespace {

constexpr SQLSMALLINT kMaxDiagnostics = 8;
constexpr size_t kMessageBytes = 4096;

/// Without the "[unixODBC][FreeTDS][SQL Server]" in front and the full stop behind.
std::string Tidied(std::string_view message) {
  while (message.starts_with('[') && Contains(message, ']')) {
    message.remove_prefix(message.find(']') + 1);
  }
  return ReplaceAll(ReplaceAll(Strip(message, " .\r\n"), "\r", ""), "\n", " ");
}

std::optional<Diagnostic> ReadDiagnostic(SQLSMALLINT type, SQLHANDLE handle, SQLSMALLINT record,
                                         bool wide) {
  std::array<SQLWCHAR, 6> state{};
  std::array<SQLWCHAR, kMessageBytes / 2> message{};
  constexpr auto kRoom = static_cast<SQLSMALLINT>((kMessageBytes / 2) - 1);
  SQLINTEGER number = 0;
  SQLSMALLINT length = 0;
  const SQLRETURN code =
      wide ? SQLGetDiagRecW(type, handle, record, state.data(), &number, message.data(), kRoom,
                            &length)
           : SQLGetDiagRec(type, handle, record, reinterpret_cast<SQLCHAR*>(state.data()), &number,
                           reinterpret_cast<SQLCHAR*>(message.data()), kRoom, &length);
  if (!SQL_SUCCEEDED(code)) return std::nullopt;
  const auto text = [&](const auto& units) {
    const auto* bytes = reinterpret_cast<const char*>(units.data());
    const size_t size = 2 * (std::ranges::find(units, 0) - units.begin());
    return wide ? ToUtf8({bytes, size}).ValueOr("") : std::string(bytes);
  };
  return Diagnostic{text(state), number, Tidied(text(message))};
}

std::vector<Diagnostic> ReadDiagnostics(SQLSMALLINT type, SQLHANDLE handle, bool wide) {
  std::vector<Diagnostic> diagnostics;
  for (SQLSMALLINT record = 1; record <= kMaxDiagnostics; ++record) {
    std::optional<Diagnostic> diagnostic = ReadDiagnostic(type, handle, record, wide);
    if (!diagnostic) break;
    diagnostics.push_back(std::move(*diagnostic));
  }
  return diagnostics;
}

Result<Rows> ReadRows(Statement& statement) {
  Rows rows;
  ARROW_ASSIGN_OR_RAISE(const std::vector<ResultColumn> columns, statement.Columns());
  for (const ResultColumn& column : columns) rows.names.push_back(Lower(column.name));
  std::string bytes;
  while (!columns.empty()) {
    ARROW_ASSIGN_OR_RAISE(const bool more, statement.Fetch());
    if (!more) break;
    auto& values = rows.values.emplace_back(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const bool valid, statement.ReadWhole(i, SQL_C_WCHAR, bytes));
      if (!valid) continue;
      ARROW_ASSIGN_OR_RAISE(values[i], ToUtf8(bytes));
    }
  }
  ARROW_RETURN_NOT_OK(statement.Finish());
  return rows;
}

}  // namespace

Status ExplainByState(std::string_view product, const std::vector<Diagnostic>& diagnostics,
                      bool connecting) {
  Names messages;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (!Contains(messages, diagnostic.message)) messages.push_back(diagnostic.message);
  }
  const std::string message = Join(messages, "; ");
  const auto has = [&](std::string_view state) {
    return std::ranges::any_of(diagnostics,
                               [&](const Diagnostic& one) { return one.state.starts_with(state); });
  };
  if (connecting && (has("IM") || message.starts_with("Can't open lib"))) {
    const Names drivers = InstalledDrivers();
    return Fail(ErrorKind::kUsage, "ODBC: {}; the installed drivers are: {}", message,
                drivers.empty() ? "none" : Join(drivers));
  }
  // Some drivers give every failure to connect the same state.
  const bool refused = has("28") || Lower(message).find("password") != std::string::npos ||
                       message.ends_with("\" does not exist");
  if (connecting && (refused || !(has("08") || has("HYT")))) {
    return Fail(ErrorKind::kUsage,
                "cannot log in to {}: {}; check the user, password and database in the source",
                product, message);
  }
  if (connecting) return Fail(ErrorKind::kUnavailable, "cannot reach {}: {}", product, message);
  if (has("08") || has("40") || has("57P"))
    return Fail(ErrorKind::kInterrupted, "{}: {}; run again", product, message);
  if (has("HYT")) return Fail(ErrorKind::kUnavailable, "{}: {}; run again", product, message);
  return Fail(has("42") || has("3") || has("07") ? ErrorKind::kUsage : ErrorKind::kFailed, "{}: {}",
              product, message);
}

// A block fetch reports the failure of one of its rows as a mere warning.
Status Check(SQLRETURN code, SQLSMALLINT handle_type, SQLHANDLE handle, const Dialect& dialect) {
  if (code == SQL_SUCCESS || code == SQL_NO_DATA) return Status::OK();
  std::vector<Diagnostic> diagnostics = ReadDiagnostics(handle_type, handle, dialect.wide);
  const bool connecting = handle_type == SQL_HANDLE_DBC;
  if (code == SQL_SUCCESS_WITH_INFO) {
    std::erase_if(diagnostics, [&](const Diagnostic& one) {
      return connecting || one.state.starts_with("00") || one.state.starts_with("01");
    });
    if (diagnostics.empty()) return Status::OK();
  }
  if (diagnostics.empty()) diagnostics.push_back({"08S01", 0, "the driver gave no reason"});
  return dialect.explain(diagnostics, connecting);
}

std::optional<std::string> Rows::Value(size_t row, std::string_view name) const {
  const auto column = std::ranges::find(names, name);
  if (row >= values.size() || column == names.end()) return std::nullopt;
  return values[row][column - names.begin()];
}

int64_t Rows::Integer(size_t row, std::string_view name) const {
  return ParseNumber<int64_t>(Text(row, name)).value_or(0);
}

Connection::Connection(Login login) : login_(std::move(login)) {
  SQLAllocHandle(SQL_HANDLE_ENV, SQL_NULL_HANDLE, &environment_);
  SQLSetEnvAttr(environment_, SQL_ATTR_ODBC_VERSION, AsPointer(SQL_OV_ODBC3), 0);
  SQLAllocHandle(SQL_HANDLE_DBC, environment_, &handle_);
}

Connection::~Connection() {
  // Some drivers commit as they disconnect.
  if (connected_ && login_.never_commits) SQLEndTran(SQL_HANDLE_DBC, handle_, SQL_ROLLBACK);
  if (connected_ && !SQL_SUCCEEDED(SQLDisconnect(handle_))) {
    SQLEndTran(SQL_HANDLE_DBC, handle_, SQL_ROLLBACK);
    SQLDisconnect(handle_);
  }
  SQLFreeHandle(SQL_HANDLE_DBC, handle_);
  SQLFreeHandle(SQL_HANDLE_ENV, environment_);
}

Status Connection::Connect() {
  const std::shared_ptr<void> hold = std::move(login_.hold);
  SQLSetConnectAttr(handle_, SQL_ATTR_LOGIN_TIMEOUT, AsPointer(login_.timeout_seconds), 0);
  for (auto& [attribute, bytes] : login_.attributes) {
    SQLSetConnectAttr(handle_, attribute, bytes.data(), SQL_IS_POINTER);
  }
  std::string& text = login_.connection_string;
  ARROW_ASSIGN_OR_RAISE(std::u16string wide, ToUtf16(text));
  const SQLRETURN code =
      dialect().wide ? SQLDriverConnectW(handle_, nullptr, reinterpret_cast<SQLWCHAR*>(wide.data()),
                                         SQL_NTS, nullptr, 0, nullptr, SQL_DRIVER_NOPROMPT)
                     : SQLDriverConnect(handle_, nullptr, reinterpret_cast<SQLCHAR*>(text.data()),
                                        SQL_NTS, nullptr, 0, nullptr, SQL_DRIVER_NOPROMPT);
  connected_ = SQL_SUCCEEDED(code);
  ARROW_RETURN_NOT_OK(
      Check(code == SQL_NO_DATA ? SQL_ERROR : code, SQL_HANDLE_DBC, handle_, dialect()));
  if (login_.never_commits)
    SQLSetConnectAttr(handle_, SQL_ATTR_AUTOCOMMIT, AsPointer(SQL_AUTOCOMMIT_OFF), 0);
  return Status::OK();
}

Result<std::unique_ptr<Connection>> Connection::Open(Login login, const Cancellation& stop) {
  return AwaitUninterruptible(
      [login = std::move(login)]() mutable -> Result<std::unique_ptr<Connection>> {
        auto connection = std::make_unique<Connection>(std::move(login));
        ARROW_RETURN_NOT_OK(connection->Connect());
        return connection;
      },
      stop);
}

Result<Rows> Connection::Run(const Query& query, const Cancellation& stop) {
  Statement statement(*this);
  const Statement::Watch watch(statement, stop);
  ARROW_RETURN_NOT_OK(statement.Execute(query));
  return ReadRows(statement);
}

Result<Rows> Connection::Call(const std::function<SQLRETURN(SQLHSTMT)>& call,
                              const Cancellation& stop) {
  Statement statement(*this);
  const Statement::Watch watch(statement, stop);
  ARROW_RETURN_NOT_OK(statement.Check(call(statement.handle())));
  return ReadRows(statement);
}

// No SELECT suits every database.
Status Connection::Ping(const Cancellation& stop) {
  if (!reset_script_.empty()) return Run({"SELECT 1"}, stop).status();
  std::string name = "lakefeed";
  const auto look_up = [&](SQLHSTMT statement) {
    return SQLTables(statement, nullptr, 0, nullptr, 0, reinterpret_cast<SQLCHAR*>(name.data()),
                     SQL_NTS, nullptr, 0);
  };
  return Call(look_up, stop).status();
}

Status Connection::Reset(const Cancellation& stop) {
  SQLULEN autocommit = SQL_AUTOCOMMIT_ON;
  SQLGetConnectAttr(handle_, SQL_ATTR_AUTOCOMMIT, &autocommit, 0, nullptr);
  if (autocommit == SQL_AUTOCOMMIT_OFF) {
    ARROW_RETURN_NOT_OK(Check(SQLEndTran(SQL_HANDLE_DBC, handle_, SQL_ROLLBACK), SQL_HANDLE_DBC,
                              handle_, dialect()));
    if (!login_.never_commits)
      SQLSetConnectAttr(handle_, SQL_ATTR_AUTOCOMMIT, AsPointer(SQL_AUTOCOMMIT_ON), 0);
  }
  return reset_script_.empty() ? Status::OK() : Run({reset_script_}, stop).status();
}

std::string Connection::Info(SQLUSMALLINT type) const {
  std::array<char, 512> text{};
  SQLSMALLINT length = 0;
  SQLGetInfo(handle_, type, text.data(), text.size() - 1, &length);
  return text.data();
}

}  // namespace lakefeed::db::odbc
