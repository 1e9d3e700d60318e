#include "lakefeed/db/postgres/streams.h"

#include <atomic>
#include <utility>

#include "lakefeed/core/short_copy.h"
#include "lakefeed/db/postgres/copy_parser.h"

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
      : connection_(leader), slices_(std::move(slices)), parser_(std::move(decoder)) {}

  Result<SourceBatch> Next(const Cancellation& stop) override {
    if (connection_ == nullptr) {
      auto joined = JoinSnapshot(slices_->snapshot, Cancellation(&stop, &slices_->drained));
      if (!joined.ok()) return SourceBatch();
      own_connection_ = std::move(*joined);
      connection_ = own_connection_.get();
    }
    const auto read = [&](std::span<char> room) { return connection_->ReadCopy(room, stop); };
    while (!parser_.batch().full()) {
      if (!copying_) {
        const std::string* slice = slices_->Take();
        if (slice == nullptr) break;
        ARROW_RETURN_NOT_OK(connection_->StartCopy(*slice, stop));
      }
      ARROW_ASSIGN_OR_RAISE(copying_, parser_.Fill(read));
    }
    return parser_.batch().Finish();
  }

 private:
  Connection* connection_;
  Borrowed<Connection> own_connection_;
  std::shared_ptr<SliceQueue> slices_;
  CopyParser parser_;
  bool copying_ = false;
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
