#include "lakefeed/db/sqlserver/sqlserver_source.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/hash.h"
#include "lakefeed/db/literals.h"
#include "lakefeed/db/odbc/connection_string.h"
#include "lakefeed/db/sql.h"
#include "lakefeed/db/sqlserver/login.h"
#include "lakefeed/db/sqlserver/selects.h"
#include "lakefeed/db/sqlserver/settings.h"
#include "lakefeed/db/sqlserver/snapshot.h"
#include "lakefeed/db/sqlserver/tracking.h"

namespace lakefeed::db::sqlserver {
namespace {

using odbc::Connection;
using odbc::Query;
using odbc::Rows;

constexpr int64_t kRowsPerStream = 200'000;
constexpr int64_t kSlicesPerStream = 4;
constexpr size_t kPythonFraction = std::string_view(".123456").size();

class SqlServerSource : public Source {
 public:
  SqlServerSource(StringMap settings, std::shared_ptr<Pool> pool, Borrowed<Connection> connection,
                  Subject subject, const Cancellation& stop)
      : settings_(std::move(settings)),
        pool_(std::move(pool)),
        connection_(std::move(connection)),
        subject_(std::move(subject)),
        stop_(stop) {}

  Status Begin() {
    ARROW_ASSIGN_OR_RAISE(description_, DescribeSubject(*connection_, subject_, stop_));
    Relation& relation = description_.relation;
    definition_ = relation.fingerprint;
    if (subject_.is_table()) ARROW_RETURN_NOT_OK(InspectTable());
    ARROW_ASSIGN_OR_RAISE(state_, ReadDatabaseState(*connection_, stop_));
    relation.fingerprint += state_.incarnation;
    relation.has_quick_digest = state_.settled_below && IsRowVersion(kRowVersion);
    // Such a table refuses a snapshot transaction, and gives each statement a snapshot of its own.
    if (description_.is_memory_optimized) state_.reads = Reads::kStatementSnapshot;
    if (ReadsUncommitted(subject_.query)) isolation_ = Isolation::kNone;
    if (state_.reads == Reads::kSnapshot && odbc::OptionOf(settings_, "snapshot") == "no")
      state_.reads = Reads::kLocking;
    // A hint inside a view, which we may not be allowed to see, overrides the snapshot.
    if (state_.reads != Reads::kSnapshot || !subject_.is_table()) Weaken(Isolation::kPerRow);
    if (state_.reads != Reads::kSnapshot) return Status::OK();
    ARROW_RETURN_NOT_OK(BeginSnapshot(*connection_, stop_));
    if (description_.key.empty()) return Status::OK();
    // The snapshot begins with the first row that is read, which should be close to the clock.
    const std::string column = selects_.Name(description_.key.front());
    return Run({selects_.Select("TOP (1) DATALENGTH(" + column + ")", {})}).status();
  }

  const Relation& relation() const override { return description_.relation; }
  const Moment& moment() const override { return state_.moment; }
  Isolation isolation() const override { return isolation_; }

  bool CanReadAs(int column, const arrow::DataType& type) const override {
    return selects_.TypeOf(column).CanReadAs(type);
  }

  Result<RowStreams> Scan(const ScanRequest& request) override {
    ARROW_RETURN_NOT_OK(CheckUnmasked(request));
    ARROW_RETURN_NOT_OK(CheckCondition(request.filter));
    const odbc::RowLayout layout = selects_.Layout(request);
    int streams = StreamsFor(request);
    std::vector<Query> slices(1);
    if (request.cursor) slices = {CursorCondition(*request.cursor)};
    if (streams > 1) {
      ARROW_ASSIGN_OR_RAISE(slices,
                            selects_.Slices(*connection_, streams * kSlicesPerStream, stop_));
      streams = std::min(streams, static_cast<int>(slices.size()));
    }
    // Forcing the clustered index would keep a filter or a cursor from using another.
    const bool locking = state_.reads == Reads::kLocking;
    const bool ordered = locking && description_.key_is_clustered && !request.cursor &&
                         request.filter.empty() && request.order.empty();
    if (streams > 1) Weaken(Isolation::kPerRow);
    if ((locking && !ordered) || ReadsUncommitted(request.filter)) Weaken(Isolation::kNone);
    for (Query& slice : slices) {
      slice.sql =
          ordered
              ? selects_.SelectInKeyOrder(layout.SelectList(), {slice.sql, request.slice})
              : selects_.Select(layout.SelectList(), {request.filter, slice.sql, request.slice});
      slice.sql += OrderBy(request.order, [&](int column) { return selects_.Name(column); });
    }
    return odbc::QueryStreams(*connection_, layout, std::move(slices), streams,
                              [this](const Cancellation& stop) { return ConnectWorker(stop); });
  }

