#include "lakefeed/db/postgres/decoder.h"

#include <simdjson.h>

#include <array>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/short_copy.h"
#include "lakefeed/db/bytes_builder.h"
#include "lakefeed/db/postgres/parsers.h"

namespace lakefeed::db::postgres {
namespace {

Status Misfit(Problem problem) {
  return problem == nullptr ? Status::OK() : MakeError(ErrorKind::kData, problem);
}

/// Takes a block of cells one by one.
Status AppendEach(Decoder& decoder, arrow::ArrayBuilder& builder, Cells cells,
                  const OnMisfit& on_misfit) {
  for (size_t row = 0; row < cells.count; ++row) {
    const Status status =
        cells[row].data() != nullptr ? decoder.Append(cells[row]) : builder.AppendNull();
    if (status.ok()) continue;
    if (!IsKind(status, ErrorKind::kData)) return status;
    on_misfit(row, status.message());
    ARROW_RETURN_NOT_OK(builder.AppendNull());
  }
  return Status::OK();
}

template <typename Builder, typename Parser>
class ScalarDecoder final : public Decoder {
 public:
  explicit ScalarDecoder(arrow::ArrayBuilder& builder, Parser parser = {})
      : builder_(static_cast<Builder&>(builder)), parser_(parser) {}

  Status Append(std::string_view cell) override {
    Value value{};
    if (const Problem problem = parser_(cell, value)) return Misfit(problem);
    return builder_.Append(
        static_cast<std::conditional_t<kIsBytes, std::string_view, Value>>(value));
  }

  // A block with a misfit is rare, and is done again the slow way.
  Status AppendAll(Cells cells, const OnMisfit& on_misfit) override {
    bool all_valid = true;
    for (size_t row = 0; row < cells.count; ++row) {
      const bool valid = cells[row].data() != nullptr;
      valid_[row] = valid ? 1 : 0;
      all_valid &= valid;
    }
    const uint8_t* valid = all_valid ? nullptr : valid_.data();
    bool done = false;
    if constexpr (kIsBytes) {
      ARROW_ASSIGN_OR_RAISE(done, TryBytes(cells, valid));
    } else {
      ARROW_ASSIGN_OR_RAISE(done, TryNumbers(cells, valid));
    }
    return done ? Status::OK() : AppendEach(*this, builder_, cells, on_misfit);
  }

  Status Check(std::string_view cell) const override {
    Value value{};
    return Misfit(parser_(cell, value));
  }

 private:
  using Value = Parser::Value;
  static constexpr bool kIsBytes = std::is_same_v<Builder, arrow::BinaryBuilder>;

  Result<bool> TryNumbers(Cells cells, const uint8_t* valid) {
    thread_local std::array<Value, kMaxBlockRows> room;
    Value* values = room.data();
    for (size_t row = 0; row < cells.count; ++row) {
      values[row] = {};
      if (cells[row].data() != nullptr && parser_(cells[row], values[row]) != nullptr) return false;
    }
    const auto count = static_cast<int64_t>(cells.count);
    if constexpr (std::is_same_v<Value, bool> || std::is_same_v<Value, arrow::Decimal128>) {
      ARROW_RETURN_NOT_OK(builder_.AppendValues(reinterpret_cast<uint8_t*>(values), count, valid));
    } else {
      ARROW_RETURN_NOT_OK(builder_.AppendValues(values, count, valid));
    }
    return true;
  }

  Result<bool> TryBytes(Cells cells, const uint8_t* valid) {
    auto* builder = dynamic_cast<BytesBuilder*>(&builder_);
    if (builder == nullptr) return false;
    size_t bytes = kCopySlack + (cells.count * sizeof(Value));
    for (size_t row = 0; row < cells.count; ++row) bytes += cells[row].size();
    ARROW_ASSIGN_OR_RAISE(char* const begin, builder->Room(bytes));
    std::array<int32_t, kMaxBlockRows> ends{};
    char* end = begin;
    for (size_t row = 0; row < cells.count; ++row) {
      if (cells[row].data() != nullptr) end = Parser::Write(cells[row], end);
      if (end == nullptr) return false;
      ends[row] = static_cast<int32_t>(end - begin);
    }
    if (Parser::kChecksUtf8 && !simdjson::validate_utf8(begin, end - begin)) return false;
    ARROW_RETURN_NOT_OK(builder->AppendWritten({ends.data(), cells.count}, valid));
    return true;
  }

  Builder& builder_;
  Parser parser_;
  std::array<uint8_t, kMaxBlockRows> valid_{};
};

class ArrayDecoder final : public Decoder {
 public:
  ArrayDecoder(arrow::ListBuilder& builder, std::unique_ptr<Decoder> element)
      : builder_(builder), element_(std::move(element)) {}

  // Checking first keeps a misfit from leaving half a list in the builder.
  Status Append(std::string_view cell) override {
    ARROW_RETURN_NOT_OK(Check(cell));
    ARROW_RETURN_NOT_OK(builder_.Append());
    return ForEachElement(cell, [&](std::optional<std::string_view> element) {
      return element ? element_->Append(*element) : builder_.value_builder()->AppendNull();
    });
  }

  Status AppendAll(Cells cells, const OnMisfit& on_misfit) override {
    return AppendEach(*this, builder_, cells, on_misfit);
  }

