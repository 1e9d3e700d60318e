#include "lakefeed/db/mysql/mysql_source.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/calendar.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/db/literals.h"
#include "lakefeed/db/mysql/snapshot.h"
#include "lakefeed/db/mysql/streams.h"
#include "lakefeed/db/sql.h"

namespace lakefeed::db::mysql {
namespace {

constexpr int64_t kBytesPerStream = 16 * kMiB;
constexpr int kSlicesPerStream = 8;
// From 1,000 values MariaDB turns a list into a join, and may no longer use the index.
constexpr size_t kIndexedKeysPerStatement = 900;
// Half of the lowest max_allowed_packet that servers have had by default.
constexpr size_t kKeyBytesPerStatement = 512 * kKiB;

bool HasDate(const Field& field) {
  return field.kind == Kind::kDate || field.kind == Kind::kDateTime ||
         field.kind == Kind::kTimestamp;
}

// Other clients read a TIMESTAMP in the server's zone, and leave the zone out.
std::optional<std::string> TimeWatermark(const Field& field, const std::string& watermark) {
  const auto time = ParseIsoTime(watermark);
  if (!time) return std::nullopt;
  const std::string literal = Quote(FormatTimestamp(time->micros), '\'');
  if (field.kind != Kind::kTimestamp || time->has_zone) return literal;
  return fmt::format("CONVERT_TZ({}, @@global.time_zone, '+00:00')", literal);
}

std::optional<std::string> WatermarkLiteral(const Field& field, const std::string& watermark) {
  if (HasDate(field)) return TimeWatermark(field, watermark);
  if (field.kind == Kind::kText || field.kind == Kind::kTime)
    return TextLiteral(Engine::kMysql, watermark);
  if (field.kind == Kind::kBytes) return BytesLiteral(Engine::kMysql, watermark);
  if (field.kind != Kind::kFloat && field.kind != Kind::kDouble) return NumberLiteral(watermark);
  // A FLOAT is compared as a double, which "0.1" would not equal.
  const std::optional<double> number = field.kind == Kind::kFloat
                                           ? std::optional<double>(ParseNumber<float>(watermark))
                                           : ParseNumber<double>(watermark);
  return number ? std::optional(fmt::format("{:.16e}", *number)) : std::nullopt;
}

class MysqlSource : public Source {
 public:
  MysqlSource(Settings settings, std::shared_ptr<Pool> pool, Borrowed<Connection> connection,
              Subject subject, Description description, Moment moment, const Cancellation& stop)
      : settings_(std::move(settings)),
        pool_(std::move(pool)),
        subject_(std::move(subject)),
        description_(std::move(description)),
        moment_(std::move(moment)),
        stop_(stop) {
    connections_.push_back(std::move(connection));
  }

  const Relation& relation() const override { return description_.relation; }
  const Moment& moment() const override { return moment_; }
  Isolation isolation() const override { return IsolationOf(description_.engine); }

  bool CanReadAs(int column, const arrow::DataType& type) const override {
    const Kind kind = field(column).kind;
    // Bytes and booleans become text as they do in the stored history: by conversion.
    const bool is_converted = kind == Kind::kBytes || field(column).type->id() == arrow::Type::BOOL;
    return (!is_converted && type.id() == arrow::Type::STRING) ||
           (kind == Kind::kDecimal && type.id() == arrow::Type::DECIMAL128) ||
           (kind == Kind::kText && type.id() == arrow::Type::BINARY);
  }

  Result<RowStreams> Scan(const ScanRequest& request) override {
    const int wanted = StreamsFor(request);
    if (wanted > 1 && !has_read_)
      ARROW_RETURN_NOT_OK(ShareSnapshot(connections_, wanted, settings_, pool_, subject_, stop_));
    std::vector<Connection*> readers;
    for (int i = 0; i < std::min<int64_t>(wanted, std::ssize(connections_)); ++i)
      readers.push_back(connections_[i].get());
    ARROW_ASSIGN_OR_RAISE(Names slices, KeyRangeConditions(static_cast<int>(readers.size())));
    for (std::string& slice : slices) {
      slice = SelectFrom(SelectList(request),
                         {request.filter, CursorCondition(request), slice, request.slice}) +
              OrderBy(request.order, [&](int column) { return QuoteName(field(column).name); });
    }
    return SelectStreams(readers, request, std::move(slices));
  }

  bool CanFetchBy(const std::vector<ScanColumn>& key) const override {
    return std::ranges::all_of(key, [&](const ScanColumn& part) {
      const Field& own = field(part.column);
      return own.is_comparable && own.kind != Kind::kFloat && own.kind != Kind::kDouble &&
             part.type->Equals(own.type);
    });
  }

