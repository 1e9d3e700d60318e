#include "lakefeed/db/sqlite/database.h"

namespace lakefeed::db::sqlite {
namespace {

constexpr std::chrono::milliseconds kBusyPause(20);
constexpr int kMaxBusyPauses = 500;
constexpr int kInstructionsPerCheck = 100'000;

Status LastError(sqlite3* database) {
  const std::string message = sqlite3_errmsg(database);
  switch (sqlite3_errcode(database)) {
    case SQLITE_INTERRUPT:
      return CancelledError();
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
      return Fail(ErrorKind::kUnavailable, "SQLite: {}; run again when the writer is done",
                  message);
    case SQLITE_ERROR:
    case SQLITE_CANTOPEN:
    case SQLITE_NOTADB:
    case SQLITE_READONLY:
      return Fail(ErrorKind::kUsage, "SQLite: {}", message);
    default:
      return Fail(ErrorKind::kFailed, "SQLite: {}", message);
  }
}

int WaitForLock(void* stop, int pauses) {
  return pauses < kMaxBusyPauses && static_cast<const Cancellation*>(stop)->Sleep(kBusyPause).ok()
             ? 1
             : 0;
}

int ShouldStop(void* stop) { return static_cast<const Cancellation*>(stop)->requested() ? 1 : 0; }

std::string_view ColumnBytes(sqlite3_stmt* statement, int column, const void* bytes) {
  if (bytes == nullptr) return "";
  return {static_cast<const char*>(bytes),
          static_cast<size_t>(sqlite3_column_bytes(statement, column))};
}

}  // namespace

Result<bool> Statement::Step() const {
  const int code = sqlite3_step(get());
  if (code == SQLITE_ROW || code == SQLITE_DONE) return code == SQLITE_ROW;
  return LastError(sqlite3_db_handle(get()));
}

// A null pointer would bind NULL, so an empty value needs an address too.
void Statement::BindText(int parameter, std::string_view text) const {
  sqlite3_bind_text64(get(), parameter, text.empty() ? "" : text.begin(), text.size(),
                      SQLITE_TRANSIENT, SQLITE_UTF8);
}

void Statement::BindBlob(int parameter, std::string_view bytes) const {
  sqlite3_bind_blob64(get(), parameter, bytes.empty() ? "" : bytes.begin(), bytes.size(),
                      SQLITE_TRANSIENT);
}

std::string_view Statement::Text(int column) const {
  return ColumnBytes(get(), column, sqlite3_column_text(get(), column));
}

std::string_view Statement::Blob(int column) const {
  return ColumnBytes(get(), column, sqlite3_column_blob(get(), column));
}

Result<Database> Database::Open(const std::string& path, Access access, const Cancellation& stop) {
  const int mode =
      access == Access::kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* raw = nullptr;
  const int code = sqlite3_open_v2(path.c_str(), &raw, mode | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database(raw);
  if (code != SQLITE_OK) return About(path, LastError(raw));
  database.AllowDoubleQuotedStrings(false);
  void* argument = const_cast<Cancellation*>(&stop);
  sqlite3_busy_handler(raw, WaitForLock, argument);
  sqlite3_progress_handler(raw, kInstructionsPerCheck, ShouldStop, argument);
  return database;
}

void Database::AllowDoubleQuotedStrings(bool allow) const {
  sqlite3_db_config(database_.get(), SQLITE_DBCONFIG_DQS_DML, allow ? 1 : 0, nullptr);
}

Result<Statement> Database::Prepare(const std::string& sql) const {
  sqlite3_stmt* raw = nullptr;
  const char* rest = nullptr;
  const int code = sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &raw, &rest);
  Statement statement(raw);
  if (code != SQLITE_OK) return LastError(database_.get());
  if (*rest != '\0') return Fail(ErrorKind::kUsage, "give one SQL statement, without semicolons");
  return statement;
}

Result<std::vector<Names>> Database::Query(const std::string& sql, const Names& parameters) const {
  ARROW_ASSIGN_OR_RAISE(Statement statement, Prepare(sql));
  for (int i = 0; i < std::ssize(parameters); ++i) statement.BindText(i + 1, parameters[i]);
  std::vector<Names> rows;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const bool more, statement.Step());
    if (!more) return rows;
    Names& row = rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(statement.get()); ++i) {
      row.emplace_back(statement.Text(i));
    }
  }
}

}  // namespace lakefeed::db::sqlite