  Status Check(std::string_view cell) const override {
    return ForEachElement(cell, [&](std::optional<std::string_view> element) {
      return element ? element_->Check(*element) : Status::OK();
    });
  }

 private:
  template <typename Body>
  static Status ForEachElement(std::string_view cell, const Body& body) {
    WireReader in(cell);
    const auto dimensions = in.Number<int32_t>();
    in.Number<int64_t>();  // Whether it has NULLs, and the element type.
    if (dimensions > 1) return Misfit("an array with more than one dimension");
    const int32_t length = dimensions == 1 ? in.Number<int32_t>() : 0;
    if (dimensions == 1 && in.Number<int32_t>() != 1) {
      return Misfit("an array whose first index is not 1");
    }
    for (int32_t i = 0; i < length && in.ok(); ++i) ARROW_RETURN_NOT_OK(body(in.Cell()));
    return Misfit(in.ok() ? nullptr : kMalformed);
  }

  arrow::ListBuilder& builder_;
  std::unique_ptr<Decoder> element_;
};

// A frozen row keeps its old xmin, so after a wrap an update could give it the same one again.
// The version is therefore the latest 64-bit id that ends in those 32 bits. It changes as the
// counter passes, and is unknown while the transaction that now has that id may still be running.
struct RowVersionParser {
  using Value = int64_t;
  XidRange snapshot;

  Problem operator()(std::string_view cell, Value& value) const {
    if (cell.size() != sizeof(uint32_t)) return kMalformed;
    const int64_t last = snapshot.next - 1;
    const uint32_t age = static_cast<uint32_t>(last) - LoadBigEndian<uint32_t>(cell.begin());
    value = last - age;
    if (std::cmp_greater(value, UINT32_MAX) && value >= snapshot.oldest_running) value = 0;
    return nullptr;
  }
};

template <typename Builder, typename Parser>
std::unique_ptr<Decoder> Make(arrow::ArrayBuilder& builder, Parser parser = {}) {
  return std::make_unique<ScalarDecoder<Builder, Parser>>(builder, parser);
}

std::unique_ptr<Decoder> MakeScalarDecoder(Wire wire, arrow::ArrayBuilder& out) {
  switch (wire) {
    case Wire::kBool:
      return Make<arrow::BooleanBuilder, NumberParser<bool, uint8_t>>(out);
    case Wire::kInt2:
      return Make<arrow::Int16Builder, NumberParser<int16_t>>(out);
    case Wire::kInt4:
      return Make<arrow::Int32Builder, NumberParser<int32_t>>(out);
    case Wire::kInt8:
      return Make<arrow::Int64Builder, NumberParser<int64_t>>(out);
    case Wire::kOid:
      return Make<arrow::Int64Builder, NumberParser<int64_t, uint32_t>>(out);
    case Wire::kFloat4:
      return Make<arrow::FloatBuilder, NumberParser<float>>(out);
    case Wire::kFloat8:
      return Make<arrow::DoubleBuilder, NumberParser<double>>(out);
    case Wire::kMoney:
      return Make<arrow::Decimal128Builder, NumberParser<arrow::Decimal128, int64_t>>(out);
    case Wire::kNumeric: {
      const TypePtr type = out.type();
      const auto& decimal = As<arrow::Decimal128Type>(*type);
      constexpr int kDigitsInAWord = 18;
      if (decimal.precision() > kDigitsInAWord) {
        return Make<arrow::Decimal128Builder>(
            out, NumericParser<Int128>{decimal.precision(), decimal.scale()});
      }
      return Make<arrow::Decimal128Builder>(
          out, NumericParser<int64_t>{decimal.precision(), decimal.scale()});
    }
    case Wire::kDate:
      return Make<arrow::Date32Builder, TimeParser<int32_t, kMinDays, kMaxDays, kEpochGapDays>>(
          out);
    case Wire::kTimestamp:
      return Make<arrow::TimestampBuilder,
                  TimeParser<int64_t, kMinMicros, kMaxMicros, kEpochGapDays * kMicrosPerDay>>(out);
    case Wire::kBytes:
      return Make<arrow::BinaryBuilder, BytesParser>(out);
    case Wire::kUuid:
      return Make<arrow::BinaryBuilder, UuidParser>(out);
    case Wire::kJsonb:
      return Make<arrow::BinaryBuilder, TextParser<1>>(out);
    case Wire::kText:
    case Wire::kPrinted:
      break;
  }
  return Make<arrow::BinaryBuilder, TextParser<0>>(out);
}

}  // namespace

std::unique_ptr<Decoder> MakeDecoder(const Selection& selection, arrow::ArrayBuilder& builder) {
  if (!selection.is_array) return MakeScalarDecoder(selection.wire, builder);
  auto& lists = static_cast<arrow::ListBuilder&>(builder);
  return std::make_unique<ArrayDecoder>(lists,
                                        MakeScalarDecoder(selection.wire, *lists.value_builder()));
}

std::unique_ptr<Decoder> MakeRowVersionDecoder(XidRange snapshot, arrow::ArrayBuilder& builder) {
  return Make<arrow::Int64Builder>(builder, RowVersionParser{snapshot});
}

}  // namespace lakefeed::db::postgres