  // A row that is written later gets a rowversion above all of these, if none was yet to commit.
  // The sum also shows rows that a partition switch brings in.
  Result<std::optional<RangeDigests>> DigestRanges(const DigestRequest& request) override {
    ARROW_RETURN_NOT_OK(CheckCondition(request.filter));
    if (!relation().has_quick_digest || request.version != kRowVersion ||
        !WordBeyondRow(request.filter).empty()) {
      return std::nullopt;
    }
    const std::string list = fmt::format(
        "COUNT_BIG(*) AS n, MAX({0}) AS newest, SUM(CAST({0} AS decimal(38, 0))) AS total",
        fmt::format("CAST({} AS bigint)", selects_.Name(kRowVersion)));
    ARROW_ASSIGN_OR_RAISE(const Rows sums, Run({selects_.Select(list, {request.filter})}));
    RangeDigest digest{.rows = sums.Integer(0, "n")};
    if (sums.Integer(0, "newest") < state_.settled_below)
      digest.hash = HashBytes(sums.Text(0, "newest") + " " + sums.Text(0, "total"));
    return RangeDigests{.ranges = {{0, digest}}};
  }

  // Without an index, each statement's few keys would cost a scan.
  bool CanFetchBy(const std::vector<ScanColumn>& key) const override {
    const auto is_exact = [&](const ScanColumn& part) {
      return selects_.TypeOf(part.column).CanGiveBack(*part.type);
    };
    const auto is_indexed = [&](const ScanColumn& part) {
      return !subject_.is_table() || Contains(description_.indexed, part.column);
    };
    return std::ranges::all_of(key, is_exact) && std::ranges::any_of(key, is_indexed);
  }

  Result<std::unique_ptr<RowStream>> Fetch(const ScanRequest& request,
                                           const std::vector<ScanColumn>& key,
                                           const BatchPtr& keys) override {
    ARROW_RETURN_NOT_OK(CheckUnmasked(request));
    ARROW_RETURN_NOT_OK(CheckCondition(request.filter));
    const odbc::RowLayout layout = selects_.Layout(request);
    std::vector<Query> queries = selects_.KeyConditions(key, *keys);
    for (Query& query : queries)
      query.sql = selects_.Select(layout.SelectList(), {request.filter, query.sql});
    return Stream(layout, std::move(queries));
  }

  Result<std::optional<std::string>> Watermark(int column, const std::string& filter) override {
    ARROW_RETURN_NOT_OK(CheckCondition(filter));
    const bool counted = IsRowVersion(column);
    if (counted && !state_.settled_below) return std::nullopt;
    const int64_t settled = state_.settled_below.value_or(0);
    if (counted && column == kRowVersion && subject_.is_table()) return std::to_string(settled);
    const std::string name = selects_.Name(column);
    const std::string value = counted ? "CAST(" + name + " AS bigint)" : name;
    const std::string greatest = selects_.TypeOf(column).Text("MAX(" + value + ")");
    ARROW_ASSIGN_OR_RAISE(const Rows top, Run({selects_.Select(greatest + " AS mark", {filter})}));
    // A view's rowversions may be those of another database.
    if (!counted || !top.Value(0, "mark")) return top.Value(0, "mark");
    return std::to_string(std::min(settled - 1, top.Integer(0, "mark")));
  }

  Result<std::string> Compared(int column, std::string_view relation,
                               const std::string& watermark) override {
    const SqlType& type = selects_.TypeOf(column);
    std::string text = watermark;
    // Python drops the seventh digit, so its time stands for all within that microsecond.
    const size_t point = text.find('.');
    if (this->relation().columns[column].is_rounded && relation != ">=" && Contains(text, 'T') &&
        point != std::string::npos &&
        std::min(text.find_first_of("+-Z", point), text.size()) == point + kPythonFraction) {
      text.insert(point + kPythonFraction, "9");
    }
    const bool is_exact = type.family() >= Family::kSmallInteger &&
                          type.family() <= Family::kMoney && type.family() != Family::kReal &&
                          type.family() != Family::kFloat;
    const auto number = is_exact ? NumberLiteral(text) : std::nullopt;
    return fmt::format("{} {} {}", selects_.Name(column), relation,
                       number.value_or(type.FromText(TextLiteral(Engine::kSqlServer, text))));
  }

  Result<int64_t> Count(const std::string& filter) override {
    ARROW_RETURN_NOT_OK(CheckCondition(filter));
    ARROW_ASSIGN_OR_RAISE(const Rows count, Run({selects_.Select("COUNT_BIG(*) AS n", {filter})}));
    return count.Integer(0, "n");
  }

  Result<Names> OwnSlices(int count, bool /*shares_snapshot*/) override {
    if (!CanSliceByKey()) return Names();
    return selects_.SliceConditions(*connection_, count, stop_);
  }

