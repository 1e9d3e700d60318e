#include "lakefeed/db/postgres/postgres_source.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/db/literals.h"
#include "lakefeed/db/postgres/catalog.h"
#include "lakefeed/db/postgres/digests.h"
#include "lakefeed/db/postgres/log/published_table.h"
#include "lakefeed/db/postgres/log/slots.h"
#include "lakefeed/db/postgres/opening.h"
#include "lakefeed/db/postgres/parameters.h"
#include "lakefeed/db/postgres/streams.h"
#include "lakefeed/db/sql.h"

namespace lakefeed::db::postgres {
namespace {

constexpr int kTidRangeScanSince = 140'000;
constexpr int64_t kBytesPerStream = 16 * kMiB;
constexpr int64_t kSlicesPerStream = 8;
constexpr int kDefaultScale = 18;

/// Whether a value is stored as the server sends it, where we would otherwise decode it.
bool IsWireForm(const PgType& own, arrow::Type::type scalar) {
  if (own.wire == Wire::kMoney) return scalar == arrow::Type::INT64;
  return scalar == arrow::Type::BINARY && (own.wire == Wire::kUuid || own.wire == Wire::kPrinted);
}

class PostgresSource : public Source {
 public:
  PostgresSource(StringMap parameters, std::shared_ptr<Pool> pool, Borrowed<Connection> connection,
                 Subject subject, Opening opening, const Cancellation& stop)
      : connection_(std::move(connection)),
        subject_(std::move(subject)),
        snapshot_(std::move(opening.snapshot)),
        description_(std::move(opening.description)),
        holder_(std::move(opening.holder)),
        shared_{.parameters = std::move(parameters),
                .name = subject_.name,
                .oid = description_.oid,
                .pool = std::move(pool)},
        stop_(stop) {}

  const Relation& relation() const override { return description_.relation; }
  const Moment& moment() const override { return snapshot_.moment; }

  Result<std::vector<TypePtr>> InferTypes(const std::vector<int>& columns,
                                          const std::string& filter) override {
    // NaN says nothing about a column's range: it is refused later, like any other misfit.
    Names checks;
    for (const int column : columns) {
      checks.push_back(fmt::format(
          "coalesce(bool_and({0} = 'NaN' OR abs({0}) < 1e{1} AND {0} = trunc({0}, {2})), true)",
          Name(column), kMaxDecimalDigits - kDefaultScale, kDefaultScale));
    }
    ARROW_ASSIGN_OR_RAISE(const Rows fits, Query(SelectFrom(Join(checks), {filter})));
    std::vector<TypePtr> types;
    types.reserve(columns.size());
    for (int i = 0; i < std::ssize(columns); ++i) {
      types.push_back(fits.Flag(0, i) ? arrow::decimal128(kMaxDecimalDigits, kDefaultScale)
                                      : arrow::utf8());
    }
    return types;
  }

  bool CanReadAs(int column, const arrow::DataType& type) const override {
    const PgType& own = description_.types[column];
    if (type.id() == arrow::Type::STRING) return true;
    if (own.is_array != (type.id() == arrow::Type::LIST)) return false;
    const arrow::Type::type scalar = own.is_array ? type.field(0)->type()->id() : type.id();
    return scalar == arrow::Type::STRING || (description_.old_types && IsWireForm(own, scalar)) ||
           (own.wire == Wire::kNumeric && scalar == arrow::Type::DECIMAL128) ||
           (own.wire == Wire::kText && scalar == arrow::Type::BINARY);
  }

