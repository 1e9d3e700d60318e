#include "lakefeed/sync/lake/repeats.h"

#include <algorithm>
#include <array>

#include "lakefeed/core/convert.h"
#include "lakefeed/core/hash.h"
#include "lakefeed/core/key_codec.h"

namespace lakefeed::sync {
namespace {

/// 128 bits stand for the values, so that a row takes the same room whatever they are.
struct Mark {
  std::array<uint64_t, 2> hash;
  int64_t row;

  auto operator<=>(const Mark&) const = default;
};

Status MarkRows(const arrow::RecordBatch& batch, int64_t first_row, const std::vector<int>& columns,
                const std::function<void(const Mark&)>& take) {
  arrow::ArrayVector values;
  for (const int column : columns) {
    const ArrayPtr own = batch.column(column);
    ARROW_ASSIGN_OR_RAISE(
        const Converted flat,
        Convert(own, arrow::is_nested(own->type_id()) ? arrow::utf8() : own->type()));
    values.push_back(flat.values);
  }
  const EncodedKeys keys(values, batch.num_rows());
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    if (std::ranges::any_of(values, [&](const ArrayPtr& part) { return part->IsNull(row); }))
      continue;
    const XXH128_hash_t hash = XXH3_128bits(keys[row].data(), keys[row].size());
    take({{hash.low64, hash.high64}, first_row + row});
  }
  return Status::OK();
}

}  // namespace

Result<RowSet> FindRepeated(const std::function<ReaderPtr()>& open, int64_t rows,
                            const std::vector<int>& columns, const Budget& budget,
                            const Cancellation& cancellation) {
  RowSet repeated(rows);
  const uint64_t shares = 1 + (rows * sizeof(Mark) / budget.shared_table_bytes());
  std::vector<Mark> marks;
  const auto settle = [&] {
    std::ranges::sort(marks);
    size_t kept = 0;
    for (size_t i = 0; i < marks.size(); ++i) {
      if (i + 1 < marks.size() && marks[i + 1].hash == marks[i].hash) {
        repeated.Insert(marks[i].row);
      } else {
        marks[kept++] = marks[i];
      }
    }
    marks.resize(kept);
  };
  // A share is larger than its due only if it has many repeats, which settling removes.
  const size_t room = (rows / shares * 5 / 4) + kMaxBatchRows;
  marks.reserve(room);
  for (uint64_t share = 0; share < shares; ++share) {
    int64_t first_row = 0;
    ARROW_RETURN_NOT_OK(ForEachBatch(*open(), [&](const BatchPtr& batch) {
      ARROW_RETURN_NOT_OK(cancellation.Check());
      first_row += batch->num_rows();
      return MarkRows(*batch, first_row - batch->num_rows(), columns, [&](const Mark& mark) {
        if (marks.size() == room) settle();
        if (mark.hash[0] % shares == share) marks.push_back(mark);
      });
    }));
    settle();
    marks.clear();
  }
  return repeated;
}

}  // namespace lakefeed::sync
