#include "lakefeed/db/postgres/streams.h"

#include <atomic>
#include <utility>

#include "lakefeed/db/batch_builder.h"
#include "lakefeed/db/postgres/wire.h"

namespace lakefeed::db::postgres {
namespace {

class RowDecoder {
 public:
  static Result<RowDecoder> Make(const RowLayout& layout) {
    ARROW_ASSIGN_OR_RAISE(BatchBuilder batch, BatchBuilder::Make(layout.request));
    RowDecoder decoder(std::move(batch));
    for (size_t i = 0; i < layout.selections.size(); ++i) {
      arrow::ArrayBuilder& column = decoder.batch_.column(i);
      decoder.columns_.push_back(layout.request.columns[i].column == kRowVersion
                                     ? MakeRowVersionDecoder(layout.xids, column)
                                     : MakeDecoder(layout.selections[i], column));
    }
    return decoder;
  }

  BatchBuilder& batch() { return batch_; }
  size_t width() const { return columns_.size(); }

  /// `cell(i)` gives the row's values in order, and nothing for NULL.
  template <typename Cell>
  Status AppendRow(const Cell& cell) {
    // A decoded value can be wider than its cell, and a NULL takes room too.
    constexpr int64_t kBytesPerValue = 8;
    int64_t bytes = 0;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const std::optional<std::string_view> value = cell(i);
      bytes += kBytesPerValue + (value ? std::ssize(*value) : 0);
      const Status status = value ? columns_[i]->Append(*value) : batch_.column(i).AppendNull();
      if (status.ok()) [[likely]]
        continue;
      if (!IsKind(status, ErrorKind::kData)) return status;
      ARROW_RETURN_NOT_OK(batch_.AppendMisfit(i, status.message()));
    }
    batch_.EndRow(bytes);
    return Status::OK();
  }

 private:
  explicit RowDecoder(BatchBuilder batch) : batch_(std::move(batch)) {}

  BatchBuilder batch_;
  std::vector<std::unique_ptr<Decoder>> columns_;
};

struct SliceQueue {
  Names statements;
  SharedSnapshot snapshot;
  std::atomic<size_t> next = 0;
  Cancellation drained;

  const std::string* Take() {
    const size_t index = next++;
    if (index + 1 >= statements.size()) drained.Request();
    return index < statements.size() ? &statements[index] : nullptr;
  }
};

class CopyStream : public RowStream {
 public:
  CopyStream(Connection* leader, std::shared_ptr<SliceQueue> slices, RowDecoder decoder)
      : connection_(leader), slices_(std::move(slices)), decoder_(std::move(decoder)) {}

  Result<SourceBatch> Next(const Cancellation& stop) override {
    if (connection_ == nullptr) {
      auto joined = JoinSnapshot(slices_->snapshot, Cancellation(&stop, &slices_->drained));
      if (!joined.ok()) return SourceBatch();
      own_connection_ = std::move(*joined);
      connection_ = own_connection_.get();
    }
    while (!decoder_.batch().full()) {
      if (state_ == State::kIdle) {
        const std::string* slice = slices_->Take();
        if (slice == nullptr) break;
        ARROW_RETURN_NOT_OK(connection_->StartCopy(*slice, stop));
        state_ = State::kHeader;
      }
      ARROW_ASSIGN_OR_RAISE(const std::string_view message, connection_->NextCopyMessage(stop));
      ARROW_RETURN_NOT_OK(Consume(message));
    }
    return decoder_.batch().Finish();
  }

 private:
  enum class State : uint8_t { kIdle, kHeader, kRows, kTrailer };

  static Status Malformed() {
    return Fail(ErrorKind::kInterrupted, "PostgreSQL's COPY data is cut short or malformed");
  }

  // The server sends a message for each row. The header comes with the first.
  Status Consume(std::string_view message) {
    constexpr std::string_view kSignature("PGCOPY\n\xFF\r\n\0", 11);
    if (message.empty() != (state_ == State::kTrailer)) return Malformed();
    if (message.empty()) {
      state_ = State::kIdle;
      return Status::OK();
    }
    WireReader in(message);
    if (state_ == State::kHeader) {
      if (in.Bytes(kSignature.size()) != kSignature) return Malformed();
      in.Number<uint32_t>();  // Flags.
      in.Cell();              // Extensions.
      state_ = State::kRows;
    }
    while (!in.done() && in.ok() && state_ == State::kRows) {
      const auto width = in.Number<int16_t>();
      if (width == -1) {
        state_ = State::kTrailer;
      } else if (std::cmp_equal(width, decoder_.width())) {
        ARROW_RETURN_NOT_OK(decoder_.AppendRow([&](size_t) { return in.Cell(); }));
      } else {
        return Malformed();
      }
    }
    return in.ok() && in.done() ? Status::OK() : Malformed();
  }

  Connection* connection_;
  std::unique_ptr<Connection> own_connection_;
  std::shared_ptr<SliceQueue> slices_;
  RowDecoder decoder_;
  State state_ = State::kIdle;
};

class SingleRowStream : public RowStream {
 public:
  SingleRowStream(Connection& connection, RowDecoder decoder)
      : connection_(connection), decoder_(std::move(decoder)) {}

  Result<SourceBatch> Next(const Cancellation& stop) override {
    while (!decoder_.batch().full()) {
      ARROW_ASSIGN_OR_RAISE(const Rows rows, connection_.NextResult(stop));
      if (!rows) break;
      if (rows.size() == 0) continue;
      ARROW_RETURN_NOT_OK(decoder_.AppendRow([&](size_t index) {
        const int column = static_cast<int>(index);
        return rows.IsNull(0, column) ? std::nullopt : std::optional(rows.View(0, column));
      }));
    }
    return decoder_.batch().Finish();
  }

 private:
  Connection& connection_;
  RowDecoder decoder_;
};

}  // namespace

Result<RowStreams> CopyStreams(Connection& leader, const RowLayout& layout, Names slices, int count,
                               const SharedSnapshot& snapshot) {
  const auto queue = std::make_shared<SliceQueue>();
  queue->statements = std::move(slices);
  queue->snapshot = snapshot;
  RowStreams streams;
  for (int i = 0; i < count; ++i) {
    ARROW_ASSIGN_OR_RAISE(RowDecoder decoder, RowDecoder::Make(layout));
    streams.push_back(
        std::make_unique<CopyStream>(i == 0 ? &leader : nullptr, queue, std::move(decoder)));
  }
  return streams;
}

Result<std::unique_ptr<RowStream>> SelectStream(Connection& connection, const RowLayout& layout,
                                                const std::string& sql, const Names& parameters) {
  ARROW_ASSIGN_OR_RAISE(RowDecoder decoder, RowDecoder::Make(layout));
  ARROW_RETURN_NOT_OK(connection.StartRows(sql, parameters));
  return std::make_unique<SingleRowStream>(connection, std::move(decoder));
}

}  // namespace lakefeed::db::postgres
