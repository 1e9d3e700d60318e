#include "lakefeed/db/postgres/decoder.h"

#include <array>
#include <limits>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/db/postgres/wire.h"

namespace lakefeed::db::postgres {
namespace {

// Each parser stores a value and returns null, or returns what is wrong with the cell.
using Problem = const char*;

constexpr Problem kMalformed = "a value in an unexpected binary format";
constexpr Problem kOutOfRange = "a date outside the years 1 to 9999";
constexpr Problem kTooManyDigits = "a number with more digits than the type has";
constexpr int64_t kEpochGapDays = 10'957;  // PostgreSQL counts from 2000-01-01.

Status Misfit(Problem problem) {
  return problem == nullptr ? Status::OK() : MakeError(ErrorKind::kData, problem);
}

template <typename Stored, typename Sent = Stored>
struct NumberParser {
  using Value = Stored;
  Problem operator()(std::string_view cell, Value& value) const {
    if (cell.size() != sizeof(Sent)) return kMalformed;
    value = static_cast<Stored>(LoadBigEndian<Sent>(cell.begin()));
    return nullptr;
  }
};

template <typename Count, int64_t kMin, int64_t kMax, int64_t kEpochGap>
struct TimeParser {
  using Value = Count;
  Problem operator()(std::string_view cell, Value& value) const {
    if (cell.size() != sizeof(Count)) return kMalformed;
    const auto count = LoadBigEndian<Count>(cell.begin());
    if (count == std::numeric_limits<Count>::max()) return "infinity";
    if (count == std::numeric_limits<Count>::min()) return "-infinity";
    if (count < kMin - kEpochGap || count > kMax - kEpochGap) return kOutOfRange;
    value = static_cast<Count>(count + kEpochGap);
    return nullptr;
  }
};

struct BytesParser {
  using Value = std::string_view;
  Problem operator()(std::string_view cell, Value& value) const {
    value = cell;
    return nullptr;
  }
};

template <size_t kHeaderBytes>
struct TextParser {
  using Value = std::string_view;
  Problem operator()(std::string_view cell, Value& value) const {
    if (cell.size() < kHeaderBytes) return kMalformed;
    value = cell.substr(kHeaderBytes);
    return IsUtf8(value) ? nullptr : "text that is not valid UTF-8";
  }
};

struct UuidParser {
  struct Value {
    std::array<char, 36> text;
    explicit operator std::string_view() const { return {text.data(), text.size()}; }
  };
  Problem operator()(std::string_view cell, Value& value) const {
    static constexpr std::string_view kDigits = "0123456789abcdef";
    static constexpr std::array<uint8_t, 16> kPlaces = {0,  2,  4,  6,  9,  11, 14, 16,
                                                        19, 21, 24, 26, 28, 30, 32, 34};
    if (cell.size() != kPlaces.size()) return kMalformed;
    value.text.fill('-');
    for (size_t i = 0; i < kPlaces.size(); ++i) {
      const auto byte = static_cast<uint8_t>(cell[i]);
      value.text[kPlaces[i]] = kDigits[byte >> 4U];
      value.text[kPlaces[i] + 1] = kDigits[byte & 15U];
    }
    return nullptr;
  }
};

__extension__ using Int128 = __int128;

constexpr auto kPowersOfTen = [] {
  std::array<Int128, kMaxDecimalDigits + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

/// A numeric is a sign and groups of four decimal digits, the first of them times 10000^weight.
struct NumericParser {
  using Value = arrow::Decimal128;
  int precision;
  int scale;

  Problem operator()(std::string_view cell, Value& value) const {
    constexpr uint16_t kNegative = 0x4000;
    constexpr uint16_t kNaN = 0xC000;
    WireReader in(cell);
    const int groups = in.Number<uint16_t>();
    const int weight = in.Number<int16_t>();
    const auto sign = in.Number<uint16_t>();
    in.Number<uint16_t>();  // The scale to print it with.
    if (sign >= kNaN) return sign == kNaN ? "NaN" : "an infinite number";
    Int128 unscaled = 0;
    int digits_due = (4 * (weight + 1)) + scale;
    for (int i = 0; i < groups; ++i) {
      int group = in.Number<uint16_t>();
      const int kept = std::clamp(digits_due, 0, 4);
      if (kept < 4) {
        const auto dropped = static_cast<int>(kPowersOfTen[4 - kept]);
        if (group % dropped != 0) return kTooManyDigits;
        group /= dropped;
      }
      if (!ShiftLeft(unscaled, kept)) return kTooManyDigits;
      unscaled += group;
      digits_due -= 4;
    }
    if (!in.ok()) return kMalformed;
    if (!ShiftLeft(unscaled, std::max(digits_due, 0))) return kTooManyDigits;
    if (sign == kNegative) unscaled = -unscaled;
    value = {static_cast<int64_t>(unscaled >> 64), static_cast<uint64_t>(unscaled)};
    return nullptr;
  }

  bool ShiftLeft(Int128& number, int digits) const {
    if (number == 0) return true;
    if (digits > precision || number >= kPowersOfTen[precision - digits]) return false;
    number *= kPowersOfTen[digits];
    return true;
  }
};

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

  Status Check(std::string_view cell) const override {
    typename Parser::Value value{};
    return Misfit(parser_(cell, value));
  }

 private:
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
class RowVersionDecoder final : public Decoder {
 public:
  RowVersionDecoder(XidRange snapshot, arrow::ArrayBuilder& builder)
      : snapshot_(snapshot), builder_(static_cast<arrow::Int64Builder&>(builder)) {}

  Status Append(std::string_view cell) override {
    ARROW_RETURN_NOT_OK(Check(cell));
    const int64_t last = snapshot_.next - 1;
    const uint32_t age = static_cast<uint32_t>(last) - LoadBigEndian<uint32_t>(cell.begin());
    const int64_t xid = last - age;
    const bool ambiguous = std::cmp_greater(xid, UINT32_MAX) && xid >= snapshot_.oldest_running;
    return ambiguous ? builder_.AppendNull() : builder_.Append(xid);
  }

  Status Check(std::string_view cell) const override {
    return Misfit(cell.size() == sizeof(uint32_t) ? nullptr : kMalformed);
  }

 private:
  XidRange snapshot_;
  arrow::Int64Builder& builder_;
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
      return Make<arrow::Decimal128Builder>(out,
                                            NumericParser{decimal.precision(), decimal.scale()});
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
  return std::make_unique<RowVersionDecoder>(snapshot, builder);
}

}  // namespace lakefeed::db::postgres
