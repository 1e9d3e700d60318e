#include "lakefeed/cli/row_output.h"

#include <unistd.h>

#include <arrow/io/stdio.h>

#include "lakefeed/cli/reports.h"
#include "lakefeed/files/output.h"
#include "lakefeed/sync/transfer/places.h"

namespace lakefeed::cli {
namespace {

constexpr int64_t kRowsOnTerminal = 100;

class StandardOutput : public arrow::io::StdoutStream {
 public:
  using arrow::io::OutputStream::Write;
  Status Write(const void* data, int64_t size) override {
    Print(ForStandardOutput({static_cast<const char*>(data), static_cast<size_t>(size)}));
    return Status::OK();
  }
};

std::string TakeText(Invocation& call, const char* key) {
  const Json value = call.Take(key);
  return value.is_string() ? value.get<std::string>() : "";
}

}  // namespace

Flags RowOutput::OwnFlags() {
  return {Value("-o,--output", "FILE", "Write a .csv, .jsonl, .parquet or .xlsx file"),
          Value("--format", "FORMAT",
                "table (on a terminal), csv (in a pipe), jsonl, parquet or xlsx")};
}

Result<RowOutput> RowOutput::From(Invocation& call) {
  RowOutput output;
  output.storage_options_ = StringMapOf(Member(call.arguments, "storage_options"));
  output.path_ = TakeText(call, "output");
  if (output.path_ == "-") output.path_.clear();
  std::string& name = output.format_name_ = TakeText(call, "format");
  if (name.empty()) name = output.path_;
  if (name.empty() && call.json) name = "jsonl";
  if (name.empty()) name = IsTerminal(STDOUT_FILENO) ? "table" : "csv";
  if (output.is_table()) return output;
  ARROW_ASSIGN_OR_RAISE(const files::Format format, files::FormatOf(name));
  if (format == files::Format::kParquet && !output.is_file())
    return Fail(ErrorKind::kUsage, "Parquet needs -o FILE");
  if (format == files::Format::kWorkbook && !output.is_file())
    return Fail(ErrorKind::kUsage, "xlsx needs -o FILE");
  return output;
}

bool RowOutput::is_table() const { return !is_file() && Lower(format_name_) == "table"; }

Status RowOutput::Write(arrow::RecordBatchReader& rows, const std::string& target,
                        std::optional<int64_t> limit, Invocation& call, const Json& facts) const {
  if (is_table()) {
    ARROW_ASSIGN_OR_RAISE(const std::string text,
                          RowsAsTable(rows, limit.value_or(kRowsOnTerminal)));
    Print(text);
    return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(const files::Format format, files::FormatOf(format_name_));
  if (!is_file()) {
    return files::WriteRows(rows, format, std::make_shared<StandardOutput>(), call.context)
        .status();
  }
  call.context.progress().Begin("Writing", 0);
  ARROW_ASSIGN_OR_RAISE(const int64_t count, WithProgress(call.context, [&] {
                          return sync::SaveRows(rows, format, {path_, target, storage_options_},
                                                call.context);
                        }));
  Json summary = {{"rows", count}, {"output", path_}};
  if (facts.is_object()) summary.update(facts);
  Print(call.json ? DumpJson(summary) + "\n"
                  : fmt::format("{} written to {}\n", Counted(count, "row"), Printable(path_)));
  return Status::OK();
}

}  // namespace lakefeed::cli
