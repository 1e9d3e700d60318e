#include "lakefeed/db/sqlite/sqlite_source.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/db/batch_builder.h"
#include "lakefeed/db/literals.h"
#include "lakefeed/db/sql.h"
#include "lakefeed/db/sqlite/catalog.h"
#include "lakefeed/db/sqlite/values.h"

namespace lakefeed::db::sqlite {
namespace {

namespace fs = std::filesystem;
using arrow::Type;

/// Runs a statement `runs` times, letting `bind(statement, run)` set its parameters for each.
class StatementStream : public RowStream {
 public:
  using Bind = std::function<void(Statement&, int64_t)>;

  StatementStream(Statement statement, ScanRequest request, BatchBuilder batch, int64_t runs,
                  Bind bind)
      : statement_(std::move(statement)),
        request_(std::move(request)),
        batch_(std::move(batch)),
        runs_(runs),
        bind_(std::move(bind)) {}

  Result<SourceBatch> Next(const Cancellation& stop) override {
    ARROW_RETURN_NOT_OK(stop.Check());
    while (!batch_.full() && (running_ || next_run_ < runs_)) {
      if (!running_) {
        sqlite3_reset(statement_.get());
        bind_(statement_, next_run_++);
      }
      ARROW_ASSIGN_OR_RAISE(running_, statement_.Step());
      if (running_) ARROW_RETURN_NOT_OK(AppendRow());
    }
    return batch_.Finish();
  }

 private:
  Status AppendRow() {
    constexpr int64_t kBytesPerValue = 12;
    int64_t bytes = 0;
    for (int i = 0; i < std::ssize(request_.columns); ++i) {
      const arrow::DataType& type = *request_.columns[i].type;
      ARROW_ASSIGN_OR_RAISE(const bool fits, ReadValue(statement_, i, type, &batch_.column(i)));
      if (!fits) ARROW_RETURN_NOT_OK(batch_.AppendMisfit(i, DescribeValue(statement_, i)));
      bytes += kBytesPerValue;
      if (arrow::is_binary_like(type.id())) bytes += sqlite3_column_bytes(statement_.get(), i);
    }
    batch_.EndRow(bytes);
    return Status::OK();
  }

  Statement statement_;
  ScanRequest request_;
  BatchBuilder batch_;
  int64_t runs_;
  Bind bind_;
  int64_t next_run_ = 0;
  bool running_ = false;
};

// A watermark must tell its storage class, which decides how SQLite compares it. It is a number,
// a blob or a text as SQL writes them, or else bare text.
std::string WatermarkLiteral(const Column& column, const std::string& watermark) {
  const auto integer = ParseNumber<int64_t>(watermark);
  if (integer && std::to_string(*integer) == watermark) return watermark;
  const auto real = NumberLiteral(watermark) ? ParseNumber<double>(watermark) : std::nullopt;
  if (real && CandidateTypes(column.source_type).front()->id() != Type::STRING)
    return FloatLiteral(Engine::kSqlite, *real);
  const size_t open = watermark.starts_with('X') ? 1 : 0;
  if (watermark.size() < open + 2 || watermark[open] != '\'' || watermark.back() != '\'')
    return TextLiteral(Engine::kSqlite, watermark);
  const std::string inside = watermark.substr(open + 1, watermark.size() - open - 2);
  if (open == 0) return TextLiteral(Engine::kSqlite, ReplaceAll(inside, "''", "'"));
  return BytesLiteral(Engine::kSqlite, inside).value_or(TextLiteral(Engine::kSqlite, watermark));
}

std::optional<std::string> WatermarkOf(const Column& column, const Statement& row) {
  switch (sqlite3_column_type(row.get(), 0)) {
    case SQLITE_INTEGER:
      return std::string(row.Text(0));
    case SQLITE_FLOAT:
      return FloatText(sqlite3_column_double(row.get(), 0));
    case SQLITE_BLOB:
      return fmt::format("X'{}'", Hex(row.Blob(0)));
    case SQLITE_TEXT: {
      const std::string text(row.Text(0));
      if (!IsUtf8(text)) return std::nullopt;
      const bool is_plain = WatermarkLiteral(column, text) == TextLiteral(Engine::kSqlite, text);
      return is_plain && !text.empty() ? text : Quote(text, '\'');
    }
    default:
      return std::nullopt;
  }
}

void BindKey(Statement& statement, const arrow::RecordBatch& keys, int64_t row) {
  for (int i = 0; i < keys.num_columns(); ++i) {
    const ArrayPtr values = keys.column(i);
    if (values->type_id() == Type::INT64) {
      sqlite3_bind_int64(statement.get(), i + 1, As<arrow::Int64Array>(*values).Value(row));
    } else if (values->type_id() == Type::BINARY) {
      statement.BindBlob(i + 1, As<arrow::BinaryArray>(*values).GetView(row));
    } else {
      statement.BindText(i + 1, ValueText(*values, row));
    }
  }
}

class SqliteSource : public Source {
 public:
  SqliteSource(Database database, Description description)
      : database_(std::move(database)),
        description_(std::move(description)),
        moment_{.clock_micros = NowMicros()} {}

