#include "lakefeed/db/mysql/connection.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <condition_variable>
#include <utility>

#include "lakefeed/db/credentials.h"
#include "lakefeed/db/mysql/errors.h"

namespace lakefeed::db::mysql {
namespace {

constexpr std::chrono::milliseconds kPoll(50);
constexpr std::chrono::seconds kKillPatience(2);
// The last part is when the server started: after a restart, our connection's id is another's.
constexpr const char* kServer =
    "CONCAT_WS(' ', @@hostname, @@port, @@server_id, @@datadir, UUID_SHORT() >> 24)";

// The modes that decide how the user's SQL is read are kept. Others would change values.
std::string SyntaxModes(const std::string& modes) {
  Names kept;
  for (const char* mode : {"ANSI_QUOTES", "HIGH_NOT_PRECEDENCE", "IGNORE_SPACE",
                           "NO_BACKSLASH_ESCAPES", "NO_UNSIGNED_SUBTRACTION", "PIPES_AS_CONCAT"}) {
    if (modes.find(mode) != std::string::npos) kept.emplace_back(mode);
  }
  return Join(kept, ",");
}

}  // namespace

Result<std::unique_ptr<Connection>> Connection::Open(Settings settings, const Cancellation& stop) {
  ARROW_RETURN_NOT_OK(ResolveSecret(settings.url.options, "password", stop));
  ARROW_ASSIGN_OR_RAISE(Handle handle, LogIn(settings, stop));
  auto connection = std::make_unique<Connection>(std::move(settings), std::move(handle));
  ARROW_RETURN_NOT_OK(connection->Identify(stop));
  ARROW_RETURN_NOT_OK(connection->SetUpSession(stop));
  return connection;
}

Result<Borrowed<Connection>> Connection::Borrow(const Settings& settings,
                                                const std::shared_ptr<Pool>& pool,
                                                const Cancellation& stop) {
  const Url& url = settings.url;
  const std::string place =
      fmt::format("mysql {} {} {}", url.host, url.port.value_or(0), Quote(url.database));
  return BorrowOrOpen<Connection>(
      pool, PoolAddress(place, url.options), [&] { return Open(settings, stop); }, stop);
}

Connection::Connection(Settings settings, Handle handle)
    : settings_(std::move(settings)),
      handle_(std::move(handle)),
      socket_(fcntl(mysql_get_socket(handle_.get()), F_DUPFD_CLOEXEC, 0)),
      watcher_([this](const std::stop_token& closing) { Watch(closing); }) {}

Connection::~Connection() {
  close(socket_);
  handle_.reset();
  if (cut_ && !id_.empty()) KillOnServer();
}

Status Connection::Reset(const Cancellation& stop) {
  if (cut_ || handle()->status != MYSQL_STATUS_READY) return CancelledError();
  ARROW_RETURN_NOT_OK(Watched(
      stop, [&] { return mysql_reset_connection(handle()) == 0 ? Status::OK() : LastError(); }));
  return SetUpSession(stop);
}

Status Connection::Identify(const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(
      const Rows session,
      Query(fmt::format("SELECT @@sql_mode, CONNECTION_ID(), {} LIMIT 1", kServer), stop));
  syntax_modes_ = SyntaxModes(session.at(0)[0]);
  id_ = session[0][1];
  server_ = session[0][2];
  return Status::OK();
}

// A server may hold a slow reader's rows, or its idle transaction, for a day. A row limit would
// make the rest of a table look deleted.
Status Connection::SetUpSession(const Cancellation& stop) {
  ARROW_RETURN_NOT_OK(
      Execute(fmt::format("SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '{}', "
                          "sql_select_limit = 18446744073709551615, sql_big_selects = 1, "
                          "sql_auto_is_null = 0, net_write_timeout = 86400, wait_timeout = 86400, "
                          "lock_wait_timeout = 120, sql_notes = 0, {}",
                          syntax_modes_,
                          is_mariadb() ? "max_statement_time = 0, idle_transaction_timeout = 0, "
                                         "idle_readonly_transaction_timeout = 0"
                                       : "max_execution_time = 0"),
              stop));
  // Harmless warnings must not crowd out one about a cut value. MySQL, which keeps 1,024,
  // refuses this without a special right.
  const Status raised = Execute("SET max_error_count = 65535", stop);
  if (!IsKind(raised, ErrorKind::kUsage)) ARROW_RETURN_NOT_OK(raised);
  return Execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", stop);
}

std::string Connection::Literal(std::string_view text) const {
  const bool plain = (handle()->server_status & SERVER_STATUS_NO_BACKSLASH_ESCAPES) != 0;
  return Quote(plain ? text : ReplaceAll(text, "\\", "\\\\"), '\'');
}

Result<Rows> Connection::Query(const std::string& sql, const Cancellation& stop) {
  Rows rows;
  ARROW_RETURN_NOT_OK(Watched(stop, [&] { return Read(sql).Value(&rows); }));
  return rows;
}

Result<Rows> Connection::Read(const std::string& sql) const {
  if (mysql_real_query(handle(), sql.data(), sql.size()) != 0) return LastError();
  const std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> result(
      mysql_store_result(handle()), mysql_free_result);
  if (mysql_errno(handle()) != 0) return LastError();
  Rows rows;
  while (MYSQL_ROW cells = result ? mysql_fetch_row(result.get()) : nullptr) {
    const auto* lengths = mysql_fetch_lengths(result.get());
    Names& row = rows.emplace_back(mysql_num_fields(result.get()));
    for (size_t i = 0; i < row.size(); ++i) {
      if (cells[i] != nullptr) row[i].assign(cells[i], lengths[i]);
    }
  }
  return rows;
}

Status Connection::Watched(const Cancellation& stop, const std::function<Status()>& calls) {
  ARROW_RETURN_NOT_OK(stop.Check());
  const auto watch = [&](const Cancellation* watched) {
    const std::scoped_lock lock(mutex_);
    watched_ = watched;
  };
  watch(&stop);
  const Status status = CatchExceptions(calls);
  watch(nullptr);
  return stop.requested() ? CancelledError() : status;
}

void Connection::Watch(const std::stop_token& closing) {
  std::condition_variable_any pause;
  std::unique_lock lock(mutex_);
  while (!pause.wait_for(lock, closing, kPoll, [&] { return closing.stop_requested(); })) {
    if (watched_ != nullptr && watched_->requested()) Cut();
  }
}

void Connection::Cut() {
  if (!cut_.exchange(true)) shutdown(socket_, SHUT_RDWR);
}

// A statement that is waiting or computing would not notice that its socket has closed.
void Connection::KillOnServer() {
  const TimeLimit limit(kKillPatience);
  const Cancellation& impatient = limit.stop();
  auto handle = LogIn(settings_, impatient);
  if (!handle.ok()) return;
  Connection killer(settings_, std::move(*handle));
  const auto reached = killer.Query(fmt::format("SELECT {} LIMIT 1", kServer), impatient);
  if (reached.ok() && *reached == Rows{{server_}})
    std::ignore = killer.Execute("KILL " + id_, impatient);
}

Status Connection::LastError() const {
  return StatementError(mysql_errno(handle()), mysql_sqlstate(handle()), mysql_error(handle()));
}

}  // namespace lakefeed::db::mysql
