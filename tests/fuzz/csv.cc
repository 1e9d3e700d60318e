#include <arrow/io/memory.h>

#include "lakefeed/delta/log/schema.h"
#include "lakefeed/files/input.h"
#include "targets.h"

namespace lakefeed::fuzz {

// The input is the file. A JSON object on a line above it has the options.
Status Csv(std::string_view input) {
  const size_t end = input.find('\n');
  Json given = ParseJson(input.substr(0, end));
  if (given.is_object()) {
    input.remove_prefix(std::min(end, input.size() - 1) + 1);
  } else {
    given = Json::object();
  }
  Arguments in(given);
  files::InputOptions options = files::ParseInputOptions(in);
  for (const auto& [column, type] : in.Map("types")) {
    ARROW_ASSIGN_OR_RAISE(options.types[column], delta::ParseTypeName(type));
  }
  ARROW_RETURN_NOT_OK(in.Finish());
  options.bytes = std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(input));
  Context context;
  const auto opened = files::OpenInput("input", options, context);
  ARROW_RETURN_NOT_OK(opened.status());
  return ForEachBatch(**opened, [](const BatchPtr& batch) {
    Require(batch->ValidateFull());
    return Status::OK();
  });
}

}  // namespace lakefeed::fuzz
