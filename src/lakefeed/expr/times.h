#pragma once

#include <cstdint>

#include "lakefeed/expr/kernels.h"

namespace lakefeed::expr {

enum class TimePart : uint8_t { kYear, kMonth, kDay, kHour, kMinute, kSecond };

/// The first argument, a date or a timestamp.
Result<int64_t> MicrosOf(const Row& row);

Result<NodePtr> ExtractPart(const NodePtr& value, TimePart part);

// These take the arguments of Spark's functions, in Spark's order.
Result<NodePtr> ToDate(const Nodes& args);
Result<NodePtr> AddDays(const Nodes& args, bool forward);
Result<NodePtr> DateDiff(const Nodes& args);
Result<NodePtr> DateTrunc(const Nodes& args);
Result<NodePtr> Trunc(const Nodes& args);
Result<NodePtr> DateFormat(const Nodes& args);

}  // namespace lakefeed::expr