  Result<RowStreams> Scan(const ScanRequest& request) override {
    ARROW_RETURN_NOT_OK(PrintInUtcIfSafe(request.filter));
    const RowLayout layout = Layout(request);
    ARROW_ASSIGN_OR_RAISE(const std::string cursor, CursorCondition(request.cursor));
    const int streams = StreamsFor(request);
    if (streams > 1) ARROW_RETURN_NOT_OK(ExportSnapshot());
    const std::string ranges =
        request.key_ranges ? RangeCondition(Name(request.key_ranges->column), *request.key_ranges)
                           : "";
    // Unqualified, a name would mean the column as it is selected, which may be its text.
    const std::string order = OrderBy(request.order, [&](int column) {
      return (subject_.name.empty() ? "source" : subject_.name) + "." + Name(column);
    });
    Names slices;
    for (const std::string& pages : PageRanges(streams > 1 ? streams * kSlicesPerStream : 1)) {
      slices.push_back(fmt::format(
          "COPY ({}{}) TO STDOUT (FORMAT binary)",
          SelectFrom(SelectList(layout), {request.filter, cursor, ranges, pages, request.slice}),
          order));
    }
    return CopyStreams(*connection_, layout, std::move(slices), streams, shared_);
  }

  Result<std::optional<RangeDigests>> DigestRanges(const DigestRequest& request) override {
    ARROW_RETURN_NOT_OK(PrintInUtcIfSafe(request.filter));
    return QueryDigests(*connection_, description_, snapshot_.xids, From({request.filter}), request,
                        stop_);
  }

  bool CanFetchBy(const std::vector<ScanColumn>& key) const override {
    return std::ranges::none_of(key, [&](const ScanColumn& part) {
      const PgType& type = description_.types[part.column];
      const bool is_text = type.wire == Wire::kText || type.wire == Wire::kPrinted;
      return type.is_array || type.wire == Wire::kMoney ||
             (is_text && part.type->id() != arrow::Type::STRING);
    });
  }

  Result<std::unique_ptr<RowStream>> Fetch(const ScanRequest& request,
                                           const std::vector<ScanColumn>& key,
                                           const BatchPtr& keys) override {
    ARROW_RETURN_NOT_OK(PrintInUtcIfSafe(request.filter));
    Names columns;
    Names wanted;
    Names arrays;
    Names aliases;
    Names parameters;
    for (const ScanColumn& part : key) {
      const int index = static_cast<int>(parameters.size());
      const PgType& type = description_.types[part.column];
      // Only a type in a unique index is known to have an equality operator.
      const bool by_text =
          (type.wire == Wire::kPrinted || (type.wire == Wire::kText && !type.is_character)) &&
          !Contains(relation().key, relation().columns[part.column].name);
      // Not to a domain, whose constraint an old key may break.
      ARROW_ASSIGN_OR_RAISE(const Rows base_type,
                            Query(fmt::format("SELECT pg_catalog.format_type({}, -1)", type.oid)));
      aliases.push_back(fmt::format("k{}", index));
      arrays.push_back(fmt::format("${}::text[]", index + 1));
      columns.push_back(by_text ? TextExpression(Name(part.column), type) : Name(part.column));
      wanted.push_back(
          fmt::format("wanted.k{}::{}", index, by_text ? "text" : base_type.View(0, 0)));
      Names values;
      for (int64_t row = 0; row < keys->num_rows(); ++row) {
        const arrow::Array& column = *keys->column(index);
        const bool raw_uuid = type.wire == Wire::kUuid && column.type_id() == arrow::Type::BINARY;
        values.push_back(raw_uuid ? Hex(As<arrow::BinaryArray>(column).GetView(row))
                                  : ValueText(column, row));
      }
      parameters.push_back(ArrayText(values));
    }
    const std::string match = fmt::format("({}) IN (SELECT {} FROM unnest({}) AS wanted({}))",
                                          Join(columns), Join(wanted), Join(arrays), Join(aliases));
    const RowLayout layout = Layout(request);
    return SelectStream(*connection_, layout,
                        SelectFrom(SelectList(layout), {request.filter, match}), parameters);
  }