  const Relation& relation() const override { return description_.relation; }
  const Moment& moment() const override { return moment_; }

  Result<std::vector<TypePtr>> InferTypes(const std::vector<int>& columns,
                                          const std::string& filter) override {
    Names names;
    std::vector<std::vector<TypePtr>> candidates;
    for (const int column : columns) {
      names.push_back(Name(column));
      candidates.push_back(CandidateTypes(relation().columns[column].source_type));
    }
    ARROW_ASSIGN_OR_RAISE(Statement rows, Select(Join(names), {filter}));
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const bool more, rows.Step());
      if (!more) break;
      for (int i = 0; i < std::ssize(candidates); ++i) Narrow(candidates[i], rows, i);
    }
    std::vector<TypePtr> types;
    types.reserve(candidates.size());
    for (const auto& left : candidates) {
      types.push_back(left.front()->id() == Type::NA ? arrow::utf8() : left.front());
    }
    return types;
  }

  bool CanReadAs(int /*column*/, const arrow::DataType& type) const override {
    return CanHoldValues(type);
  }

  Result<RowStreams> Scan(const ScanRequest& request) override {
    std::string condition;
    if (const auto& cursor = request.cursor) {
      condition =
          fmt::format("{0} >= {1} OR {0} IS NULL", Name(cursor->column),
                      WatermarkLiteral(relation().columns[cursor->column], cursor->watermark));
    }
    RowStreams streams;
    ARROW_ASSIGN_OR_RAISE(streams.emplace_back(),
                          Stream(request, condition, 1, [](Statement&, int64_t) {}));
    return streams;
  }

  // Each key is looked up alone, so without an index every one would cost a scan.
  bool CanFetchBy(const std::vector<ScanColumn>& key) const override {
    return !relation().key.empty() && std::ranges::any_of(key, [&](const ScanColumn& part) {
      return relation().columns[part.column].name == relation().key.front();
    });
  }

  Result<std::unique_ptr<RowStream>> Fetch(const ScanRequest& request,
                                           const std::vector<ScanColumn>& key,
                                           const BatchPtr& keys) override {
    Names equalities;
    for (const ScanColumn& part : key) {
      equalities.push_back(fmt::format("{} = ?{}", Name(part.column), equalities.size() + 1));
    }
    return Stream(request, Join(equalities, " AND "), keys->num_rows(),
                  [keys](Statement& statement, int64_t row) { BindKey(statement, *keys, row); });
  }

  // A stray blob would stand above all later values, so blobs count only in a column meant for
  // them.
  Result<std::optional<std::string>> Watermark(int column, const std::string& filter) override {
    const std::string name = Name(column);
    for (const std::string& usable : {"NOT " + IsStray(column), "typeof(" + name + ") = 'blob'"}) {
      ARROW_ASSIGN_OR_RAISE(Statement top, Select(fmt::format("max({})", name), {filter, usable}));
      ARROW_RETURN_NOT_OK(top.Step());
      if (sqlite3_column_type(top.get(), 0) != SQLITE_NULL)
        return WatermarkOf(relation().columns[column], top);
      if (CandidateTypes(relation().columns[column].source_type).front()->id() != Type::BINARY)
        break;
    }
    return std::nullopt;
  }

  // No watermark passes a stray value, which therefore counts as below all of them.
  Result<std::string> Compared(int column, std::string_view relation,
                               const std::string& watermark) override {
    const std::string value = WatermarkLiteral(this->relation().columns[column], watermark);
    const std::string compared = fmt::format("{} {} {}", Name(column), relation, value);
    if (value.starts_with('X')) return compared;
    return fmt::format("({} {} {})", compared, relation == "<=" ? "OR" : "AND NOT",
                       IsStray(column));
  }

  Result<int64_t> Count(const std::string& filter) override {
    ARROW_ASSIGN_OR_RAISE(Statement count, Select("count(*)", {filter}));
    ARROW_RETURN_NOT_OK(count.Step());
    return sqlite3_column_int64(count.get(), 0);
  }

  // Numbers that are stored as text are compared as text.
  Result<Names> Extremes(int column) override {
    Names ends;
    for (const char* end : {"min", "max"}) {
      ARROW_ASSIGN_OR_RAISE(Statement row, Select(fmt::format("{}({})", end, Name(column)), {""}));
      ARROW_RETURN_NOT_OK(row.Step());
      const int stored_as = sqlite3_column_type(row.get(), 0);
      if (stored_as > SQLITE_TEXT || (stored_as == SQLITE_TEXT && !ParseIsoTime(row.Text(0))))
        return Names();
      ends.emplace_back(row.Text(0));
    }
    return ends;
  }

  // SQLite ends a transaction by itself after some errors.
  Status ConfirmSnapshot() override { return database_.Query("COMMIT").status(); }

