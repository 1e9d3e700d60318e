#include "lakefeed/files/input.h"

#include <array>

#include "lakefeed/files/csv_input.h"
#include "lakefeed/files/input_file.h"
#include "lakefeed/files/json_input.h"
#include "lakefeed/files/parquet_input.h"
#include "lakefeed/files/text_stream.h"
#include "lakefeed/files/time_text.h"
#include "lakefeed/files/xlsx/input.h"

namespace lakefeed::files {
namespace {

Status CheckOptions(const InputOptions& options) {
  if (options.decimal && options.decimal != "." && options.decimal != ",") {
    return Fail(ErrorKind::kUsage, "--decimal takes '.' or ',', not '{}'",
                Excerpt(*options.decimal));
  }
  if (options.skip_rows.value_or(0) < 0) {
    return Fail(ErrorKind::kUsage, "--skip-rows cannot be negative");
  }
  return options.date_format ? CheckDateFormat(*options.date_format) : Status::OK();
}

Status CheckOptionsApply(const InputOptions& options, Format format) {
  if (format == Format::kWorkbook) {
    if (!options.delimiter && !options.encoding) return Status::OK();
    return Fail(ErrorKind::kUsage, "--delimiter and --encoding do not apply to a workbook");
  }
  if (options.sheet) return Fail(ErrorKind::kUsage, "--sheet is for workbooks only");
  const bool csv_only =
      options.delimiter || options.decimal || options.skip_rows || options.header || options.null;
  if (csv_only && format != Format::kCsv) {
    return Fail(ErrorKind::kUsage,
                "--delimiter, --decimal, --skip-rows, --no-header and --null are for CSV only");
  }
  if ((options.encoding || options.date_format) && format == Format::kParquet) {
    return Fail(ErrorKind::kUsage, "--encoding and --date-format do not apply to Parquet");
  }
  return Status::OK();
}

std::optional<Format> FormatByName(const std::string& path) {
  std::string name = Lower(path);
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  const auto format = FormatOf(name);
  return format.ok() ? std::optional(*format) : std::nullopt;
}

Result<Format> FormatByContent(const TextFile& text) {
  ARROW_ASSIGN_OR_RAISE(const auto stream, TextStream::Open(text));
  ARROW_RETURN_NOT_OK(stream->Extend());
  const std::string_view start = Strip(stream->rest(), " \t\r\n[");
  return start.starts_with('{') ? Format::kJsonLines : Format::kCsv;
}

Result<ReaderPtr> OpenRows(const std::string& path, const InputOptions& options, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const InputFile file, InputFile::Open(path, context, options.bytes));
  std::optional<Format> format = options.format;
  if (!format) format = file.IsParquet() ? Format::kParquet : FormatByName(path);
  if (file.IsZip()) {
    ARROW_RETURN_NOT_OK(CheckOptionsApply(options, Format::kWorkbook));
    return xlsx::ReadWorkbook(file, options, context);
  }
  if (format == Format::kWorkbook) {
    return Fail(ErrorKind::kUsage, "it is not an .xlsx workbook; if it is text, add --format csv");
  }
  if (format == Format::kParquet) {
    ARROW_RETURN_NOT_OK(CheckOptionsApply(options, Format::kParquet));
    return ReadParquet(file, options, context);
  }
  ARROW_ASSIGN_OR_RAISE(const TextFile text, DetectEncoding(file, options.encoding, context));
  ARROW_ASSIGN_OR_RAISE(const Format chosen, format ? *format : FormatByContent(text));
  ARROW_RETURN_NOT_OK(CheckOptionsApply(options, chosen));
  return chosen == Format::kCsv ? ReadCsv(text, options, context)
                                : ReadJson(text, options, context);
}

}  // namespace

InputOptions ParseInputOptions(Arguments& in) {
  constexpr std::array<std::string_view, 7> kNames = {"csv",     "jsonl", "ndjson", "json",
                                                      "parquet", "xlsx",  "excel"};
  InputOptions options;
  if (const auto choice = in.Choice("format", kNames)) options.format = *FormatOf(kNames[*choice]);
  options.delimiter = in.Text("delimiter");
  options.encoding = in.Text("encoding");
  options.decimal = in.Text("decimal");
  options.date_format = in.Text("date_format");
  options.skip_rows = in.Number<int64_t>("skip_rows");
  options.header = in.Flag("header");
  options.null = in.Text("null");
  options.sheet = in.Text("sheet");
  return options;
}

Result<ReaderPtr> OpenInput(const std::string& path, const InputOptions& options,
                            Context& context) {
  ARROW_RETURN_NOT_OK(CheckOptions(options));
  const std::string name = path == "-" ? "standard input" : path;
  const auto opened = CatchExceptions([&] { return OpenRows(path, options, context); });
  ARROW_RETURN_NOT_OK(About(name, opened.status()));
  return MakeReader((*opened)->schema(), [rows = *opened, name, &context]() -> Result<BatchPtr> {
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    auto batch = rows->Next();
    ARROW_RETURN_NOT_OK(About(name, batch.status()));
    return batch;
  });
}

}  // namespace lakefeed::files
