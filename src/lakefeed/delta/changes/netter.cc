#include "lakefeed/delta/changes/netter.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "lakefeed/core/hash.h"
#include "lakefeed/delta/changes/row_counter.h"
#include "lakefeed/delta/changes/row_identity.h"

namespace lakefeed::delta {
namespace {

ArrayPtr Wrap(const std::vector<int64_t>& values) {
  return std::make_shared<arrow::Int64Array>(std::ssize(values), arrow::Buffer::Wrap(values));
}

std::vector<int64_t> ValuesOf(const arrow::ArrayData& column) {
  const auto* values = column.GetValues<int64_t>(1);
  return {values, values + column.length};
}

int64_t BytesToCount(const RowSpool& rows) {
  return rows.bytes() + (RowCounter::kEntryBytes * rows.rows());
}

Status TooManyRows() {
  return Fail(ErrorKind::kData, "the weights add up to more rows than 64 bits can count");
}

}  // namespace

struct Netter::Counted {
  BatchPtr rows;
  std::vector<int64_t> counts;
  std::vector<int64_t> numbers;
};

void Netter::Side::Lower(int64_t number, int64_t count, int64_t by) {
  total -= by;
  if (by == count) {
    cancelled.Insert(number);
  } else if (by > 0) {
    lowered[number] = count - by;
  }
}

Netter::Netter(SchemaPtr schema, const Budget& budget)
    : schema_(std::move(schema)), budget_(budget) {
  arrow::FieldVector fields = schema_->fields();
  fields.insert(fields.end(), 2, arrow::field("", arrow::int64()));
  stored_schema_ = arrow::schema(std::move(fields));
  const auto spill = std::make_shared<Spill>(budget.spill_bytes());
  for (Side& side : sides_) side.rows = std::make_unique<RowSpool>(spill, stored_schema_);
}

Status Netter::Put(Sign sign, const BatchPtr& rows, const std::vector<int64_t>& counts) {
  if (counts.empty()) return Status::OK();
  Side& side = sides_[static_cast<size_t>(sign)];
  for (const int64_t count : counts) {
    if (__builtin_add_overflow(side.total, count, &side.total)) return TooManyRows();
  }
  std::vector<int64_t> numbers(counts.size());
  std::iota(numbers.begin(), numbers.end(), side.rows->rows());
  arrow::ArrayVector columns = rows->columns();
  columns.push_back(Wrap(counts));
  columns.push_back(Wrap(numbers));
  return side.rows
      ->Put(*arrow::RecordBatch::Make(stored_schema_, rows->num_rows(), std::move(columns)))
      .status();
}

Status Netter::Add(const BatchPtr& rows, Sign sign) {
  return Put(sign, rows, std::vector<int64_t>(rows->num_rows(), 1));
}

Status Netter::Add(const BatchPtr& rows, std::span<const int64_t> weights) {
  if (std::ranges::count(weights, INT64_MIN) > 0) return TooManyRows();
  for (const int64_t direction : {-1, 1}) {
    std::vector<int64_t> counts;
    for (const int64_t weight : weights) {
      if (direction * weight > 0) counts.push_back(direction * weight);
    }
    ARROW_ASSIGN_OR_RAISE(const BatchPtr own, KeepRows(rows, [&](int64_t row) {
                            return direction * weights[row] > 0;
                          }));
    ARROW_RETURN_NOT_OK(Put(direction < 0 ? Sign::kMinus : Sign::kPlus, own, counts));
  }
  return Status::OK();
}

Netter::Counted Netter::Unpack(const BatchPtr& stored) const {
  const int count = schema_->num_fields();
  arrow::ArrayDataVector columns = stored->column_data();
  columns.resize(count);
  return {arrow::RecordBatch::Make(schema_, stored->num_rows(), std::move(columns)),
          ValuesOf(*stored->column_data(count)), ValuesOf(*stored->column_data(count + 1))};
}

// Rows are gathered first, since a batch dealt to many parts would leave crumbs.
Result<Netter::Parts> Netter::Split(const RowSpool& rows, size_t count,
                                    const Cancellation& cancellation) const {
  const auto spill = std::make_shared<Spill>(0);
  Parts parts;
  while (parts.size() < count) parts.push_back(std::make_unique<RowSpool>(spill, stored_schema_));
  const int64_t gather_bytes = std::min({budget_.shared_table_bytes() / 2, 256 * kMiB,
                                         static_cast<int64_t>(count) * budget_.batch_bytes() / 2});
  arrow::RecordBatchVector gathered;
  int64_t bytes = 0;
  const auto deal = [&] {
    if (gathered.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const BatchPtr all,
                          arrow::ConcatenateRecordBatches(std::exchange(gathered, {})));
    bytes = 0;
    std::vector<std::vector<int64_t>> members(count);
    const std::vector<uint64_t> hashes = HashRows(*Unpack(all).rows);
    for (int64_t row = 0; row < all->num_rows(); ++row)
      members[HashWord(hashes[row]) % count].push_back(row);
    for (size_t part = 0; part < count; ++part) {
      if (members[part].empty()) continue;
      ARROW_ASSIGN_OR_RAISE(const BatchPtr own, TakeRows(all, members[part]));
      ARROW_RETURN_NOT_OK(parts[part]->Put(*own));
    }
    return cancellation.Check();
  };
  ARROW_RETURN_NOT_OK(ForEachBatch(*rows.Read(), [&](const BatchPtr& batch) {
    gathered.push_back(batch);
    bytes += BatchBytes(*batch) + (batch->num_rows() * RowCounter::kEntryBytes / 2);
    return bytes < gather_bytes ? Status::OK() : deal();
  }));
  ARROW_RETURN_NOT_OK(deal());
  return parts;
}

Status Netter::CancelPart(Side& small, const RowSpool& small_rows, Side& large,
                          const RowSpool& large_rows, const Cancellation& cancellation) const {
  const auto for_each = [&](const RowSpool& rows, const auto& body) {
    return ForEachBatch(*rows.Read(), [&](const BatchPtr& stored) {
      ARROW_RETURN_NOT_OK(cancellation.Check());
      return body(Unpack(stored));
    });
  };
  RowCounter counter;
  ARROW_RETURN_NOT_OK(for_each(
      small_rows, [&](const Counted& batch) { return counter.Add(batch.rows, batch.counts); }));
  std::vector<int64_t> taken(counter.size());
  const int64_t total_before = large.total;
  ARROW_RETURN_NOT_OK(for_each(large_rows, [&](const Counted& batch) {
    const std::vector<int64_t> entries = counter.Find(*batch.rows);
    for (size_t row = 0; row < entries.size(); ++row) {
      if (entries[row] == RowCounter::kNone) continue;
      const int64_t by = counter.Take(entries[row], batch.counts[row]);
      taken[entries[row]] += by;
      large.Lower(batch.numbers[row], batch.counts[row], by);
    }
    return Status::OK();
  }));
  if (large.total == total_before) return Status::OK();
  return for_each(small_rows, [&](const Counted& batch) {
    const std::vector<int64_t> entries = counter.Find(*batch.rows);
    for (size_t row = 0; row < entries.size(); ++row) {
      const int64_t by = std::min(taken[entries[row]], batch.counts[row]);
      taken[entries[row]] -= by;
      small.Lower(batch.numbers[row], batch.counts[row], by);
    }
    return Status::OK();
  });
}

// The smaller side is counted in memory. If it does not fit, both are split by hash until it does.
Status Netter::Cancel(const Cancellation& cancellation) {
  for (Side& side : sides_) side.cancelled = RowSet(side.rows->rows());
  const size_t smaller = BytesToCount(*sides_[0].rows) <= BytesToCount(*sides_[1].rows) ? 0 : 1;
  Side& small = sides_[smaller];
  Side& large = sides_[1 - smaller];
  if (small.total == 0) return Status::OK();
  const size_t count = 1 + (BytesToCount(*small.rows) / budget_.shared_table_bytes());
  if (count == 1) return CancelPart(small, *small.rows, large, *large.rows, cancellation);
  ARROW_ASSIGN_OR_RAISE(const Parts small_parts, Split(*small.rows, count, cancellation));
  ARROW_ASSIGN_OR_RAISE(const Parts large_parts, Split(*large.rows, count, cancellation));
  for (size_t part = 0; part < count; ++part) {
    ARROW_RETURN_NOT_OK(
        CancelPart(small, *small_parts[part], large, *large_parts[part], cancellation));
  }
  return Status::OK();
}

Result<Netter::Counted> Netter::Remaining(const Side& side, const BatchPtr& stored) const {
  const Counted all = Unpack(stored);
  const auto stays = [&](int64_t row) { return !side.cancelled.Contains(all.numbers[row]); };
  Counted left;
  ARROW_ASSIGN_OR_RAISE(left.rows, KeepRows(all.rows, stays));
  for (int64_t row = 0; row < stored->num_rows(); ++row) {
    if (!stays(row)) continue;
    const auto lower =
        all.counts[row] > 1 ? side.lowered.find(all.numbers[row]) : side.lowered.end();
    left.counts.push_back(lower == side.lowered.end() ? all.counts[row] : lower->second);
  }
  return left;
}

Status Netter::ForEachCounted(Sign sign, const Visit& visit) const {
  return ForEachBatch(*SideOf(sign).rows->Read(), [&](const BatchPtr& stored) {
    ARROW_ASSIGN_OR_RAISE(const Counted left, Remaining(SideOf(sign), stored));
    return left.counts.empty() ? Status::OK() : visit(left.rows, left.counts);
  });
}

ReaderPtr Netter::Read(Sign sign) const {
  const Side& side = SideOf(sign);
  return MakeReader(schema_,
                    [this, &side, stored = side.rows->Read(), held = Counted(),
                     row = size_t{0}]() mutable -> Result<BatchPtr> {
                      while (row == held.counts.size()) {
                        ARROW_ASSIGN_OR_RAISE(const BatchPtr next, stored->Next());
                        if (!next) return nullptr;
                        ARROW_ASSIGN_OR_RAISE(held, Remaining(side, next));
                        row = 0;
                        if (held.counts.empty() || std::ranges::max(held.counts) > 1) continue;
                        held.counts.clear();
                        return held.rows;
                      }
                      std::vector<int64_t> copies;
                      for (int64_t room = budget_.batch_bytes();
                           row < held.counts.size() && room > 0;) {
                        const auto index = static_cast<int64_t>(row);
                        const int64_t bytes =
                            RowCounter::kEntryBytes +
                            (held.counts[row] > 1 ? BatchBytes(*held.rows->Slice(index, 1)) : 0);
                        const int64_t count = std::min(held.counts[row], 1 + (room / bytes));
                        copies.insert(copies.end(), count, index);
                        room -= count * bytes;
                        held.counts[row] -= count;
                        if (held.counts[row] == 0) ++row;
                      }
                      return TakeRows(held.rows, copies);
                    });
}

}  // namespace lakefeed::delta