  // Without an index each statement reads the whole table, so it takes as many keys as fit.
  Result<std::unique_ptr<RowStream>> Fetch(const ScanRequest& request,
                                           const std::vector<ScanColumn>& key,
                                           const BatchPtr& keys) override {
    Names columns;
    bool indexed = false;
    for (const ScanColumn& part : key) {
      columns.push_back(ValueExpression(field(part.column)));
      indexed |= !relation().key.empty() && relation().key[0] == field(part.column).name;
    }
    Names statements;
    for (int64_t row = 0; row < keys->num_rows();) {
      Names tuples;
      for (size_t bytes = 0; row < keys->num_rows() && bytes < kKeyBytesPerStatement &&
                             (!indexed || tuples.size() < kIndexedKeysPerStatement);) {
        bytes += tuples.emplace_back(KeyLiteral(key, *keys, row++)).size() + 2;
      }
      const std::string match = fmt::format("({}) IN ({})", Join(columns), Join(tuples));
      statements.push_back(SelectFrom(SelectList(request), {request.filter, match}));
    }
    ARROW_ASSIGN_OR_RAISE(RowStreams streams,
                          SelectStreams({&first()}, request, std::move(statements)));
    return std::move(streams[0]);
  }

  // A watermark must make a valid literal, which a date that does not exist would not. A FLOAT
  // prints rounded, perhaps upwards.
  Result<std::optional<std::string>> Watermark(int column, const std::string& filter) override {
    const Field& own = field(column);
    if (!own.is_comparable) return std::nullopt;
    const std::string value = ValueExpression(own);
    std::string top = fmt::format("MAX({})", value);
    if (own.kind == Kind::kFloat || own.kind == Kind::kDouble) top += " + 0e0";
    std::string sql = SelectFrom(own.kind == Kind::kBytes ? "HEX(" + top + ")" : top, {filter});
    if (HasDate(own)) {
      const std::string real = fmt::format("DAY({0}) BETWEEN 1 AND DAY(LAST_DAY({0}))", value);
      sql = SelectFrom(value, {filter, real}) + " ORDER BY 1 DESC LIMIT 1";
    }
    ARROW_ASSIGN_OR_RAISE(const Rows rows, first().Query(sql, stop_));
    if (rows.empty() || rows[0][0].empty() || !IsUtf8(rows[0][0])) return std::nullopt;
    return own.kind == Kind::kTimestamp ? rows[0][0] + "+00:00" : rows[0][0];
  }

  Result<std::string> Compared(int column, std::string_view relation,
                               const std::string& watermark) override {
    const Field& own = field(column);
    const auto value = own.is_comparable ? WatermarkLiteral(own, watermark) : std::nullopt;
    if (value) return fmt::format("{} {} {}", ValueExpression(own), relation, *value);
    return Fail(ErrorKind::kUsage, "'{}' ({}) cannot be compared with the watermark '{}'", own.name,
                own.type_name, Excerpt(watermark));
  }

  Result<int64_t> Count(const std::string& filter) override {
    ARROW_ASSIGN_OR_RAISE(const Rows count, first().Query(SelectFrom("COUNT(*)", {filter}), stop_));
    return ParseNumber<int64_t>(count.at(0)[0]).value_or(0);
  }

  // A small number stands for a year of this century or the last.
  Result<Names> Extremes(int column) override {
    const Field& own = field(column);
    if (!own.is_comparable || own.type_name.starts_with("year")) return Names();
    const std::string value = ValueExpression(own);
    const std::string real = HasDate(own) ? fmt::format("DAY({}) > 0", value) : "";
    ARROW_ASSIGN_OR_RAISE(
        const Rows rows,
        first().Query(SelectFrom(fmt::format("MIN({0}), MAX({0})", value), {real}), stop_));
    const std::string zone = own.kind == Kind::kTimestamp ? "+00:00" : "";
    return Names{rows.at(0)[0] + zone, rows[0][1] + zone};
  }

  // Definitions are locked before the snapshot, and whatever ends the transaction fails a read.
  Status ConfirmSnapshot() override { return Status::OK(); }

 private:
  const Field& field(int column) const { return description_.fields[column]; }
  Connection& first() const { return *connections_.front(); }

  std::string SelectFrom(const std::string& list, const Names& conditions) {
    has_read_ = true;
    return fmt::format("SELECT {} FROM {}{}", list, subject_.from, Where(conditions));
  }

  std::string SelectList(const ScanRequest& request) const {
    Names expressions;
    for (const auto& [column, type] : request.columns)
      expressions.push_back(SelectExpression(field(column), *type));
    return Join(expressions);
  }

  std::string KeyLiteral(const std::vector<ScanColumn>& key, const arrow::RecordBatch& keys,
                         int64_t row) const {
    Names parts;
    for (int i = 0; i < keys.num_columns(); ++i)
      parts.push_back(Literal(field(key[i].column).kind, *keys.column(i), row));
    return "(" + Join(parts) + ")";
  }

