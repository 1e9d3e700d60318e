#include "lakefeed/expr/kernels.h"

#include <utility>

#include <arrow/compute/exec.h>
#include <arrow/compute/initialize.h>
#include <arrow/compute/registry.h>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/text.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

// In a Python process, pyarrow has usually registered the kernels already.
Status RegisterKernels() {
  if (arrow::compute::GetFunctionRegistry()->GetFunction("and_kleene").ok()) return Status::OK();
  return arrow::compute::Initialize();
}

Status Overflow(const arrow::DataType& type) {
  return Fail(ErrorKind::kData, "overflow: a value is out of range for {}", SqlName(type));
}

template <typename Builder, typename Value>
Status Put(arrow::ArrayBuilder& out, const Value& value) {
  return static_cast<Builder&>(out).Append(value);
}

template <typename Builder>
Status PutInteger(arrow::ArrayBuilder& out, int64_t value) {
  using Narrow = Builder::value_type;
  if (!std::in_range<Narrow>(value)) return Overflow(*out.type());
  return Put<Builder>(out, static_cast<Narrow>(value));
}

Status Append(arrow::ArrayBuilder& out, const arrow::DataType& type, int64_t value) {
  switch (type.id()) {
    case Type::BOOL:
      return Put<arrow::BooleanBuilder>(out, value != 0);
    case Type::INT8:
      return PutInteger<arrow::Int8Builder>(out, value);
    case Type::INT16:
      return PutInteger<arrow::Int16Builder>(out, value);
    case Type::INT32:
      return PutInteger<arrow::Int32Builder>(out, value);
    case Type::DATE32:
      if (value < kMinDays || value > kMaxDays) return Overflow(type);
      return PutInteger<arrow::Date32Builder>(out, value);
    case Type::TIMESTAMP:
      if (value < kMinMicros || value > kMaxMicros) return Overflow(type);
      return Put<arrow::TimestampBuilder>(out, value);
    case Type::INTERVAL_MONTHS:
      return PutInteger<arrow::MonthIntervalBuilder>(out, value);
    case Type::DURATION:
      return Put<arrow::DurationBuilder>(out, value);
    case Type::DECIMAL128:
      if (!arrow::Decimal128(value).FitsInPrecision(DigitsOf(type).precision)) {
        return Overflow(type);
      }
      return Put<arrow::Decimal128Builder>(out, arrow::Decimal128(value));
    default:
      return Put<arrow::Int64Builder>(out, value);
  }
}

Status Append(arrow::ArrayBuilder& out, const arrow::DataType& type,
              const arrow::Decimal256& value) {
  const auto words = value.little_endian_array();
  if (type.id() != Type::DECIMAL128) {
    const auto low = static_cast<int64_t>(words[0]);
    return arrow::Decimal256(low) == value ? Append(out, type, low) : Overflow(type);
  }
  if (!value.FitsInPrecision(DigitsOf(type).precision)) return Overflow(type);
  return Put<arrow::Decimal128Builder>(out,
                                       arrow::Decimal128(static_cast<int64_t>(words[1]), words[0]));
}

Status Append(arrow::ArrayBuilder& out, const arrow::DataType& type, double value) {
  if (type.id() == Type::DOUBLE) return Put<arrow::DoubleBuilder>(out, value);
  return Put<arrow::FloatBuilder>(out, static_cast<float>(value));
}

Status Append(arrow::ArrayBuilder& out, const arrow::DataType& /*type*/, const std::string& value) {
  return Put<arrow::BinaryBuilder>(out, std::string_view(value));
}

Status Append(arrow::ArrayBuilder& out, const arrow::DataType& /*type*/, std::monostate /*null*/) {
  return out.AppendNull();
}

Status AppendResult(arrow::ArrayBuilder& out, const arrow::DataType& type,
                    const Result<Cell>& cell) {
  ARROW_RETURN_NOT_OK(cell.status());
  return std::visit([&](const auto& value) { return Append(out, type, value); }, *cell);
}

}  // namespace