 private:
  // Every type but the last, which holds anything, must earn its place with each value.
  static void Narrow(std::vector<TypePtr>& candidates, const Statement& row, int column) {
    const bool number = sqlite3_column_type(row.get(), column) <= SQLITE_FLOAT;
    std::erase_if(candidates, [&](const TypePtr& type) {
      if (type->id() == Type::BINARY || (number && type->id() == Type::STRING)) return false;
      return !ReadValue(row, column, *type, nullptr).ValueOr(false);
    });
  }

  std::string Name(int column) const {
    return description_.qualifier + "." + Quote(relation().columns[column].name);
  }

  std::string IsStray(int column) const {
    return fmt::format("(typeof({0}) = 'blob' OR +{0} = 9e999)", Name(column));
  }

  /// The first condition is the user's.
  Result<Statement> Select(const std::string& list, const Names& conditions,
                           const std::vector<SortColumn>& order = {}) const {
    ARROW_ASSIGN_OR_RAISE(const Statement users,
                          database_.Prepare(fmt::format("SELECT 1 FROM {}{}", description_.from,
                                                        Where({conditions[0]}))));
    if (sqlite3_bind_parameter_count(users.get()) > 0) {
      return Fail(ErrorKind::kUsage,
                  "the SQL has a parameter, which would be NULL; write its value instead");
    }
    return database_.Prepare(fmt::format("SELECT {} FROM {}{}{}", list, description_.from,
                                         Where(conditions),
                                         OrderBy(order, [&](int column) { return Name(column); })));
  }

  Result<std::unique_ptr<RowStream>> Stream(const ScanRequest& request,
                                            const std::string& condition, int64_t runs,
                                            StatementStream::Bind bind) const {
    Names names;
    for (const ScanColumn& column : request.columns) names.push_back(Name(column.column));
    ARROW_ASSIGN_OR_RAISE(
        Statement statement,
        Select(Join(names), {request.filter, condition, request.slice}, request.order));
    ARROW_ASSIGN_OR_RAISE(BatchBuilder batch, BatchBuilder::Make(request));
    return std::make_unique<StatementStream>(std::move(statement), request, std::move(batch), runs,
                                             std::move(bind));
  }

  Database database_;
  Description description_;
  Moment moment_;
};

/// Opens the file inside a transaction, whose first read fixes the snapshot.
Result<Database> OpenSnapshot(const fs::path& file, const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(Database database,
                        Database::Open(file.string(), Database::Access::kRead, cancellation));
  Status status = database.Query("BEGIN").status();
  if (status.ok()) status = database.Query("SELECT count(*) FROM sqlite_master").status();
  ARROW_RETURN_NOT_OK(cancellation.Check());
  ARROW_RETURN_NOT_OK(About(file.string(), status));
  return database;
}

}  // namespace

Result<fs::path> FindFile(const std::string& locator) {
  const size_t scheme_end = locator.find("://");
  std::vector<std::string> paths = {locator};
  if (scheme_end != std::string::npos) {
    // Three slashes mean a relative path by convention, but people also mean an absolute one.
    const std::string rest = locator.substr(scheme_end + 3);
    paths = {rest.starts_with('/') ? rest.substr(1) : rest, rest};
    paths.push_back(PercentDecode(paths[0]).value_or(""));
  }
  std::error_code ignored;
  for (const std::string& path : paths) {
    if (fs::is_regular_file(path, ignored)) return fs::absolute(path, ignored);
  }
  return Fail(ErrorKind::kUsage,
              "there is no SQLite file at '{}'; write sqlite:///relative.db or "
              "sqlite:////absolute.db",
              paths[0]);
}

Result<std::unique_ptr<Source>> Open(const std::string& locator, const Selector& selector,
                                     const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const fs::path file, FindFile(locator));
  ARROW_ASSIGN_OR_RAISE(Database database, OpenSnapshot(file, cancellation));
  ARROW_ASSIGN_OR_RAISE(Description description,
                        DescribeSubject(database, file.stem().string(), selector));
  return std::make_unique<SqliteSource>(std::move(database), std::move(description));
}

Result<TableList> List(const std::string& locator, const std::shared_ptr<Pool>& /*pool*/,
                       const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const fs::path file, FindFile(locator));
  ARROW_ASSIGN_OR_RAISE(const Database database, OpenSnapshot(file, cancellation));
  return ReadTableList(database);
}

Result<Json> Describe(const std::string& locator, const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const fs::path file, FindFile(locator));
  ARROW_ASSIGN_OR_RAISE(const Database database, OpenSnapshot(file, cancellation));
  ARROW_ASSIGN_OR_RAISE(const auto facts, database.Query(R"(
      SELECT (SELECT * FROM pragma_journal_mode), (SELECT * FROM pragma_encoding), count(*)
      FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*')"));
  const std::string& journal = facts[0][0];
  return Json{{"server", fmt::format("SQLite {}", sqlite3_libversion())},
              {"database", file.stem().string()},
              {"journal", journal == "wal" ? journal : journal + "; writers wait during a load"},
              {"encoding", facts[0][1]},
              {"rights", fmt::format("can read {0} of {0} tables and views", facts[0][2])}};
}

}  // namespace lakefeed::db::sqlite
