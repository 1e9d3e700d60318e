#include "lakefeed/core/uuid_column.h"

#include <arrow/extension_type.h>

#include "lakefeed/core/random.h"

namespace lakefeed {

bool IsUuid(const arrow::DataType& type) {
  return type.id() == arrow::Type::EXTENSION &&
         As<arrow::ExtensionType>(type).extension_name() == "arrow.uuid";
}

Result<ArrayPtr> UuidsAsText(const arrow::Array& uuids) {
  const auto& bytes = As<arrow::FixedSizeBinaryArray>(*As<arrow::ExtensionArray>(uuids).storage());
  arrow::StringBuilder text;
  for (int64_t row = 0; row < bytes.length(); ++row) {
    ARROW_RETURN_NOT_OK(bytes.IsNull(row) ? text.AppendNull()
                                          : text.Append(UuidText(bytes.GetView(row))));
  }
  return text.Finish();
}

}  // namespace lakefeed