  Result<std::optional<std::string>> Watermark(int column, const std::string& filter) override {
    if (column == kRowVersion) return std::to_string(snapshot_.xids.oldest_running);
    // Transaction ids wrap around, and so have no order.
    if (relation().columns[column].source_type == "xid") return std::nullopt;
    const std::string name = Name(column);
    const std::string finite =
        MayBeInfinite(column) ? "NOT " + IsInfinite(column) : name + " IS NOT NULL";
    ARROW_ASSIGN_OR_RAISE(
        const Rows top,
        Query(
            fmt::format("SELECT top::text FROM ({} ORDER BY 1 DESC LIMIT 1) AS greatest_value(top)",
                        SelectFrom(name, {filter, finite}))));
    return top.size() == 0 ? std::nullopt : std::optional(top.Text(0, 0));
  }

  // No watermark passes an infinite value, which therefore counts as below all of them.
  Result<std::string> Compared(int column, std::string_view relation,
                               const std::string& watermark) override {
    if (column == kRowVersion || this->relation().columns[column].source_type == "xid")
      return Fail(ErrorKind::kUsage, "transaction ids have no order; choose another column");
    const PgType& type = description_.types[column];
    // A literal in quotes takes the column's type, and an integer would refuse "5.0".
    const auto number =
        arrow::is_integer(type.Natural()->id()) ? NumberLiteral(watermark) : std::nullopt;
    const std::string compared =
        fmt::format("{} {} {}", Name(column), relation,
                    number.value_or(TextLiteral(Engine::kPostgres, watermark)));
    if (!MayBeInfinite(column)) return compared;
    return fmt::format("({} {} {})", compared, relation == "<=" ? "OR" : "AND NOT",
                       IsInfinite(column));
  }

  Result<int64_t> Count(const std::string& filter) override {
    ARROW_ASSIGN_OR_RAISE(const Rows count, Query(SelectFrom("count(*)", {filter})));
    return count.Integer(0, 0);
  }

  Result<std::string> ExportSnapshot() override {
    if (shared_.id.empty()) {
      ARROW_ASSIGN_OR_RAISE(const Rows exported, Query("SELECT pg_catalog.pg_export_snapshot()"));
      shared_.id = exported.Text(0, 0);
    }
    return shared_.id;
  }

  Result<Names> OwnSlices(int count, bool shares_snapshot) override {
    return shares_snapshot && CanScanPages() ? PageRanges(count) : Names();
  }

  Result<Names> Extremes(int column) override {
    if (relation().columns[column].source_type == "xid") return Names();
    const std::string finite = MayBeInfinite(column) ? "NOT " + IsInfinite(column) : "";
    ARROW_ASSIGN_OR_RAISE(
        const Rows ends,
        Query(SelectFrom(fmt::format("min({0})::text, max({0})::text", Name(column)), {finite})));
    return ends.IsNull(0, 0) ? Names() : Names{ends.Text(0, 0), ends.Text(0, 1)};
  }

  Result<LoggedTablePtr> DescribeLog(const LogRequest& request) override {
    for (const LogColumn& wanted : request.columns) {
      if (wanted.scan.column < 0) continue;
      const Column& column = relation().columns[wanted.scan.column];
      const TypePtr& type = wanted.scan.type;
      const TypePtr& scalar = type->id() == arrow::Type::LIST ? type->field(0)->type() : type;
      if (!column.is_row_version &&
          !IsWireForm(description_.types[wanted.scan.column], scalar->id()))
        continue;
      return Fail(
          ErrorKind::kUsage,
          "the log does not carry '{0}' as sql2deltalake stored it; leave out --detect log, "
          "or add --exclude {0} --accept-changes",
          column.name);
    }
    return DescribePublished(*connection_, subject_, description_, request, stop_);
  }

  // A function or a filter can reach tables that were not locked at the start.
  Status ConfirmSnapshot() override {
    Status status = CheckTablesMatchSnapshot(*connection_, stop_);
    if (!holder_) return status;
    if (status.ok()) status = CheckDefinitionsMatchSnapshot(*connection_, snapshot_.xids, stop_);
    if (IsKind(status, ErrorKind::kInterrupted)) holder_->Avoid(subject_.from);
    return status;
  }