  Result<Names> Extremes(int column) override {
    const SqlType& type = selects_.TypeOf(column);
    const std::string name = selects_.Name(column);
    const std::string list = fmt::format("{} AS low, {} AS high", type.Text("MIN(" + name + ")"),
                                         type.Text("MAX(" + name + ")"));
    ARROW_ASSIGN_OR_RAISE(const Rows ends, Run({selects_.Select(list, {})}));
    return Names{ends.Text(0, "low"), ends.Text(0, "high")};
  }

  Result<std::string> TrackingPosition(const std::string& filter) override {
    if (!tracking_) {
      ARROW_ASSIGN_OR_RAISE(tracking_,
                            Tracking::Open(*connection_, subject_, description_, filter, stop_));
    }
    return tracking_ ? tracking_->Position() : "";
  }

  Result<std::unique_ptr<RowStream>> ChangedKeys(const ScanRequest& request,
                                                 const std::string& position) override {
    if (!tracking_) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const auto changes, tracking_->ChangesSince(position));
    if (!changes) return nullptr;
    const odbc::RowLayout layout = selects_.Layout(request);
    return Stream(layout, {{fmt::format("SELECT {} FROM {}", layout.SelectList(), *changes)}});
  }

  // The catalog is not part of a snapshot.
  Status ConfirmSnapshot() override {
    if (tracking_) ARROW_RETURN_NOT_OK(tracking_->Confirm());
    if (state_.reads == Reads::kSnapshot) ARROW_RETURN_NOT_OK(EndSnapshot(*connection_, stop_));
    ARROW_ASSIGN_OR_RAISE(const Description now, DescribeSubject(*connection_, subject_, stop_));
    if (now.relation.fingerprint == definition_) return Status::OK();
    return Fail(ErrorKind::kInterrupted, "its columns changed during the load; run again");
  }

 private:
  Result<Rows> Run(const Query& query) { return connection_->Run(query, stop_); }

  void Weaken(Isolation isolation) { isolation_ = std::max(isolation_, isolation); }

  bool IsRowVersion(int column) const {
    return selects_.Resolve(column) >= 0 && selects_.TypeOf(column).family() == Family::kRowVersion;
  }

  Status CheckUnmasked(const ScanRequest& request) const {
    for (const ScanColumn& wanted : request.columns) {
      if (!Contains(description_.masked, wanted.column)) continue;
      return Fail(ErrorKind::kUsage,
                  "column '{}' is masked for this user; GRANT UNMASK, or --exclude it, or use "
                  "--query to store the masked values",
                  relation().columns[wanted.column].name);
    }
    return Status::OK();
  }

  Status InspectTable() {
    ARROW_ASSIGN_OR_RAISE(const Rows policies, RunIfPossible(*connection_,
                                                             R"(
        SELECT p.name FROM sys.security_policies p
        JOIN sys.security_predicates f ON f.object_id = p.object_id
        WHERE p.is_enabled = 1 AND f.predicate_type = 0 AND f.target_object_id = )" +
                                                                 subject_.object_id,
                                                             stop_));
    if (policies.size() > 0) {
      return Fail(ErrorKind::kUsage,
                  "the security policy {} filters its rows, and hidden ones would be taken for "
                  "deleted ones; if this user sees all that should be loaded, use --query",
                  policies.Text(0, "name"));
    }
    ARROW_ASSIGN_OR_RAISE(
        const Rows size,
        RunIfPossible(
            *connection_,
            "SELECT SUM(p.rows) AS n FROM sys.partitions p WHERE p.index_id IN (0, 1) AND "
            "p.object_id = " +
                subject_.object_id,
            stop_));
    description_.relation.estimated_rows = size.Integer(0, "n");
    return Status::OK();
  }

  bool CanSliceByKey() const {
    return description_.key_is_clustered &&
           selects_.TypeOf(description_.key.front()).CanGiveBack(*arrow::utf8());
  }

  // Connections cannot share a snapshot, so one is given up only when workers are asked for.
  int StreamsFor(const ScanRequest& request) const {
    if (!CanSliceByKey() || request.cursor || !request.order.empty()) return 1;
    if (request.split_small_tables) return request.max_streams;
    if (state_.reads == Reads::kSnapshot) return 1;
    return static_cast<int>(
        std::clamp<int64_t>(relation().estimated_rows / kRowsPerStream, 1, request.max_streams));
  }

  // A listener may send a second connection to another replica, which may be behind.
  Result<Borrowed<Connection>> ConnectWorker(const Cancellation& stop) const {
    ARROW_ASSIGN_OR_RAISE(auto worker, Borrow(settings_, pool_, stop));
    ARROW_RETURN_NOT_OK(worker->Run({"USE " + Bracket(subject_.database)}, stop));
    ARROW_ASSIGN_OR_RAISE(const DatabaseState state, ReadDatabaseState(*worker, stop));
    if (state.incarnation != state_.incarnation)
      return Fail(ErrorKind::kUnavailable, "it is another server");
    if (state_.reads == Reads::kSnapshot) ARROW_RETURN_NOT_OK(BeginSnapshot(*worker, stop));
    return worker;
  }

