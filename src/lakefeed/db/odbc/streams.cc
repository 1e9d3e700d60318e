#include "lakefeed/db/odbc/streams.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "lakefeed/db/odbc/statement.h"

namespace lakefeed::db::odbc {
namespace {

// A block stays in the processor's cache between the driver's writing and our reading.
constexpr int64_t kBlockBytes = int64_t{512} * 1024;
constexpr int64_t kBlockRows = 512;

struct Backlog {
  std::vector<Query> queries;
  std::atomic<size_t> taken = 0;
};

class QueryStream : public RowStream {
 public:
  QueryStream(Connection* connection, Connector connect, const RowLayout& layout,
              std::shared_ptr<Backlog> backlog, BatchBuilder batch)
      : connection_(connection),
        connect_(std::move(connect)),
        backlog_(std::move(backlog)),
        batch_(std::move(batch)) {
    int64_t row_bytes = 1;
    for (const int column : layout.Order()) {
      const Selection& selection = layout.selections[column];
      columns_.push_back({column, selection});
      row_bytes += selection.is_long ? kBlockBytes : SlotBytes(selection);
    }
    block_rows_ = std::clamp<int64_t>(std::min(kBlockBytes, layout.request.batch_bytes) / row_bytes,
                                      1, std::min(kBlockRows, layout.request.batch_rows));
    // A batch ends with a block, so it has just the wanted size if that is a number of blocks.
    int64_t divisor = block_rows_;
    while (layout.request.batch_rows % divisor != 0) --divisor;
    if (4 * divisor >= block_rows_) block_rows_ = divisor;
    for (Buffer& column : columns_) {
      column.lengths.resize(block_rows_);
      if (!column.selection.is_long) column.bytes.resize(block_rows_ * SlotBytes(column.selection));
    }
  }

  Result<SourceBatch> Next(const Cancellation& stop) override {
    if (connect_) ARROW_RETURN_NOT_OK(Connect(stop));
    while (connection_ != nullptr && !batch_.full()) {
      const size_t next = statement_ ? 0 : backlog_->taken++;
      if (next >= backlog_->queries.size()) break;
      ARROW_ASSIGN_OR_RAISE(const bool more, Read(next, stop));
      if (!more) statement_.reset();
    }
    return batch_.Finish();
  }

 private:
  struct Buffer {
    int column;
    Selection selection;
    std::string bytes;
    std::vector<SQLLEN> lengths;
  };

  Status Connect(const Cancellation& stop) {
    auto connection = std::exchange(connect_, nullptr)(stop);
    if (connection.ok()) own_connection_ = std::move(*connection);
    connection_ = own_connection_.get();
    return stop.Check();
  }

  /// Goes on with the running query, or starts that one. False once it has no more rows.
  Result<bool> Read(size_t query, const Cancellation& stop) {
    const bool starts = !statement_;
    if (starts) statement_ = std::make_unique<Statement>(*connection_);
    const Statement::Watch watch(*statement_, stop);
    if (starts) ARROW_RETURN_NOT_OK(Start(backlog_->queries[query]));
    while (!batch_.full()) {
      ARROW_ASSIGN_OR_RAISE(const bool more, statement_->Fetch());
      if (!more) {
        ARROW_RETURN_NOT_OK(statement_->Finish());
        return false;
      }
      ARROW_RETURN_NOT_OK(AppendBlock());
    }
    return true;
  }

  // With the block's size set before it executes, Microsoft's driver would open a server cursor.
  Status Start(const Query& query) {
    ARROW_RETURN_NOT_OK(statement_->Execute(query));
    SQLHSTMT handle = statement_->handle();
    if (block_rows_ > 1) {
      ARROW_RETURN_NOT_OK(statement_->Check(
          SQLSetStmtAttr(handle, SQL_ATTR_ROW_ARRAY_SIZE, AsPointer(block_rows_), 0)));
      ARROW_RETURN_NOT_OK(
          statement_->Check(SQLSetStmtAttr(handle, SQL_ATTR_ROWS_FETCHED_PTR, &fetched_, 0)));
    }
    SQLUSMALLINT number = 0;
    for (Buffer& column : columns_) {
      if (column.selection.is_long) break;
      ARROW_RETURN_NOT_OK(statement_->Check(
          SQLBindCol(handle, ++number, CTypeOf(column.selection.wire), column.bytes.data(),
                     SlotBytes(column.selection), column.lengths.data())));
    }
    return Status::OK();
  }

  Status AppendBlock() {
    const auto rows = static_cast<int64_t>(fetched_);
    int64_t bytes = 0;
    for (size_t i = 0; i < columns_.size(); ++i) {
      Buffer& column = columns_[i];
      const Selection& selection = column.selection;
      if (selection.is_long) {
        ARROW_ASSIGN_OR_RAISE(const bool valid,
                              statement_->ReadWhole(i, CTypeOf(selection.wire), column.bytes));
        column.lengths[0] = valid ? std::ssize(column.bytes) : SQL_NULL_DATA;
      } else {
        ARROW_RETURN_NOT_OK(CheckLengths(column, rows));
      }
      const Slots slots{column.bytes.data(), SlotBytes(selection), column.lengths.data(), rows};
      ARROW_ASSIGN_OR_RAISE(const int64_t added,
                            AppendValues(selection.wire, slots, batch_, column.column));
      bytes += added;
    }
    for (int64_t row = 0; row < rows; ++row) batch_.EndRow(std::exchange(bytes, 0));
    return Status::OK();
  }

  // FreeTDS cuts a value that is too long for its slot, and reports success.
  static Status CheckLengths(const Buffer& column, int64_t rows) {
    const Wire wire = column.selection.wire;
    const int64_t longest = SlotBytes(column.selection) - (wire == Wire::kPrinted ? 1 : 0);
    const bool fit = std::all_of(column.lengths.begin(), column.lengths.begin() + rows,
                                 [&](SQLLEN n) { return n >= SQL_NULL_DATA && n <= longest; });
    if (fit) return Status::OK();
    return Fail(ErrorKind::kInterrupted, "{} has a value longer than its declared type; run again",
                column.selection.expression);
  }

  Borrowed<Connection> own_connection_;
  Connection* connection_;
  Connector connect_;
  std::shared_ptr<Backlog> backlog_;
  BatchBuilder batch_;
  std::vector<Buffer> columns_;
  int64_t block_rows_ = 1;
  SQLULEN fetched_ = 1;
  std::unique_ptr<Statement> statement_;
};

}  // namespace

std::vector<int> RowLayout::Order() const {
  std::vector<int> order;
  for (const bool is_long : {false, true}) {
    for (int column = 0; column < std::ssize(selections); ++column) {
      if (selections[column].is_long == is_long) order.push_back(column);
    }
  }
  return order;
}

std::string RowLayout::SelectList() const {
  Names expressions;
  for (const int column : Order()) expressions.push_back(selections[column].expression);
  return Join(expressions);
}

Result<RowStreams> QueryStreams(Connection& connection, const RowLayout& layout,
                                std::vector<Query> queries, int count, const Connector& connect) {
  const auto backlog = std::make_shared<Backlog>();
  backlog->queries = std::move(queries);
  RowStreams streams;
  for (int i = 0; i < count; ++i) {
    ARROW_ASSIGN_OR_RAISE(BatchBuilder batch, BatchBuilder::Make(layout.request));
    streams.push_back(std::make_unique<QueryStream>(i == 0 ? &connection : nullptr,
                                                    i == 0 ? nullptr : connect, layout, backlog,
                                                    std::move(batch)));
  }
  return streams;
}

}  // namespace lakefeed::db::odbc