 private:
  Result<Rows> Query(const std::string& sql) { return connection_->Query(sql, {}, stop_); }

  // Where times are stored as text, they should not depend on the role. But the zone also decides
  // what a view, a query or a filter means, and those must mean what they do for their author.
  Status PrintInUtcIfSafe(const std::string& filter) {
    if (!filter.empty() || subject_.kind == 'v' || subject_.kind == 'q' ||
        !shared_.settings.empty())
      return Status::OK();
    shared_.settings = "SET LOCAL TimeZone = 'UTC'";
    return connection_->Execute(shared_.settings, stop_);
  }

  std::string Name(int column) const {
    return column == kRowVersion ? "xmin" : Quote(relation().columns[column].name);
  }

  bool MayBeInfinite(int column) const {
    constexpr std::array kWires = {Wire::kFloat4, Wire::kFloat8,    Wire::kNumeric,
                                   Wire::kDate,   Wire::kTimestamp, Wire::kPrinted};
    const PgType& type = description_.types[column];
    return Contains(kWires, type.wire) && !type.is_character;
  }

  std::string IsInfinite(int column) const {
    return Name(column) + "::text IN ('infinity', 'Infinity', 'NaN')";
  }

  std::string SelectFrom(const std::string& list, Names conditions) const {
    return fmt::format("SELECT {} {}", list, From(std::move(conditions)));
  }

  std::string From(Names conditions) const {
    // A partition can be attached in spite of our lock, but is not part of the snapshot.
    const Names& members = description_.member_oids;
    if (members.size() > 1) {
      conditions.push_back(fmt::format("tableoid = ANY ('{{{}}}'::oid[])", Join(members, ",")));
    }
    return fmt::format("FROM {}{}{}", members.size() == 1 ? "ONLY " : "", subject_.from,
                       Where(conditions));
  }

  RowLayout Layout(const ScanRequest& request) const {
    RowLayout layout{.request = request, .xids = snapshot_.xids};
    for (const auto& [column, type] : request.columns) {
      layout.selections.push_back(column == kRowVersion
                                      ? Selection{.expression = Name(column)}
                                      : Select(Name(column), description_.types[column], *type));
    }
    return layout;
  }

  static std::string SelectList(const RowLayout& layout) {
    Names expressions;
    for (const Selection& selection : layout.selections)
      expressions.push_back(selection.expression);
    return Join(expressions);
  }

  Result<std::string> CursorCondition(const std::optional<Cursor>& cursor) const {
    if (!cursor) return std::string();
    if (cursor->column != kRowVersion) {
      ARROW_ASSIGN_OR_RAISE(const std::string watermark, connection_->Literal(cursor->watermark));
      return fmt::format("{0} >= {1} OR {0} IS NULL", Name(cursor->column), watermark);
    }
    // age() orders ids only within half the counter's range, and treats the first three apart.
    constexpr int64_t kSafeAge = int64_t{1} << 30;
    const int64_t xid = ParseNumber<int64_t>(cursor->watermark).value_or(0);
    const int64_t age = snapshot_.xids.next - xid;
    const auto low_bits = static_cast<uint32_t>(xid);
    if (age < 0 || age > kSafeAge || low_bits < 3) return std::string();
    return fmt::format("age(xmin) <= age('{}'::xid)", low_bits);
  }

  bool CanScanPages() const {
    return !description_.member_oids.empty() && connection_->server_version() >= kTidRangeScanSince;
  }

  int StreamsFor(const ScanRequest& request) const {
    if (!CanScanPages() || !request.order.empty() || request.key_ranges ||
        (request.cursor && request.cursor->column != kRowVersion)) {
      return 1;
    }
    const int64_t useful = request.split_small_tables ? description_.longest_member_pages
                                                      : description_.total_bytes / kBytesPerStream;
    return static_cast<int>(std::clamp<int64_t>(useful, 1, request.max_streams));
  }