  Query CursorCondition(const Cursor& cursor) const {
    return {fmt::format("{0} >= {1} OR {0} IS NULL", selects_.Name(cursor.column),
                        selects_.TypeOf(cursor.column).FromText("?")),
            {cursor.watermark}};
  }

  Result<std::unique_ptr<RowStream>> Stream(const odbc::RowLayout& layout,
                                            std::vector<Query> queries) {
    ARROW_ASSIGN_OR_RAISE(RowStreams streams,
                          odbc::QueryStreams(*connection_, layout, std::move(queries)));
    return std::move(streams.front());
  }

  StringMap settings_;
  std::shared_ptr<Pool> pool_;
  Borrowed<Connection> connection_;
  Subject subject_;
  const Cancellation& stop_;
  Description description_;
  Selects selects_{subject_, description_};
  std::string definition_;
  DatabaseState state_;
  Isolation isolation_ = Isolation::kSnapshot;
  std::optional<Tracking> tracking_;
};

std::string_view DescribeReads(Reads reads) {
  if (reads == Reads::kSnapshot) return "snapshot";
  return reads == Reads::kLocking
             ? "read committed, with locks; ALLOW_SNAPSHOT_ISOLATION avoids them"
             : "read committed snapshot";
}

}  // namespace

Result<std::unique_ptr<Source>> Open(const std::string& locator, const Selector& selector,
                                     const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(StringMap settings, ParseSettings(locator));
  ARROW_ASSIGN_OR_RAISE(auto connection, Borrow(settings, selector.pool, cancellation));
  ARROW_ASSIGN_OR_RAISE(Subject subject, FindSubject(*connection, selector, cancellation));
  const std::string label = subject.label;
  auto source = std::make_unique<SqlServerSource>(
      std::move(settings), selector.pool, std::move(connection), std::move(subject), cancellation);
  ARROW_RETURN_NOT_OK(About(label, source->Begin()));
  return source;
}

Result<TableList> List(const std::string& locator, const std::shared_ptr<Pool>& pool,
                       const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const StringMap settings, ParseSettings(locator));
  ARROW_ASSIGN_OR_RAISE(const auto connection, Borrow(settings, pool, cancellation));
  return ReadTableList(*connection, cancellation);
}

Result<Json> Describe(const std::string& locator, const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const StringMap settings, ParseSettings(locator));
  ARROW_ASSIGN_OR_RAISE(const auto connection, Connect(settings, cancellation));
  ARROW_ASSIGN_OR_RAISE(const DatabaseState state, ReadDatabaseState(*connection, cancellation));
  ARROW_ASSIGN_OR_RAISE(const Rows server, connection->Run({R"(
      SELECT CAST(SERVERPROPERTY('ProductVersion') AS nvarchar(128)) AS version, DB_NAME() AS db,
             SUSER_SNAME() AS who, COUNT(*) AS seen,
             SUM(HAS_PERMS_BY_NAME(QUOTENAME(s.name) + N'.' + QUOTENAME(o.name), 'OBJECT', 'SELECT'))
               AS readable
      FROM sys.objects o JOIN sys.schemas s ON s.schema_id = o.schema_id
      WHERE o.type IN ('U', 'V') AND o.is_ms_shipped = 0)"},
                                                           cancellation));
  ARROW_ASSIGN_OR_RAISE(
      const Rows tracked,
      RunIfPossible(*connection, "SELECT COUNT(*) AS n FROM sys.change_tracking_tables",
                    cancellation));
  const std::string encrypt = odbc::OptionOf(settings, "encrypt");
  const bool trusting =
      encrypt == "yes" && odbc::OptionOf(settings, "trustservercertificate") == "yes";
  const std::string encryption =
      trusting ? "encrypted, without checking the certificate" : "encrypted";
  return Json{
      {"server", "SQL Server " + server.Text(0, "version")},
      {"driver", connection->Info(SQL_DRIVER_NAME) + " " + connection->Info(SQL_DRIVER_VER)},
      {"database", server.Text(0, "db")},
      {"user", server.Text(0, "who")},
      {"role", state.read_only ? "read-only" : "primary"},
      {"isolation", DescribeReads(state.reads)},
      {"connection", encrypt.empty() || encrypt == "no" ? "encryption not asked for" : encryption},
      {"rights", fmt::format("can read {} of {} visible tables and views",
                             server.Integer(0, "readable"), server.Integer(0, "seen"))},
      {"log", "Change Tracking is on for " + Counted(tracked.Integer(0, "n"), "table")}};
}

}  // namespace lakefeed::db::sqlserver
