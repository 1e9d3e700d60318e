#include "lakefeed/delta/maintain/external_sort.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

#include "lakefeed/core/hash.h"
#include "lakefeed/core/row_spool.h"
#include "lakefeed/delta/maintain/sort_key.h"

namespace lakefeed::delta {
namespace {

constexpr int64_t kSampleRows = 50'000;
constexpr int64_t kKeyBytesPerRow = 80;

class Sorter {
 public:
  Sorter(const std::vector<int>& columns, const Budget& budget, Context& context)
      : columns_(columns), budget_(budget), context_(context) {}

  // Each time the sample is full, half of it goes and later rows are taken half as often.
  Status Sample(arrow::RecordBatchReader& rows) {
    uint64_t one_in = 1;
    const auto chosen = [&](int64_t row) { return HashWord(row) % one_in == 0; };
    return ForEachBatch(rows, [&](const BatchPtr& batch) {
      ARROW_RETURN_NOT_OK(context_.cancellation().Check());
      const int64_t first = std::exchange(rows_, rows_ + batch->num_rows());
      bytes_ += BatchBytes(*batch) + (batch->num_rows() * kKeyBytesPerRow);
      ARROW_ASSIGN_OR_RAISE(const BatchPtr keys, batch->SelectColumns(columns_));
      ARROW_ASSIGN_OR_RAISE(const BatchPtr taken,
                            KeepRows(keys, [&](int64_t row) { return chosen(first + row); }));
      for (int64_t row = first; row < rows_; ++row) {
        if (chosen(row)) sample_rows_.push_back(row);
      }
      ARROW_ASSIGN_OR_RAISE(sample_,
                            sample_ ? arrow::ConcatenateRecordBatches({sample_, taken}) : taken);
      if (sample_->num_rows() <= kSampleRows) return Status::OK();
      one_in *= 2;
      ARROW_ASSIGN_OR_RAISE(
          sample_, KeepRows(sample_, [&](int64_t row) { return chosen(sample_rows_[row]); }));
      std::erase_if(sample_rows_, [&](int64_t row) { return !chosen(row); });
      return Status::OK();
    });
  }

  Status Sort(arrow::RecordBatchReader& rows, bool z_order,
              const std::function<Status(const BatchPtr&)>& write) {
    if (rows_ == 0) return Status::OK();
    const SortKeys keys(sample_->columns(), z_order);
    const Names bounds = Bounds(keys);
    const auto spill = std::make_shared<Spill>(budget_.spill_bytes());
    std::deque<RowSpool> ranges;
    while (ranges.size() <= bounds.size()) ranges.emplace_back(spill, rows.schema());
    int64_t next = 0;
    ARROW_RETURN_NOT_OK(ForEachBatch(rows, [&](const BatchPtr& batch) {
      ARROW_RETURN_NOT_OK(context_.cancellation().Check());
      const Names own = keys.Of(KeyColumns(*batch), std::exchange(next, next + batch->num_rows()));
      std::vector<std::vector<int64_t>> members(ranges.size());
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        members[std::ranges::upper_bound(bounds, own[row]) - bounds.begin()].push_back(row);
      }
      for (size_t range = 0; range < ranges.size(); ++range) {
        if (members[range].empty()) continue;
        ARROW_ASSIGN_OR_RAISE(const BatchPtr part, TakeRows(batch, members[range]));
        ARROW_RETURN_NOT_OK(ranges[range].Put(*part));
      }
      return Status::OK();
    }));
    for (const RowSpool& range : ranges) ARROW_RETURN_NOT_OK(SortRange(range, keys, write));
    return Status::OK();
  }

 private:
  arrow::ArrayVector KeyColumns(const arrow::RecordBatch& batch) const {
    arrow::ArrayVector values;
    for (const int column : columns_) values.push_back(batch.column(column));
    return values;
  }

  Names Bounds(const SortKeys& keys) const {
    Names sampled;
    for (int64_t row = 0; row < sample_->num_rows(); ++row) {
      sampled.push_back(keys.Of(sample_->Slice(row, 1)->columns(), sample_rows_[row])[0]);
    }
    std::ranges::sort(sampled);
    const int64_t ranges =
        std::min(std::ssize(sampled), 1 + (bytes_ / budget_.shared_table_bytes()));
    Names bounds;
    for (int64_t i = 1; i < ranges; ++i)
      bounds.push_back(sampled[i * std::ssize(sampled) / ranges]);
    return bounds;
  }

  Status SortRange(const RowSpool& range, const SortKeys& keys,
                   const std::function<Status(const BatchPtr&)>& write) const {
    if (range.rows() == 0) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(auto batches, range.Read()->ToRecordBatches());
    ARROW_ASSIGN_OR_RAISE(const BatchPtr all,
                          arrow::ConcatenateRecordBatches(std::exchange(batches, {})));
    const Names own = keys.Of(KeyColumns(*all), 0);
    std::vector<int64_t> order(own.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](int64_t left, int64_t right) { return own[left] < own[right]; });
    const int64_t step =
        std::min(kMaxBatchRows, 1 + (budget_.batch_bytes() * range.rows() / (range.bytes() + 1)));
    for (int64_t at = 0; at < range.rows(); at += step) {
      ARROW_ASSIGN_OR_RAISE(
          const BatchPtr sorted,
          TakeRows(all, {order.begin() + at, order.begin() + std::min(at + step, range.rows())}));
      ARROW_RETURN_NOT_OK(write(sorted));
    }
    return Status::OK();
  }

  const std::vector<int>& columns_;
  const Budget& budget_;
  Context& context_;
  BatchPtr sample_;
  std::vector<int64_t> sample_rows_;
  int64_t rows_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace

Status SortRows(const std::function<ReaderPtr()>& open, const std::vector<int>& columns,
                bool z_order, const Budget& budget, Context& context,
                const std::function<Status(const BatchPtr&)>& write) {
  Sorter sorter(columns, budget, context);
  ARROW_RETURN_NOT_OK(sorter.Sample(*open()));
  return sorter.Sort(*open(), z_order, write);
}

}  // namespace lakefeed::delta
