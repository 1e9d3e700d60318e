#include "sql_support.h"

#include <cstdio>
#include <string>

#include <nanobind/stl/string.h>

#include "call.h"
#include "keyed_output.h"
#include "lakefeed/cli/row_output.h"
#include "lakefeed/core/arguments.h"
#include "lakefeed/core/secrets.h"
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

/// `flags` are those of cli::RowOutput.
void PrintRows(const nb::handle stream, const std::string& flags, bool json) {
  const ReaderPtr rows = ImportStream(stream);
  Call([&](Context& context) -> Status {
    cli::Invocation call{ParseJson(flags), json, context};
    ARROW_ASSIGN_OR_RAISE(const auto output, cli::RowOutput::From(call));
    const Status written = output.Write(*rows, "", std::nullopt, call);
    const bool flushed = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
    call.ShowNotices();
    ARROW_RETURN_NOT_OK(written);
    return flushed ? Status::OK() : Fail(ErrorKind::kFailed, "cannot write to standard output");
  });
}

}  // namespace

void BindSqlSupport(nb::module_& module) {
  module.def("sql_settings", [](const std::string& arguments) {
    return DumpJson(Unwrap(ParseSettings(ParseJson(arguments))));
  });
  module.def("print_rows", PrintRows);
  module.def("printable", [](const std::string& text) { return Printable(MaskSecrets(text)); });
  module.def("retryable_failures", RetryableFailures);
  BindKeyedOutput(module);
}

}  // namespace lakefeed::python
