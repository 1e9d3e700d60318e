#pragma once

#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "lakefeed/db/batch_builder.h"
#include "lakefeed/db/postgres/decoder.h"

namespace lakefeed::db::postgres {

/// What each row of a statement holds.
struct RowLayout {
  ScanRequest request;
  std::vector<Selection> selections;
  XidRange xids;
};

/// Turns rows of cells in the server's binary format into batches.
class RowDecoder {
 public:
  static Result<RowDecoder> Make(const RowLayout& layout) {
    ARROW_ASSIGN_OR_RAISE(BatchBuilder batch, BatchBuilder::Make(layout.request));
    RowDecoder decoder(std::move(batch), layout.selections.size());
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

  /// Where the next row's cells go. Their bytes must stay in place until Flush().
  std::string_view* NextRow() { return &cells_[held_ * width()]; }

  Status EndRow(size_t bytes) {
    // A decoded value can be wider than its cell, and a NULL takes room too.
    constexpr size_t kBytesPerValue = 4;
    batch_.EndRow(static_cast<int64_t>(bytes + (kBytesPerValue * width())));
    return ++held_ == block_rows_ ? Flush() : Status::OK();
  }

  /// Decodes the rows so far, a column at a time.
  Status Flush() {
    const size_t count = std::exchange(held_, 0);
    size_t column = 0;
    const OnMisfit on_misfit = [&](size_t row, std::string what) {
      batch_.NoteMisfit({static_cast<int>(column),
                         batch_.rows() - static_cast<int64_t>(count - row), std::move(what)});
    };
    for (; count > 0 && column < width(); ++column) {
      ARROW_RETURN_NOT_OK(
          columns_[column]->AppendAll({&cells_[column], width(), count}, on_misfit));
    }
    return Status::OK();
  }

 private:
  // The cells of a block stay in the processor's cache.
  static constexpr size_t kBlockCells = 4096;

  RowDecoder(BatchBuilder batch, size_t width)
      : batch_(std::move(batch)),
        block_rows_(std::clamp<size_t>(kBlockCells / (width + 1), 1, kMaxBlockRows)),
        cells_((block_rows_ * width) + 1) {}

  BatchBuilder batch_;
  std::vector<std::unique_ptr<Decoder>> columns_;
  size_t block_rows_;
  std::vector<std::string_view> cells_;
  size_t held_ = 0;
};

}  // namespace lakefeed::db::postgres
