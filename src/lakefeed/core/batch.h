#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <arrow/api.h>

#include "lakefeed/core/error.h"

namespace lakefeed {

using TypePtr = std::shared_ptr<arrow::DataType>;
using SchemaPtr = std::shared_ptr<arrow::Schema>;
using ArrayPtr = std::shared_ptr<arrow::Array>;
using BatchPtr = std::shared_ptr<arrow::RecordBatch>;
using ReaderPtr = std::shared_ptr<arrow::RecordBatchReader>;

constexpr int64_t kMaxBatchRows = 16'384;
constexpr int kMaxDecimalDigits = 38;

/// Delta's `timestamp`.
TypePtr InstantType();
/// Delta's `timestamp_ntz`.
TypePtr WallClockType();
TypePtr ListOf(const TypePtr& element);
bool IsWallClock(const arrow::DataType& type);

/// A downcast that the caller has justified by the type's id.
template <typename Derived, typename Base>
const Derived& As(const Base& base) {
  return static_cast<const Derived&>(base);
}

/// The bytes that the batch's rows take in memory, not counting what a slice leaves out.
int64_t BatchBytes(const arrow::RecordBatch& batch);

/// The rows for which `keep(row)` holds.
Result<BatchPtr> KeepRows(const BatchPtr& batch, const std::function<bool(int64_t)>& keep);

/// The rows for which `condition` is true, and not false or NULL.
Result<BatchPtr> KeepRowsWhere(const BatchPtr& batch, const arrow::Array& condition);

Result<BatchPtr> TakeRows(const BatchPtr& batch, const std::vector<int64_t>& rows);

inline bool IsTrue(const arrow::Array& condition, int64_t row) {
  return condition.IsValid(row) && As<arrow::BooleanArray>(condition).Value(row);
}

/// The same rows, with batches of more than about `max_bytes` cut up.
ReaderPtr InBatchesOf(int64_t max_bytes, ReaderPtr rows);

/// A stream that calls `next` until it gives null.
ReaderPtr MakeReader(SchemaPtr schema, std::function<Result<BatchPtr>()> next);

Status ForEachBatch(arrow::RecordBatchReader& reader,
                    const std::function<Status(const BatchPtr&)>& body);

}  // namespace lakefeed
