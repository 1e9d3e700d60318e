#include <memory>
#include <utility>

#include "lakefeed/db/filter.h"
#include "lakefeed/db/whole_scan.h"
#include "lakefeed/files/text_stream.h"
#include "lakefeed/storage/options.h"
#include "lakefeed/sync/parse/parse.h"
#include "lakefeed/sync/transfer/places.h"
#include "lakefeed/sync/transfer/transfer.h"

namespace lakefeed::sync {
namespace {

constexpr size_t kMaxQueryBytes = 16 * kMiB;

// "SELECT * FROM notes.sql" is a query, though it ends like a file's name.
bool NamesFile(const std::string& query) {
  const std::string lower = Lower(Strip(query));
  return lower.ends_with(".sql") && !Contains(lower, '\n') && !lower.starts_with("select ") &&
         !lower.starts_with("with ");
}

Result<std::string> ReadQuery(const std::string& path, Context& context) {
  ARROW_ASSIGN_OR_RAISE(std::string text, files::ReadTextUpTo(path, kMaxQueryBytes, context));
  if (text.size() > kMaxQueryBytes)
    return Fail(ErrorKind::kUsage, "it has over 16 MB, which is too long for a query");
  return text;
}

Result<std::string> BoundQuery(db::Engine engine, const std::string& query, const Json& parameters,
                               Context& context) {
  const Result<std::string> text = NamesFile(query) ? ReadQuery(query, context) : query;
  ARROW_RETURN_NOT_OK(About(query, text.status()));
  return db::BindQuery(engine, *text, parameters.is_null() ? Json::array() : parameters);
}

}  // namespace

Result<int64_t> Export(const Json& arguments, Context& context) {
  Arguments in(arguments);
  const Json& given = in.Take("source");
  const Json& parameters = in.Take("params");
  const auto table = in.Text("table");
  const auto query = in.Text("query");
  const FilePlace file{in.Text("file").value_or(""), "", storage::TakeOptions(in)};
  const std::string format_name = in.Text("format").value_or(file.path);
  ARROW_ASSIGN_OR_RAISE(const Budget budget, Budget::Make(in.Size("memory"), std::nullopt));
  if (table.has_value() == query.has_value()) in.Reject("give either a table or a query");
  if (table && !parameters.empty()) in.Reject("parameters are for a query");
  ARROW_RETURN_NOT_OK(in.Finish());
  ARROW_ASSIGN_OR_RAISE(const files::Format format, files::FormatOf(format_name));
  ARROW_ASSIGN_OR_RAISE(const Endpoint endpoint, ParseEndpoint(given));
  if (!endpoint.engine) {
    return Fail(ErrorKind::kUsage,
                "the source is not a database; for a Delta table, use `lakefeed read -o FILE`");
  }
  db::Selector selector{.table = table.value_or("")};
  if (query) {
    ARROW_ASSIGN_OR_RAISE(selector.query,
                          BoundQuery(*endpoint.engine, *query, parameters, context));
  }
  ARROW_ASSIGN_OR_RAISE(const auto source,
                        db::OpenSource(endpoint.locator, selector, context.cancellation()));
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, db::ReadAll(*source, budget, context));
  context.progress().Begin("Writing", source->relation().estimated_rows);
  return SaveRows(*rows, format, file, context);
}

}  // namespace lakefeed::sync
