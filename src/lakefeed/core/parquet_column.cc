#include "lakefeed/core/parquet_column.h"

#include <algorithm>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "lakefeed/core/text.h"

namespace lakefeed {
namespace {

using arrow::Type;
using BufferPtr = std::shared_ptr<arrow::Buffer>;

/// Decodes a column piece by piece, and gathers the validity of the array being made.
template <typename Physical>
class Pieces {
 public:
  using Value = Physical::c_type;

  explicit Pieces(const std::shared_ptr<parquet::ColumnReader>& column)
      : column_(std::static_pointer_cast<parquet::TypedColumnReader<Physical>>(column)) {}

  /// Fills the start of `out` from one page, with zeros for NULLs, and says how far.
  Result<int64_t> Next(std::span<Value> out) {
    if (levels_.size() < out.size()) levels_.resize(out.size());
    int64_t present = 0;
    const int64_t rows =
        column_->ReadBatch(std::ssize(out), levels_.data(), nullptr, out.data(), &present);
    has_nulls_ = present != rows;
    if (rows == 0 ||
        (has_nulls_ && std::count(levels_.begin(), levels_.begin() + rows, 1) != present)) {
      return Fail(ErrorKind::kFailed, "column '{}' has fewer values than rows",
                  column_->descr()->name());
    }
    for (int64_t row = rows - 1; row >= present; --row) {
      out[row] = levels_[row] == 1 ? out[--present] : Value();
    }
    return rows;
  }

  /// Notes that these rows of the last piece come next in the array.
  Status Use(int64_t first, int64_t rows) {
    if (!has_nulls_) return validity_.Append(rows, true);
    ARROW_RETURN_NOT_OK(validity_.Reserve(rows));
    for (const int16_t level : std::span(levels_).subspan(first, rows)) {
      validity_.UnsafeAppend(level == 1);
    }
    return Status::OK();
  }

  /// The array of the rows used since the last one. `buffers` leaves room for the validity.
  Result<ArrayPtr> Finish(const TypePtr& type, arrow::BufferVector buffers) {
    const int64_t rows = validity_.length();
    const int64_t nulls = validity_.false_count();
    if (nulls > 0) ARROW_RETURN_NOT_OK(validity_.Finish(buffers.data()));
    validity_.Reset();
    return arrow::MakeArray(arrow::ArrayData::Make(type, rows, std::move(buffers), nulls));
  }

 private:
  std::shared_ptr<parquet::TypedColumnReader<Physical>> column_;
  std::vector<int16_t> levels_;
  bool has_nulls_ = false;
  arrow::TypedBufferBuilder<bool> validity_;
};

template <typename Physical, typename Number = Physical::c_type>
class NumberColumn : public FlatColumn {
 public:
  NumberColumn(const std::shared_ptr<parquet::ColumnReader>& column, TypePtr type)
      : pieces_(column), type_(std::move(type)) {}

  Result<ArrayPtr> Read(int64_t rows) override {
    ARROW_ASSIGN_OR_RAISE(const BufferPtr numbers, arrow::AllocateBuffer(rows * sizeof(Number)));
    auto* out = numbers->mutable_data_as<Number>();
    if constexpr (std::is_same_v<Number, Stored>) {
      ARROW_RETURN_NOT_OK(Fill({out, out + rows}));
    } else {
      wide_.resize(rows);
      ARROW_RETURN_NOT_OK(Fill(wide_));
      std::ranges::transform(wide_, out, [](Stored value) { return static_cast<Number>(value); });
    }
    return pieces_.Finish(type_, {nullptr, numbers});
  }

 private:
  using Stored = Physical::c_type;

  Status Fill(std::span<Stored> out) {
    while (!out.empty()) {
      ARROW_ASSIGN_OR_RAISE(const int64_t rows, pieces_.Next(out));
      ARROW_RETURN_NOT_OK(pieces_.Use(0, rows));
      out = out.subspan(rows);
    }
    return Status::OK();
  }

  Pieces<Physical> pieces_;
  TypePtr type_;
  std::vector<Stored> wide_;
};

class TextColumn : public FlatColumn {
 public:
  TextColumn(const std::shared_ptr<parquet::ColumnReader>& column, TypePtr type, int64_t max_bytes)
      : pieces_(column), type_(std::move(type)), max_bytes_(max_bytes) {}