Result<Datum> Compute(const std::string& name, const Datums& args,
                      const arrow::compute::FunctionOptions* options) {
  static const Status kRegistered = RegisterKernels();
  ARROW_RETURN_NOT_OK(kRegistered);
  auto result = arrow::compute::CallFunction(name, args, options);
  if (!result.status().IsInvalid()) return result;
  return Fail(ErrorKind::kData, "{} in {}",
              ReplaceAll(result.status().message(), "divide by", "division by"),
              ReplaceAll(name, "_checked", ""));
}

Kernel ArrowKernel(std::string name,
                   std::shared_ptr<const arrow::compute::FunctionOptions> options) {
  return [name = std::move(name), options = std::move(options)](const Datums& args) {
    return Compute(name, args, options.get());
  };
}

Result<ArrayPtr> ToArray(const Datum& values, int64_t rows) {
  if (values.is_array()) return values.make_array();
  return arrow::MakeArrayFromScalar(*values.scalar(), rows);
}

Result<Row> Row::Over(const Datums& args) {
  Row row;
  for (const Datum& arg : args) {
    if (arg.is_array()) row.rows_ = arg.length();
    ARROW_ASSIGN_OR_RAISE(row.arrays_.emplace_back(), ToArray(arg, 1));
  }
  return row;
}

bool Row::MoveTo(int64_t row) {
  row_ = row;
  for (size_t arg = 0; arg < size(); ++arg) {
    if (arrays_[arg]->IsNull(Position(arg))) return false;
  }
  return true;
}

int64_t Row::Integer(size_t arg) const {
  const arrow::ArrayData& data = *arrays_[arg]->data();
  const int64_t at = Position(arg);
  switch (data.type->id()) {
    case Type::BOOL:
      return As<arrow::BooleanArray>(*arrays_[arg]).Value(at) ? 1 : 0;
    case Type::INT8:
      return data.GetValues<int8_t>(1)[at];
    case Type::INT16:
      return data.GetValues<int16_t>(1)[at];
    case Type::INT32:
    case Type::DATE32:
    case Type::INTERVAL_MONTHS:
      return data.GetValues<int32_t>(1)[at];
    default:
      return data.GetValues<int64_t>(1)[at];
  }
}

double Row::Double(size_t arg) const {
  const arrow::ArrayData& data = *arrays_[arg]->data();
  if (data.type->id() == Type::FLOAT) return data.GetValues<float>(1)[Position(arg)];
  return data.GetValues<double>(1)[Position(arg)];
}

arrow::Decimal256 Row::Decimal(size_t arg) const {
  if (type(arg).id() != Type::DECIMAL128) return {Integer(arg)};
  const arrow::Decimal128 narrow(As<arrow::Decimal128Array>(*arrays_[arg]).GetValue(Position(arg)));
  return arrow::BasicDecimal256(narrow);
}

std::string_view Row::Bytes(size_t arg) const {
  return As<arrow::BinaryArray>(*arrays_[arg]).GetView(Position(arg));
}

std::string Row::Excerpt(size_t arg) const { return ValueExcerpt(*arrays_[arg], Position(arg)); }

Kernel RowKernel(TypePtr type, RowFunction function, OnError on_error) {
  return [type = std::move(type), function = std::move(function),
          on_error](const Datums& args) -> Result<Datum> {
    ARROW_ASSIGN_OR_RAISE(Row row, Row::Over(args));
    ARROW_ASSIGN_OR_RAISE(const auto out, arrow::MakeBuilder(type));
    ARROW_RETURN_NOT_OK(out->Reserve(row.rows()));
    for (int64_t at = 0; at < row.rows(); ++at) {
      if (row.MoveTo(at)) {
        const Status status = AppendResult(*out, *type, function(row));
        if (status.ok()) continue;
        if (on_error == OnError::kFail || !IsKind(status, ErrorKind::kData)) return status;
      }
      ARROW_RETURN_NOT_OK(out->AppendNull());
    }
    return out->Finish();
  };
}

NodePtr RowCall(const TypePtr& type, Nodes args, RowFunction function, Traits traits) {
  return Call(type, std::move(args), RowKernel(type, std::move(function)), traits);
}

}  // namespace lakefeed::expr
