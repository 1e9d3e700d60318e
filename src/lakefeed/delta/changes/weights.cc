#include "lakefeed/delta/changes/weights.h"

#include "lakefeed/core/value_text.h"
#include "lakefeed/delta/scan/conform.h"
#include "lakefeed/delta/write/input.h"

namespace lakefeed::delta {

Result<std::vector<int64_t>> WeightsOf(const ArrayPtr& marks, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const TypePtr given, DeltaTypeFor(marks->type()));
  const bool text = given->id() == arrow::Type::STRING;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr values,
                        ConformColumn(marks, {name, text ? given : arrow::int64()}));
  if (values->null_count() > 0)
    return Fail(ErrorKind::kData, "column '{}' has a NULL; each row must say how it changed", name);
  if (!text) {
    const int64_t* weights = As<arrow::Int64Array>(*values).raw_values();
    return std::vector(weights, weights + values->length());
  }
  std::vector<int64_t> weights(values->length());
  for (int64_t row = 0; row < values->length(); ++row) {
    // Some writers leave "image" off.
    const std::string_view type = As<arrow::StringArray>(*values).GetView(row);
    if (type == "insert" || type == "update_postimage" || type == "update_post") {
      weights[row] = 1;
    } else if (type == "delete" || type == "update_preimage" || type == "update_pre") {
      weights[row] = -1;
    } else {
      return Fail(ErrorKind::kData,
                  "column '{}' has {}, not insert, delete, update_preimage or update_postimage",
                  name, ValueExcerpt(*values, row));
    }
  }
  return weights;
}

}  // namespace lakefeed::delta
