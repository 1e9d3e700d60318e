#include "sql_support.h"

#include <memory>
#include <string>

#include <arrow/io/stdio.h>
#include <nanobind/stl/string.h>

#include "call.h"
#include "lakefeed/core/arguments.h"
#include "lakefeed/core/secrets.h"
#include "lakefeed/files/output.h"
#include "lakefeed/storage/location.h"
#include "streams.h"

namespace lakefeed::python {
namespace {

namespace nb = nanobind;

Result<Json> ParseSettings(const Json& arguments) {
  Arguments in(arguments);
  const auto memory = in.Size("memory");
  const auto workers = in.Number<int>("workers");
  const auto interval_ms = in.DurationMs("interval");
  const Json settings = {{"memory", memory.value_or(0)},
                         {"workers", workers.value_or(0)},
                         {"interval_ms", interval_ms.value_or(-1)},
                         {"key", in.List("key").value_or(Names())},
                         {"partition_by", in.List("partition_by").value_or(Names())}};
  ARROW_RETURN_NOT_OK(in.Finish());
  ARROW_RETURN_NOT_OK(Budget::Make(memory, workers).status());
  return settings;
}

/// To standard output if `path` is empty. Gives the number of rows.
int64_t SaveRows(const nb::handle stream, const std::string& format_name, const std::string& path) {
  const ReaderPtr rows = ImportStream(stream);
  return Call([&](Context& context) -> Result<int64_t> {
    ARROW_ASSIGN_OR_RAISE(const files::Format format, files::FormatOf(format_name));
    if (path.empty()) {
      if (format == files::Format::kParquet)
        return Fail(ErrorKind::kUsage, "Parquet needs -o FILE");
      return files::WriteRows(*rows, format, std::make_shared<arrow::io::StdoutStream>(), context);
    }
    if (storage::IsRemote(path))
      return Fail(ErrorKind::kUsage, "-o takes a local file; CREATE TABLE AS writes to a store");
    ARROW_ASSIGN_OR_RAISE(const std::string local, storage::LocalPath(path));
    return files::WriteFile(*rows, format, local, context);
  });
}

}  // namespace

void BindSqlSupport(nb::module_& module) {
  module.def("sql_settings", [](const std::string& arguments) {
    return DumpJson(Unwrap(ParseSettings(ParseJson(arguments))));
  });
  module.def("save_rows", SaveRows);
  module.def("printable", [](const std::string& text) { return Printable(MaskSecrets(text)); });
}

}  // namespace lakefeed::python