  // A range applies to every partition at once. The first and the last are open-ended.
  Names PageRanges(int64_t wanted) const {
    const int64_t pages = description_.longest_member_pages;
    const int64_t count = std::min(pages, wanted);
    if (count <= 1) return {""};
    Names ranges;
    for (int64_t i = 0; i < count; ++i) {
      std::string range = fmt::format("ctid >= '({},0)'", pages * i / count);
      if (i + 1 < count) range += fmt::format(" AND ctid < '({},0)'", pages * (i + 1) / count);
      ranges.push_back(std::move(range));
    }
    return ranges;
  }

  Borrowed<Connection> connection_;
  Subject subject_;
  Snapshot snapshot_;
  Description description_;
  std::shared_ptr<SnapshotHolder> holder_;
  SharedSnapshot shared_;
  const Cancellation& stop_;
};

}  // namespace

Result<std::unique_ptr<Source>> Open(const std::string& locator, const Selector& selector,
                                     const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(StringMap parameters, ParseParameters(locator));
  ARROW_ASSIGN_OR_RAISE(auto connection,
                        Connection::Borrow(parameters, selector.pool, cancellation));
  ARROW_ASSIGN_OR_RAISE(Subject subject, FindSubject(*connection, selector, cancellation));
  subject.is_locked_by_another = selector.joins_reader;
  const std::string label = subject.name.empty() ? "the query" : subject.name;
  auto opening = OpenSubject(*connection, parameters, selector, subject, cancellation);
  // The same has just worked for the exporter, so its snapshot or its lock is what failed.
  if (selector.joins_reader && !opening.ok() && !cancellation.requested()) {
    return Fail(ErrorKind::kInterrupted, "the load's snapshot could not be joined: {}",
                opening.status().message());
  }
  ARROW_RETURN_NOT_OK(About(label, opening.status()));
  ARROW_RETURN_NOT_OK(AllowRawText(*connection, cancellation));
  return std::make_unique<PostgresSource>(std::move(parameters), selector.pool,
                                          std::move(connection), std::move(subject),
                                          std::move(*opening), cancellation);
}

Result<TableList> List(const std::string& locator, const std::shared_ptr<Pool>& pool,
                       const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const StringMap parameters, ParseParameters(locator));
  ARROW_ASSIGN_OR_RAISE(const auto connection, Connection::Borrow(parameters, pool, cancellation));
  return ReadTableList(*connection, cancellation);
}

Result<Json> Describe(const std::string& locator, const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const StringMap parameters, ParseParameters(locator));
  ARROW_ASSIGN_OR_RAISE(const auto connection, Connection::Open(parameters, cancellation));
  ARROW_ASSIGN_OR_RAISE(const Rows server, connection->Query(R"(
      SELECT current_database(), current_user, pg_is_in_recovery(),
             current_setting('hot_standby_feedback') = 'on', count(*),
             count(*) FILTER (WHERE has_table_privilege(c.oid, 'SELECT')
                                AND has_schema_privilege(n.oid, 'USAGE'))
      FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
      WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
        AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_')",
                                                             {}, cancellation));
  std::string role = server.Flag(0, 2) ? "replica" : "primary";
  if (server.Flag(0, 2) && !server.Flag(0, 3)) {
    role += "; without hot_standby_feedback it may cancel a long load";
  }
  Json report = {{"server", "PostgreSQL " + connection->Setting("server_version")},
                 {"database", server.Text(0, 0)},
                 {"user", server.Text(0, 1)},
                 {"role", role},
                 {"encoding", connection->Setting("server_encoding")},
                 {"connection", connection->encrypted() ? "encrypted" : "not encrypted"},
                 {"rights", fmt::format("can read {} of {} tables and views", server.View(0, 5),
                                        server.View(0, 4))}};
  ARROW_ASSIGN_OR_RAISE(const Json slots, DescribeSlots(*connection, parameters, cancellation));
  report.update(slots);
  return report;
}

}  // namespace lakefeed::db::postgres