  // Values point into their page, so those of all pages but the last wait in `earlier_` until the
  // size of the whole is known.
  Result<ArrayPtr> Read(int64_t rows) override {
    ARROW_ASSIGN_OR_RAISE(const BufferPtr offsets,
                          arrow::AllocateBuffer((rows + 1) * sizeof(int32_t)));
    auto* last = offsets->mutable_data_as<int32_t>();
    *last = 0;
    earlier_.Rewind(0);
    while (true) {
      if (next_ == end_) ARROW_RETURN_NOT_OK(Refill(rows));
      const Views taken = Take(rows, last);
      ARROW_RETURN_NOT_OK(pieces_.Use(taken.data() - views_.data(), std::ssize(taken)));
      last += taken.size();
      rows -= std::ssize(taken);
      if (rows == 0 || next_ < end_ || *last >= max_bytes_) return Finish(offsets, taken, *last);
      const int64_t bytes = *last - earlier_.length();
      ARROW_RETURN_NOT_OK(earlier_.Reserve(bytes));
      Copy(taken, earlier_.mutable_data() + earlier_.length());
      earlier_.UnsafeAdvance(bytes);
    }
  }

 private:
  using Views = std::span<const parquet::ByteArray>;

  Status Refill(int64_t rows) {
    if (std::ssize(views_) < rows) views_.resize(rows);
    next_ = end_ = 0;
    return pieces_.Next(std::span(views_).first(rows)).Value(&end_);
  }

  /// The next values that fit, whose offsets are put after `last`. The first one always fits.
  Views Take(int64_t rows, int32_t* last) {
    const Views ready = Views(views_).subspan(next_, std::min(rows, end_ - next_));
    const int64_t max_bytes = max_bytes_;
    int64_t bytes = *last;
    int64_t count = 0;
    for (const parquet::ByteArray& value : ready) {
      if (bytes + value.len > max_bytes && bytes > 0) break;
      bytes += value.len;
      last[++count] = static_cast<int32_t>(bytes);
    }
    next_ += count;
    return ready.first(count);
  }

  static void Copy(Views values, uint8_t* out) {
    for (const parquet::ByteArray& value : values) out = std::copy_n(value.ptr, value.len, out);
  }

  Result<ArrayPtr> Finish(const BufferPtr& offsets, Views latest, int64_t bytes) {
    ARROW_ASSIGN_OR_RAISE(const BufferPtr text, arrow::AllocateBuffer(bytes));
    Copy(latest, std::copy_n(earlier_.data(), earlier_.length(), text->mutable_data()));
    return pieces_.Finish(type_, {nullptr, offsets, text});
  }

  Pieces<parquet::ByteArrayType> pieces_;
  TypePtr type_;
  int64_t max_bytes_;
  std::vector<parquet::ByteArray> views_;  ///< The last piece. From `next_` to `end_` is unused.
  int64_t next_ = 0;
  int64_t end_ = 0;
  arrow::BufferBuilder earlier_;
};

}  // namespace

std::unique_ptr<FlatColumn> FlatColumn::Open(
    const parquet::ColumnDescriptor& stored, const TypePtr& type,
    const std::function<std::unique_ptr<parquet::PageReader>()>& pages, int64_t max_bytes) {
  if (stored.max_repetition_level() > 0 || stored.max_definition_level() > 1) return nullptr;
  const auto is = [&](parquet::Type::type physical, std::initializer_list<Type::type> ids) {
    return stored.physical_type() == physical && Contains(ids, type->id());
  };
  const auto column = [&] { return parquet::ColumnReader::Make(&stored, pages()); };
  if (is(parquet::Type::BYTE_ARRAY, {Type::STRING, Type::BINARY})) {
    return std::make_unique<TextColumn>(column(), type, max_bytes);
  }
  if (is(parquet::Type::INT64, {Type::INT64, Type::TIMESTAMP})) {
    return std::make_unique<NumberColumn<parquet::Int64Type>>(column(), type);
  }
  if (is(parquet::Type::INT32, {Type::INT32, Type::DATE32})) {
    return std::make_unique<NumberColumn<parquet::Int32Type>>(column(), type);
  }
  if (is(parquet::Type::INT32, {Type::INT16})) {
    return std::make_unique<NumberColumn<parquet::Int32Type, int16_t>>(column(), type);
  }
  if (is(parquet::Type::INT32, {Type::INT8})) {
    return std::make_unique<NumberColumn<parquet::Int32Type, int8_t>>(column(), type);
  }
  if (is(parquet::Type::INT64, {Type::DECIMAL128})) {
    return std::make_unique<NumberColumn<parquet::Int64Type, arrow::Decimal128>>(column(), type);
  }
  if (is(parquet::Type::INT32, {Type::DECIMAL128})) {
    return std::make_unique<NumberColumn<parquet::Int32Type, arrow::Decimal128>>(column(), type);
  }
  if (is(parquet::Type::DOUBLE, {Type::DOUBLE})) {
    return std::make_unique<NumberColumn<parquet::DoubleType>>(column(), type);
  }
  if (is(parquet::Type::FLOAT, {Type::FLOAT})) {
    return std::make_unique<NumberColumn<parquet::FloatType>>(column(), type);
  }
  return nullptr;
}

}  // namespace lakefeed
