#include "lakefeed/core/row_spool.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include <arrow/io/memory.h>
#include <arrow/ipc/api.h>
#include <arrow/util/compression.h>

#include "lakefeed/core/parallel.h"

namespace lakefeed {

Result<int64_t> RowSpool::Put(const arrow::RecordBatch& batch) {
  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.use_threads = false;
  ARROW_ASSIGN_OR_RAISE(options.codec, arrow::util::Codec::Create(arrow::Compression::LZ4_FRAME));
  ARROW_ASSIGN_OR_RAISE(const auto out, arrow::io::BufferOutputStream::Create());
  ARROW_RETURN_NOT_OK(arrow::ipc::SerializeRecordBatch(batch, options, out.get()));
  ARROW_ASSIGN_OR_RAISE(const auto bytes, out->Finish());
  ARROW_ASSIGN_OR_RAISE(Spill::Block block, spill_->Put(std::string_view(*bytes)));
  const std::scoped_lock lock(mutex_);
  batches_.push_back({std::move(block), rows_, batch.num_rows()});
  bytes_ += BatchBytes(batch);
  return std::exchange(rows_, rows_ + batch.num_rows());
}

Result<BatchPtr> RowSpool::Get(const Held& held) const {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  ARROW_ASSIGN_OR_RAISE(const auto bytes, spill_->Get(held.block));
  arrow::io::BufferReader in(bytes);
  const arrow::ipc::DictionaryMemo no_dictionaries;
  return arrow::ipc::ReadRecordBatch(schema_, &no_dictionaries, options, &in);
}

Result<BatchPtr> RowSpool::BatchAt(int64_t first_row) const {
  return Get(*std::ranges::lower_bound(batches_, first_row, {}, &Held::first_row));
}

ReaderPtr RowSpool::Read() const {
  return MakeReader(schema_, [this, next = size_t{0}]() mutable -> Result<BatchPtr> {
    return next < batches_.size() ? Get(batches_[next++]) : nullptr;
  });
}

Status RowSpool::Replay(const RowSet& wanted, int workers, const Cancellation& cancellation,
                        const std::function<Status(int, const BatchPtr&)>& body) const {
  return RunTasks(batches_.size(), workers, cancellation, [&](int worker, size_t index) {
    const Held& held = batches_[index];
    const auto is_wanted = [&](int64_t row) { return wanted.Contains(held.first_row + row); };
    if (std::ranges::none_of(std::views::iota(int64_t{0}, held.rows), is_wanted)) {
      return Status::OK();
    }
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, Get(held));
    ARROW_ASSIGN_OR_RAISE(const BatchPtr kept, KeepRows(batch, is_wanted));
    return body(worker, kept);
  });
}

}  // namespace lakefeed
