#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <arrow/compute/type_fwd.h>

#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

/// Runs one of Arrow's compute functions. A value that it rejects is a kData error.
Result<Datum> Compute(const std::string& name, const Datums& args,
                      const arrow::compute::FunctionOptions* options = nullptr);

Kernel ArrowKernel(std::string name,
                   std::shared_ptr<const arrow::compute::FunctionOptions> options = nullptr);

/// Repeats a scalar `rows` times, and leaves an array as it is.
Result<ArrayPtr> ToArray(const Datum& values, int64_t rows);

/// The arguments of a function in one row. None is NULL.
class Row {
 public:
  static Result<Row> Over(const Datums& args);

  int64_t rows() const { return rows_; }
  size_t size() const { return arrays_.size(); }

  /// False if an argument is NULL there.
  bool MoveTo(int64_t row);

  const arrow::DataType& type(size_t arg) const { return *arrays_[arg]->type(); }
  /// Also reads booleans, days and microseconds.
  int64_t Integer(size_t arg) const;
  double Double(size_t arg) const;
  /// The unscaled digits of a decimal or an integer.
  arrow::Decimal256 Decimal(size_t arg) const;
  std::string_view Bytes(size_t arg) const;
  /// The value for a message.
  std::string Excerpt(size_t arg) const;

 private:
  int64_t Position(size_t arg) const { return arrays_[arg]->length() == 1 ? 0 : row_; }

  arrow::ArrayVector arrays_;
  int64_t rows_ = 1;
  int64_t row_ = 0;
};

/// A result: NULL, or a value in the form that Row reads it in. Integers and decimals may be given
/// in either form.
using Cell = std::variant<std::monostate, int64_t, double, arrow::Decimal256, std::string>;
using RowFunction = std::function<Result<Cell>(const Row&)>;

inline Cell Truth(bool value) { return int64_t{value ? 1 : 0}; }

enum class OnError : uint8_t { kFail, kNull };

/// For what Arrow computes differently from Spark. NULL gives NULL, and a result outside the range
/// of `type` is an error.
Kernel RowKernel(TypePtr type, RowFunction function, OnError on_error = OnError::kFail);

NodePtr RowCall(const TypePtr& type, Nodes args, RowFunction function, Traits traits = {});

}  // namespace lakefeed::expr
