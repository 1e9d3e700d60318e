#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include <arrow/datum.h>

#include "lakefeed/core/batch.h"

namespace lakefeed::expr {

constexpr int kMaxNesting = 200;

using arrow::Datum;
using arrow::Type;
using Datums = std::vector<Datum>;
using ScalarPtr = std::shared_ptr<arrow::Scalar>;

/// At least one argument is an array, and so is the result.
using Kernel = std::function<Result<Datum>(const Datums&)>;

/// The operations that file skipping or lazy evaluation must see into. All others are calls.
enum class Op : uint8_t {
  kConstant,
  kColumn,
  kAnd,
  kOr,
  kNot,
  kIsNull,
  kCompare,
  kIn,
  kCase,  ///< Pairs of a condition and a value, then the ELSE value.
  kCoalesce,
  kCall,
};

enum class Comparison : uint8_t {
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
};

enum class NanOrder : uint8_t {
  kHighest,    ///< Spark: equal to itself and above every number.
  kUnordered,  ///< Arrow: only != holds.
};

/// What may be assumed about a kernel.
struct Traits {
  bool may_fail = true;
  /// A larger argument never gives a smaller result, and only NULL gives NULL.
  bool monotone = false;
  /// A NULL argument gives NULL.
  bool strict = true;
  /// Tells -0.0 from 0.0, which bounds do not.
  bool sees_sign_of_zero = false;
};

constexpr Traits kInfallible{.may_fail = false};
constexpr Traits kMonotone{.monotone = true};
constexpr Traits kInfallibleMonotone{.may_fail = false, .monotone = true};

/// A call's results by its arguments' bytes. Many files share few partition values.
struct Memo {
  std::mutex mutex;
  std::unordered_map<std::string, ScalarPtr> results;
};

struct Node;
using NodePtr = std::shared_ptr<const Node>;
using Nodes = std::vector<NodePtr>;

/// One typed operation. Nodes may share arguments.
struct Node {
  Op op = Op::kCall;
  TypePtr type;
  Nodes args;

  ScalarPtr value;                             ///< kConstant.
  std::vector<int> path;                       ///< kColumn.
  Comparison comparison = Comparison::kEqual;  ///< kCompare.
  NanOrder nan_order = NanOrder::kHighest;     ///< kCompare.
  arrow::ScalarVector members;                 ///< kIn: ascending, without NULL or NaN.
  Kernel kernel;                               ///< kNot, kIsNull, kCompare, kIn and kCall.
  Traits traits = kInfallible;
  std::shared_ptr<Memo> memo;  ///< kCall.

  // Set by Finish(), for the whole tree below.
  std::vector<int> inputs;
  bool may_fail = false;
  int height = 0;
  int64_t weight = 1;  ///< Operations, counting shared ones each time they are used.
};

/// Fills in what follows from the arguments, and folds constants. A constant that fails is kept
/// as it is, since no row may reach it.
NodePtr Finish(Node node);

NodePtr Constant(ScalarPtr value);
NodePtr Null(const TypePtr& type);
NodePtr Boolean(bool value);
NodePtr Text(std::string value);
NodePtr Column(std::vector<int> path, TypePtr type);
NodePtr Call(TypePtr type, Nodes args, Kernel kernel, Traits traits = {});

/// A constant other than NULL.
bool IsLiteral(const Node& node);

Status TooDeep();

/// Refuses a tree that would exhaust the stack, or repeat shared arguments without end.
Status CheckSize(const Node& node);

}  // namespace lakefeed::expr
