#include "lakefeed/db/postgres/streams.h"

#include <atomic>
#include <utility>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/short_copy.h"
#include "lakefeed/db/postgres/row_decoder.h"
#include "lakefeed/db/postgres/wire.h"

namespace lakefeed::db::postgres {
namespace {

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
      ARROW_RETURN_NOT_OK(Decode());
      if (!decoder_.batch().full()) ARROW_RETURN_NOT_OK(Refill(stop));
    }
    return decoder_.batch().Finish();
  }

 private:
  enum class State : uint8_t { kIdle, kHeader, kRows, kTrailer };
  static constexpr size_t kBufferBytes = 64 * kKiB;

  static Status Malformed() {
    return Fail(ErrorKind::kInterrupted, "PostgreSQL's COPY data is cut short or malformed");
  }

  /// Reads on behind the part of a row that is left.
  Status Refill(const Cancellation& stop) {
    const size_t left = unread_.size();
    if (left > 0 && unread_.data() != buffer_.data())
      std::memmove(buffer_.data(), unread_.data(), left);
    if (left + kCopySlack == buffer_.size()) buffer_.resize(left + (left / 2));
    ARROW_ASSIGN_OR_RAISE(
        const size_t size,
        connection_->ReadCopy(std::span(buffer_).first(buffer_.size() - kCopySlack).subspan(left),
                              stop));
    unread_ = {buffer_.data(), left + size};
    if (state_ != State::kTrailer) return size > 0 ? Status::OK() : Malformed();
    state_ = State::kIdle;
    return unread_.empty() ? Status::OK() : Malformed();
  }

  /// Takes whole rows until the batch is full.
  Status Decode() {
    constexpr std::string_view kSignature("PGCOPY\n\xFF\r\n\0", 11);
    if (state_ == State::kHeader) {
      WireReader in(unread_);
      const std::string_view signature = in.Bytes(kSignature.size());
      in.Number<uint32_t>();  // Flags.
      in.Cell();              // Extensions.
      if (!in.ok()) return Status::OK();
      if (signature != kSignature) return Malformed();
      unread_ = in.rest();
      state_ = State::kRows;
    }
    while (state_ == State::kRows && unread_.size() >= sizeof(int16_t) &&
           !decoder_.batch().full()) {
      const auto width = LoadBigEndian<int16_t>(unread_.begin());
      if (width == -1) {
        unread_.remove_prefix(sizeof(width));
        state_ = State::kTrailer;
        break;
      }
      if (std::cmp_not_equal(width, decoder_.width())) return Malformed();
      const size_t size = SplitRow(unread_, {decoder_.NextRow(), decoder_.width()});
      if (size == 0) break;
      unread_.remove_prefix(size);
      ARROW_RETURN_NOT_OK(decoder_.EndRow(size));
    }
    return decoder_.Flush();
  }

  /// The size of the first row in `bytes`, or zero if only part of it is there.
  static size_t SplitRow(std::string_view bytes, std::span<std::string_view> cells) {
    size_t at = sizeof(int16_t);
    for (std::string_view& cell : cells) {
      if (at + sizeof(int32_t) > bytes.size()) return 0;
      const auto size = LoadBigEndian<int32_t>(&bytes[at]);
      at += sizeof(int32_t);
      cell = size < 0 ? std::string_view() : std::string_view(bytes.begin() + at, size);
      at += cell.size();
    }
    return at <= bytes.size() ? at : 0;
  }

  std::vector<char> buffer_ = std::vector<char>(kBufferBytes);
  std::string_view unread_;
  Connection* connection_;
  Borrowed<Connection> own_connection_;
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
      const auto width = static_cast<int>(decoder_.width());
      size_t bytes = 0;
      for (int i = 0; i < width; ++i) bytes += rows.View(0, i).size();
      // A copy gives the cells their slack.
      row_.resize(bytes + kCopySlack);
      char* end = row_.data();
      for (int i = 0; i < width; ++i) {
        const char* begin = std::exchange(end, std::ranges::copy(rows.View(0, i), end).out);
        decoder_.NextRow()[i] =
            rows.IsNull(0, i) ? std::string_view() : std::string_view(begin, end);
      }
      ARROW_RETURN_NOT_OK(decoder_.EndRow(bytes + (width * sizeof(int32_t))));
      ARROW_RETURN_NOT_OK(decoder_.Flush());
    }
    return decoder_.batch().Finish();
  }

 private:
  Connection& connection_;
  RowDecoder decoder_;
  std::vector<char> row_;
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
