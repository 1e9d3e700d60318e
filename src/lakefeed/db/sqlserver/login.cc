#include "lakefeed/db/sqlserver/login.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <utility>

#include "lakefeed/db/credentials.h"
#include "lakefeed/db/odbc/connection_string.h"
#include "lakefeed/db/odbc/utf16.h"
#include "lakefeed/db/sqlserver/freetds.h"
#include "lakefeed/db/sqlserver/tsql.h"

namespace lakefeed::db::sqlserver {
namespace {

using odbc::Diagnostic;
using odbc::OptionOf;

constexpr int kAccessTokenAttribute = 1256;  // SQL_COPT_SS_ACCESS_TOKEN

// Indexes on computed columns and views, and XML methods, need the ANSI options.
constexpr const char* kSessionOptions =
    "SET NOCOUNT ON; SET XACT_ABORT OFF; SET TEXTSIZE 2147483647; SET LOCK_TIMEOUT 120000; "
    "SET ANSI_NULLS ON; SET ANSI_PADDING ON; SET ANSI_WARNINGS ON; SET QUOTED_IDENTIFIER ON; "
    "SET CONCAT_NULL_YIELDS_NULL ON; SET TRANSACTION ISOLATION LEVEL READ COMMITTED";

// SQL Server's error numbers, and from 20000 on those of FreeTDS.
constexpr std::array kRefusedLogins = {4060, 4064, 18452, 18456, 18470, 18486, 18487, 18488, 40615};
constexpr std::array kLostReads = {539,   596,   601,   1205,  3958,  3961, 6005,
                                   20004, 20006, 20017, 20020, 20047, 40197};
constexpr std::array kBusyServers = {701,  922,  927,   976,   978,   983,   1204,
                                     1222, 8645, 10928, 10929, 17809, 40501, 40613};
// Another database that does not allow snapshots, and a linked server.
constexpr std::array kRefusedSnapshots = {3952, 7420};
constexpr std::array kMissingRights = {229, 230, 262, 297, 300, 916};
// The server gives nearly every error the state 42000, and these are about values, not about SQL.
constexpr std::array kBadValues = {220, 232, 241, 242, 245, 8114, 8115, 8134};

Status Explain(const std::vector<Diagnostic>& diagnostics, bool connecting) {
  const auto find = [&](const auto& numbers) -> const Diagnostic* {
    const auto found = std::ranges::find_if(
        diagnostics, [&](const Diagnostic& one) { return Contains(numbers, one.number); });
    return found == diagnostics.end() ? nullptr : &*found;
  };
  if (const Diagnostic* busy = find(kBusyServers))
    return Fail(ErrorKind::kUnavailable, "SQL Server: {}; run again", busy->message);
  if (connecting) {
    // Only one of several may name the cause, such as a missing database.
    std::vector<Diagnostic> refusals;
    for (const Diagnostic& one : diagnostics) {
      if (Contains(kRefusedLogins, one.number)) refusals.push_back({"28000", 0, one.message});
    }
    return odbc::ExplainByState("SQL Server", refusals.empty() ? diagnostics : refusals, true);
  }
  if (const Diagnostic* refusal = find(kRefusedSnapshots)) {
    return Fail(ErrorKind::kUsage, "SQL Server: {}; or add Snapshot=no to the source",
                refusal->message);
  }
  if (const Diagnostic* lost = find(kLostReads))
    return Fail(ErrorKind::kInterrupted, "SQL Server: {}; run again", lost->message);
  if (const Diagnostic* denial = find(kMissingRights))
    return Fail(ErrorKind::kUsage, "SQL Server: {}; grant it to this user", denial->message);
  if (const Diagnostic* value = find(kBadValues))
    return Fail(ErrorKind::kFailed, "SQL Server: {}", value->message);
  return odbc::ExplainByState("SQL Server", diagnostics, connecting);
}

bool IsFreeTds(const std::string& driver) {
  const std::string description = odbc::DescribeDriver({{"driver", driver}});
  return description.find("freetds") != std::string::npos ||
         description.find("tdsodbc") != std::string::npos;
}

/// The one that is named, if it is installed; else Microsoft's newest; else FreeTDS.
std::string ChooseDriver(const StringMap& settings) {
  Names drivers = odbc::InstalledDrivers();
  const std::string named = OptionOf(settings, "driver");
  if (const auto index = FindName(drivers, named)) return drivers[*index];
  if (named.starts_with('/') && std::ifstream(named)) return named;
  std::ranges::sort(drivers, std::greater());
  const bool needs_freetds = settings.contains("cafile") || settings.contains("servername");
  const auto microsoft = std::ranges::find_if(drivers, [](const std::string& name) {
    return name.starts_with("ODBC Driver ") && name.ends_with(" for SQL Server");
  });
  if (microsoft != drivers.end() && !needs_freetds) return *microsoft;
  const auto freetds = std::ranges::find_if(drivers, IsFreeTds);
  return freetds != drivers.end() ? *freetds : "libtdsodbc.so";
}

Result<odbc::Login> MicrosoftLogin(StringMap options) {
  if (options.contains("cafile")) {
    return Fail(ErrorKind::kUsage,
                "Microsoft's driver has no CAFile; add the authority to the system's certificates, "
                "or give ServerCertificate");
  }
  odbc::Login login;
  if (const auto token = options.extract("access_token")) {
    ARROW_ASSIGN_OR_RAISE(const std::u16string wide, odbc::ToUtf16(token.mapped()));
    const auto size = static_cast<uint32_t>(2 * wide.size());
    std::string bytes(reinterpret_cast<const char*>(&size), sizeof size);
    bytes.append(reinterpret_cast<const char*>(wide.data()), size);
    login.attributes.emplace_back(kAccessTokenAttribute, std::move(bytes));
  }
  if (const auto password = options.extract("password")) options["pwd"] = password.mapped();
  std::string& server = options["server"];
  if (const auto instance = options.extract("instance")) server += "\\" + instance.mapped();
  if (const auto port = options.extract("port")) server += "," + port.mapped();
  options.erase("logintimeout");
  options.erase("snapshot");
  // Either would let statements run outside our transaction.
  options["connectretrycount"] = "0";
  options["mars_connection"] = "no";
  login.connection_string = odbc::ConnectionString(options);
  return login;
}

}  // namespace

Result<std::unique_ptr<odbc::Connection>> Connect(StringMap settings, const Cancellation& stop) {
  ARROW_RETURN_NOT_OK(ResolveSecret(settings, "password", stop));
  ARROW_RETURN_NOT_OK(ResolveSecret(settings, "access_token", stop));
  settings["driver"] = ChooseDriver(settings);
  settings.emplace("app", "lakefeed");
  const bool freetds = IsFreeTds(settings["driver"]);
  ARROW_ASSIGN_OR_RAISE(odbc::Login login,
                        freetds ? FreeTdsLogin(settings, stop) : MicrosoftLogin(settings));
  const bool checks_certificate = login.hold.use_count() > 0;
  login.dialect = {.wide = true, .explain = Explain};
  login.timeout_seconds =
      ParseNumber<int>(OptionOf(settings, "logintimeout")).value_or(login.timeout_seconds);
  auto connection = odbc::Connection::Open(std::move(login), stop);
  const std::string& failure = connection.status().message();
  if (OptionOf(settings, "encrypt") == "strict" &&
      failure.find("TDSDUMPCONFIG") != std::string::npos) {
    return Fail(ErrorKind::kUsage,
                "this FreeTDS has no Encrypt=strict; install FreeTDS 1.5 or later, or Microsoft's "
                "ODBC driver");
  }
  // FreeTDS reports a failed handshake as it does a server that hung up.
  if (freetds && (checks_certificate || OptionOf(settings, "encrypt") == "yes") &&
      IsKind(connection.status(), ErrorKind::kUnavailable) &&
      failure.find("connection failed") != std::string::npos) {
    return Fail(
        ErrorKind::kUsage, "no encrypted connection to SQL Server could be made: {}",
        checks_certificate
            ? "it may have no certificate for this host name from a trusted authority; give "
              "the authority with CAFile=, or TrustServerCertificate=yes to skip the check"
            : "check that it offers TLS 1.2 or later");
  }
  ARROW_RETURN_NOT_OK(connection.status());
  ARROW_RETURN_NOT_OK((*connection)->Run({kSessionOptions}, stop));
  return connection;
}

Result<Borrowed<odbc::Connection>> Borrow(const StringMap& settings,
                                          const std::shared_ptr<Pool>& pool,
                                          const Cancellation& stop) {
  const auto open = [&]() -> Result<std::unique_ptr<odbc::Connection>> {
    ARROW_ASSIGN_OR_RAISE(auto connection, Connect(settings, stop));
    if (!pool) return connection;
    ARROW_ASSIGN_OR_RAISE(const odbc::Rows home, connection->Run({"SELECT DB_NAME() AS db"}, stop));
    // One ROLLBACK ends all levels, but needs at least one.
    connection->SetResetScript(fmt::format("BEGIN TRANSACTION; ROLLBACK; USE {}; {}",
                                           Bracket(home.Text(0, "db")), kSessionOptions));
    return connection;
  };
  return BorrowOrOpen<odbc::Connection>(pool, PoolAddress("sqlserver", settings), open, stop);
}

}  // namespace lakefeed::db::sqlserver
