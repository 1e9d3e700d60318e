#include "lakefeed/db/postgres/decoder.h"

#include <array>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/db/postgres/parsers.h"

namespace lakefeed::db::postgres {
namespace {

Status Misfit(Problem problem) {
  return problem == nullptr ? Status::OK() : MakeError(ErrorKind::kData, problem);
}

template <typename Builder, typename Parser, typename Appended = Parser::Value>
class ScalarDecoder final : public Decoder {
 public:
  explicit ScalarDecoder(arrow::ArrayBuilder& builder, Parser parser = {})
      : builder_(static_cast<Builder&>(builder)), parser_(parser) {}

  Status Append(std::string_view cell) override {
    typename Parser::Value value{};
    if (const Problem problem = parser_(cell, value)) return Misfit(problem);
    return builder_.Append(static_cast<Appended>(value));
  }

  Status AppendAll(Cells cells, const OnMisfit& on_misfit) override {
    bool all_valid = true;
    for (size_t row = 0; row < cells.count; ++row) {
      const std::string_view cell = cells[row];
      const Problem problem = cell.data() != nullptr ? parser_(cell, values_[row]) : nullptr;
      if (problem != nullptr) [[unlikely]]
        on_misfit(row, problem);
      const bool valid = cell.data() != nullptr && problem == nullptr;
      if (!valid) values_[row] = {};
      valid_[row] = valid ? 1 : 0;
      all_valid &= valid;
    }
    return AppendParsed(static_cast<int64_t>(cells.count), all_valid ? nullptr : valid_.data());
  }

  Status Check(std::string_view cell) const override {
    typename Parser::Value value{};
    return Misfit(parser_(cell, value));
  }

 private:
  Status AppendParsed(int64_t count, const uint8_t* valid) {
    if constexpr (std::is_same_v<Builder, arrow::BinaryBuilder>) {
      int64_t bytes = 0;
      for (int64_t row = 0; row < count; ++row) bytes += std::ssize(Appended(values_[row]));
      ARROW_RETURN_NOT_OK(builder_.Reserve(count));
      ARROW_RETURN_NOT_OK(builder_.ReserveData(bytes));
      for (int64_t row = 0; row < count; ++row) {
        if (valid_[row] != 0) {
          builder_.UnsafeAppend(Appended(values_[row]));
        } else {
          builder_.UnsafeAppendNull();
        }
      }
      return Status::OK();
    } else if constexpr (std::is_same_v<Builder, arrow::BooleanBuilder> ||
                         std::is_same_v<Builder, arrow::Decimal128Builder>) {
      return builder_.AppendValues(reinterpret_cast<const uint8_t*>(values_.data()), count, valid);
    } else {
      return builder_.AppendValues(values_.data(), count, valid);
    }
  }

  std::array<typename Parser::Value, kMaxBlockRows> values_{};
  std::array<uint8_t, kMaxBlockRows> valid_{};
  Builder& builder_;
  Parser parser_;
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
    for (size_t row = 0; row < cells.count; ++row) {
      const Status status =
          cells[row].data() != nullptr ? Append(cells[row]) : builder_.AppendNull();
      if (status.ok()) continue;
      if (!IsKind(status, ErrorKind::kData)) return status;
      on_misfit(row, status.message());
      ARROW_RETURN_NOT_OK(builder_.AppendNull());
    }
    return Status::OK();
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
      return std::make_unique<ScalarDecoder<arrow::BinaryBuilder, UuidParser, std::string_view>>(
          out);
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
