#include "lakefeed/expr/functions.h"

#include <limits>
#include <map>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/text.h"
#include "lakefeed/expr/arithmetic.h"
#include "lakefeed/expr/bits.h"
#include "lakefeed/expr/compare.h"
#include "lakefeed/expr/logic.h"
#include "lakefeed/expr/nested.h"
#include "lakefeed/expr/patterns.h"
#include "lakefeed/expr/strings.h"
#include "lakefeed/expr/times.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

constexpr size_t kAnyNumber = std::numeric_limits<size_t>::max();

struct Function {
  size_t min_args;
  size_t max_args;
  Result<NodePtr> (*build)(const Nodes&);
};

Result<NodePtr> If(const Nodes& args) { return Case(args); }

Result<NodePtr> NullIf(const Nodes& args) {
  ARROW_ASSIGN_OR_RAISE(const NodePtr equal, Compare(Comparison::kEqual, args[0], args[1]));
  return Case({equal, Null(args[0]->type), args[0]});
}

Result<NodePtr> IsNanCall(const Nodes& args) {
  ARROW_ASSIGN_OR_RAISE(const NodePtr number, AsNumber(args[0], "isnan"));
  ARROW_ASSIGN_OR_RAISE(const NodePtr nan, EqualsNan(number));
  return IsTrue(nan);
}

Result<NodePtr> IsNullCall(const Nodes& args) { return IsNull(args[0]); }

Result<NodePtr> IsNotNullCall(const Nodes& args) { return Not(IsNull(args[0])); }

// The clock is read once, so that file skipping and every row see the same time.
Result<NodePtr> Now(const Nodes& /*args*/) {
  return Constant(std::make_shared<arrow::TimestampScalar>(NowMicros(), InstantType()));
}

Result<NodePtr> Today(const Nodes& args) {
  ARROW_ASSIGN_OR_RAISE(const NodePtr now, Now(args));
  return ToDate({now});
}

template <auto Build, auto Option>
Result<NodePtr> With(const Nodes& args) {
  return Build(args, Option);
}

template <auto Build, auto Option>
Result<NodePtr> OfFirst(const Nodes& args) {
  return Build(args[0], Option);
}

template <Comparison Direction>
Result<NodePtr> Furthest(const Nodes& args) {
  return Extreme(Direction, args);
}

const std::map<std::string, Function>& Functions() {
  static const std::map<std::string, Function> kFunctions = {
      {"abs", {1, 1, Abs}},
      {"ceil", {1, 1, OfFirst<RoundToWhole, Rounding::kCeiling>}},
      {"ceiling", {1, 1, OfFirst<RoundToWhole, Rounding::kCeiling>}},
      {"char_length", {1, 1, Length}},
      {"character_length", {1, 1, Length}},
      {"coalesce", {1, kAnyNumber, Coalesce}},
      {"concat", {1, kAnyNumber, Concat}},
      {"contains", {2, 2, With<HasPart, Place::kAnywhere>}},
      {"current_date", {0, 0, Today}},
      {"current_timestamp", {0, 0, Now}},
      {"date", {1, 1, ToDate}},
      {"date_add", {2, 2, With<AddDays, true>}},
      {"date_format", {2, 2, DateFormat}},
      {"date_sub", {2, 2, With<AddDays, false>}},
      {"date_trunc", {2, 2, DateTrunc}},
      {"datediff", {2, 2, DateDiff}},
      {"day", {1, 1, OfFirst<ExtractPart, TimePart::kDay>}},
      {"dayofmonth", {1, 1, OfFirst<ExtractPart, TimePart::kDay>}},
      {"endswith", {2, 2, With<HasPart, Place::kEnd>}},
      {"floor", {1, 1, OfFirst<RoundToWhole, Rounding::kFloor>}},
      {"greatest", {2, kAnyNumber, Furthest<Comparison::kGreater>}},
      {"hour", {1, 1, OfFirst<ExtractPart, TimePart::kHour>}},
      {"if", {3, 3, If}},
      {"ifnull", {2, 2, Coalesce}},
      {"isnan", {1, 1, IsNanCall}},
      {"isnotnull", {1, 1, IsNotNullCall}},
      {"isnull", {1, 1, IsNullCall}},
      {"least", {2, kAnyNumber, Furthest<Comparison::kLess>}},
      {"length", {1, 1, Length}},
      {"lower", {1, 1, ToLower}},
      {"ltrim", {1, 2, With<Trim, Ends::kLeft>}},
      {"minute", {1, 1, OfFirst<ExtractPart, TimePart::kMinute>}},
      {"month", {1, 1, OfFirst<ExtractPart, TimePart::kMonth>}},
      {"named_struct", {2, kAnyNumber, NamedStruct}},
      {"now", {0, 0, Now}},
      {"nullif", {2, 2, NullIf}},
      {"nvl", {2, 2, Coalesce}},
      {"replace", {2, 3, Replace}},
      {"round", {1, 2, Round}},
      {"rtrim", {1, 2, With<Trim, Ends::kRight>}},
      {"second", {1, 1, OfFirst<ExtractPart, TimePart::kSecond>}},
      {"shiftleft", {2, 2, With<Bitwise, BitOperator::kLeft>}},
      {"shiftright", {2, 2, With<Bitwise, BitOperator::kRight>}},
      {"shiftrightunsigned", {2, 2, With<Bitwise, BitOperator::kRightUnsigned>}},
      {"size", {1, 1, Size}},
      {"startswith", {2, 2, With<HasPart, Place::kStart>}},
      {"substr", {2, 3, Substring}},
      {"substring", {2, 3, Substring}},
      {"to_date", {1, 1, ToDate}},
      {"trim", {1, 2, With<Trim, Ends::kBoth>}},
      {"trunc", {2, 2, Trunc}},
      {"upper", {1, 1, ToUpper}},
      {"year", {1, 1, OfFirst<ExtractPart, TimePart::kYear>}}};
  return kFunctions;
}

}  // namespace

Status CheckFunction(std::string_view name) {
  if (Functions().contains(Lower(name))) return Status::OK();
  return Fail(ErrorKind::kUsage, "the function {} is not supported", Excerpt(name));
}

Result<NodePtr> CallFunction(std::string_view name, const Nodes& args) {
  ARROW_RETURN_NOT_OK(CheckFunction(name));
  const Function& function = Functions().at(Lower(name));
  if (args.size() < function.min_args || args.size() > function.max_args) {
    return Fail(ErrorKind::kUsage, "the function {} is not supported with {}", name,
                Counted(std::ssize(args), "argument"));
  }
  return function.build(args);
}

}  // namespace lakefeed::expr