  std::string Literal(Kind kind, const arrow::Array& values, int64_t row) const {
    switch (kind) {
      case Kind::kInteger:
      case Kind::kBits:
      case Kind::kDecimal:
        return ValueText(values, row);
      case Kind::kBytes:
        return fmt::format("X'{}'", Hex(As<arrow::BinaryArray>(values).GetView(row)));
      case Kind::kTimestamp:
        return first().Literal(FormatTimestamp(As<arrow::TimestampArray>(values).Value(row)));
      default:
        return first().Literal(ValueText(values, row));
    }
  }

  // A zero date stands for an unknown one, so like NULL it is always read.
  std::string CursorCondition(const ScanRequest& request) const {
    if (!request.cursor) return "";
    const Field& own = field(request.cursor->column);
    const auto watermark = WatermarkLiteral(own, request.cursor->watermark);
    if (!watermark) return "";
    return fmt::format("{0} >= {1} OR {0} IS NULL{2}", ValueExpression(own), *watermark,
                       HasDate(own) ? fmt::format(" OR {} = 0", ValueExpression(own)) : "");
  }

  // Only the table itself is locked, and a filter with parentheses may read others.
  int StreamsFor(const ScanRequest& request) const {
    if (!settings_.may_lock || description_.engine != "InnoDB" || relation().key.empty() ||
        request.cursor || !request.order.empty() || Contains(request.filter, '(')) {
      return 1;
    }
    const auto leading = std::ranges::find(description_.fields, relation().key[0], &Field::name);
    if (leading->kind != Kind::kInteger || leading->type_name.starts_with("year")) return 1;
    if (request.split_small_tables) return request.max_streams;
    return static_cast<int>(
        std::clamp<int64_t>(description_.bytes / kBytesPerStream, 1, request.max_streams));
  }

  // The first and the last are open-ended.
  Result<Names> KeyRangeConditions(int streams) {
    if (streams == 1) return Names{""};
    const std::string key = QuoteName(relation().key[0]);
    ARROW_ASSIGN_OR_RAISE(
        const Rows ends,
        first().Query(SelectFrom(fmt::format("MIN({0}), MAX({0})", key), {}), stop_));
    const auto low = arrow::Decimal128::FromString(ends.at(0)[0]).ValueOr(0);
    const auto high = arrow::Decimal128::FromString(ends[0][1]).ValueOr(0);
    const int count = streams * kSlicesPerStream;
    Names ranges = {""};
    for (int i = 1; i < count; ++i) {
      const std::string bound =
          arrow::Decimal128(low + ((high - low) * i / count)).ToIntegerString();
      ranges.back() += fmt::format("{}{} < {}", i > 1 ? " AND " : "", key, bound);
      ranges.push_back(fmt::format("{} >= {}", key, bound));
    }
    return ranges;
  }

  Settings settings_;
  std::shared_ptr<Pool> pool_;
  Connections connections_;
  Subject subject_;
  Description description_;
  Moment moment_;
  bool has_read_ = false;
  const Cancellation& stop_;
};

}  // namespace

Result<std::unique_ptr<Source>> Open(const std::string& locator, const Selector& selector,
                                     const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(Settings settings, ParseSettings(locator));
  ARROW_ASSIGN_OR_RAISE(auto connection, Connection::Borrow(settings, selector.pool, cancellation));
  ARROW_ASSIGN_OR_RAISE(Subject subject, FindSubject(*connection, selector, cancellation));
  ARROW_RETURN_NOT_OK(About(subject.label, HoldDefinition(*connection, subject, cancellation)));
  auto moment = ReadMoment(*connection, subject, cancellation);
  ARROW_RETURN_NOT_OK(About(subject.label, moment.status()));
  auto description = DescribeSubject(*connection, selector, subject, cancellation);
  ARROW_RETURN_NOT_OK(About(subject.label, description.status()));
  return std::make_unique<MysqlSource>(std::move(settings), selector.pool, std::move(connection),
                                       std::move(subject), std::move(*description),
                                       std::move(*moment), cancellation);
}

Result<TableList> List(const std::string& locator, const std::shared_ptr<Pool>& pool,
                       const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const Settings settings, ParseSettings(locator));
  ARROW_ASSIGN_OR_RAISE(const auto connection, Connection::Borrow(settings, pool, cancellation));
  return ReadTableList(*connection, cancellation);
}

Result<Json> Describe(const std::string& locator, const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const Settings settings, ParseSettings(locator));
  ARROW_ASSIGN_OR_RAISE(const auto connection, Connection::Open(settings, cancellation));
  return DescribeAccess(*connection, cancellation);
}

}  // namespace lakefeed::db::mysql
