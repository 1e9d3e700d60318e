#include "lakefeed/files/json_input.h"

#include <utility>

#include "lakefeed/files/column_guess.h"
#include "lakefeed/files/time_text.h"

namespace lakefeed::files {
namespace {

using Kind = JsonValue::Kind;

constexpr size_t kMaxKeys = 10'000;

/// The length of the object at the start of `text`, or nothing if it goes on. A line break inside
/// a string ends it early, for the parser to refuse.
std::optional<size_t> ObjectBytes(std::string_view text) {
  int64_t depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') quoted = !quoted;
    if (quoted && c == '\n') return at;
    if (quoted && c == '\\') ++at;
    if (!quoted && c == '{') ++depth;
    if (!quoted && c == '}' && --depth == 0) return at + 1;
  }
  return std::nullopt;
}

/// Objects that follow each other, or that are the elements of one array.
class JsonRows {
 public:
  explicit JsonRows(std::unique_ptr<TextStream> text) : text_(std::move(text)) {}

  int64_t line() const { return line_; }
  int64_t bytes() const { return bytes_; }

  Result<bool> Next(JsonValue& row) {
    ARROW_ASSIGN_OR_RAISE(const bool found, SeekObject());
    if (!found) return false;
    std::optional<size_t> size;
    while (!(size = ObjectBytes(text_->rest())) && !text_->ended()) {
      ARROW_RETURN_NOT_OK(text_->Extend());
    }
    const std::string_view object = text_->rest().substr(0, size.value_or(std::string_view::npos));
    line_ = text_->line();
    bytes_ = std::ssize(object);
    const Status parsed = ParseJsonValue(object, row);
    if (!parsed.ok()) return About(LineName(line_), parsed);
    text_->Consume(object.size());
    return true;
  }

 private:
  Result<bool> SeekObject() {
    while (true) {
      const size_t at = text_->rest().find_first_not_of(in_array_ ? " \t\r\n," : " \t\r\n");
      if (at == std::string_view::npos) {
        if (text_->ended()) break;
        ARROW_RETURN_NOT_OK(text_->Extend());
        continue;
      }
      text_->Consume(at);
      const std::string_view rest = text_->rest();
      if (rest[0] == '{') return true;
      if (in_array_ ? rest[0] != ']' : rest[0] != '[' || line_ > 0) {
        return Fail(ErrorKind::kData, "line {}: each row must be a JSON object, not {}",
                    text_->line(), Excerpt(rest.substr(0, rest.find_first_of("\r\n"))));
      }
      in_array_ = !in_array_;
      text_->Consume(1);
    }
    if (!in_array_) return false;
    return Fail(ErrorKind::kData, "line {}: the file ends inside the array", text_->line());
  }

  std::unique_ptr<TextStream> text_;
  bool in_array_ = false;
  int64_t line_ = 0;
  int64_t bytes_ = 0;
};

/// What has been seen at one place in the rows.
struct Shape {
  std::string key;
  TypePtr declared;
  Kind kind = Kind::kNull;
  int64_t mixed_line = 0;
  int64_t last_parent = 0;  ///< To notice a key that comes twice in one object.
  int64_t count = 0;
  NumberRange numbers;
  TimeRange times;
  bool all_times = true;
  std::vector<Shape> children;
  std::map<std::string, size_t> positions;
};

class Survey {
 public:
  explicit Survey(const InputOptions& options) : options_(options) {}

  const Shape& root() const { return root_; }
  Status Add(const JsonValue& row, int64_t line) { return Add(root_, row, line); }

 private:
  Status Add(Shape& shape, const JsonValue& value, int64_t line) {
    if (value.kind == Kind::kNull || shape.declared || shape.mixed_line > 0) return Status::OK();
    if (shape.kind != Kind::kNull && shape.kind != value.kind) shape.mixed_line = line;
    shape.kind = value.kind;
    if (value.kind == Kind::kObject) return AddMembers(shape, value, line);
    if (value.kind == Kind::kNumber) {
      if (const auto number = ReadNumber(value.text, '.')) shape.numbers.Add(*number);
    } else if (value.kind == Kind::kString && shape.all_times) {
      const auto& pattern = options_.date_format;
      const auto time =
          pattern ? ReadFormattedTime(value.text, *pattern) : ParseIsoTime(value.text);
      shape.all_times = time.has_value();
      if (time) shape.times.Add(*time);
    } else if (value.kind == Kind::kArray) {
      shape.children.resize(1);
      for (const JsonValue& element : value.children) {
        ARROW_RETURN_NOT_OK(Add(shape.children[0], element, line));
      }
    }
    return Status::OK();
  }

  Status AddMembers(Shape& shape, const JsonValue& object, int64_t line) {
    ++shape.count;
    for (const JsonValue& member : object.children) {
      const auto [place, added] = shape.positions.try_emplace(member.key, shape.children.size());
      if (added) {
        if (++keys_ > kMaxKeys) {
          return Fail(ErrorKind::kData,
                      "there are over {} different keys; keep the column that "
                      "holds them as JSON text with --type COLUMN=string",
                      kMaxKeys);
        }
        shape.children.push_back(
            {.key = member.key,
             .declared = &shape == &root_ ? DeclaredType(options_, member.key) : nullptr});
      }
      Shape& child = shape.children[place->second];
      if (std::exchange(child.last_parent, shape.count) == shape.count) {
        return Fail(ErrorKind::kData, "the key '{}' comes twice in one object",
                    Excerpt(member.key));
      }
      ARROW_RETURN_NOT_OK(Add(child, member, line));
    }
    return Status::OK();
  }

  const InputOptions& options_;
  Shape root_;
  size_t keys_ = 0;
};

Result<TypePtr> TypeOf(const Shape& shape, const std::string& path, Context& context) {
  if (shape.declared) return shape.declared;
  if (shape.mixed_line > 0) {
    context.Notice(
        fmt::format("column '{}' is text because line {} has another kind of value in it", path,
                    shape.mixed_line));
    return arrow::utf8();
  }
  if (shape.kind == Kind::kBool) return arrow::boolean();
  if (shape.kind == Kind::kArray) {
    return TypeOf(shape.children[0], path + "[]", context).Map(ListOf);
  }
  if (shape.kind == Kind::kObject && !shape.children.empty()) {
    arrow::FieldVector fields;
    for (const Shape& child : shape.children) {
      ARROW_ASSIGN_OR_RAISE(TypePtr type, TypeOf(child, path + "." + child.key, context));
      fields.push_back(arrow::field(child.key, std::move(type)));
    }
    ARROW_RETURN_NOT_OK(About(path, CheckColumnNames(arrow::Schema(fields).field_names(), {})));
    return arrow::struct_(fields);
  }
  TypePtr type = shape.all_times ? shape.times.type() : nullptr;
  if (shape.kind == Kind::kNumber) {
    type = shape.numbers.type();
    if (!type) context.Notice(fmt::format("column '{}' is text: no type keeps its numbers", path));
  }
  return type ? type : arrow::utf8();
}

struct JsonTable {
  JsonRows rows;
  std::map<std::string, size_t> positions;
  JsonValue row;

  Result<std::optional<int64_t>> AppendNextRow(std::span<ValueAppender> columns) {
    ARROW_ASSIGN_OR_RAISE(const bool more, rows.Next(row));
    if (!more) return std::nullopt;
    const Status status = AppendMembers(columns);
    if (!status.ok()) return About(LineName(rows.line()), status);
    return rows.bytes();
  }

  Status AppendMembers(std::span<ValueAppender> columns) const {
    std::vector<const JsonValue*> values(columns.size());
    for (const JsonValue& member : row.children) {
      const auto place = positions.find(member.key);
      if (place == positions.end()) return Fail(ErrorKind::kData, "the file changed meanwhile");
      values[place->second] = &member;
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      ARROW_RETURN_NOT_OK(values[i] == nullptr ? columns[i].AppendNull()
                                               : columns[i].Append(*values[i]));
    }
    return Status::OK();
  }
};

}  // namespace

Result<ReaderPtr> ReadJson(const TextFile& text, const InputOptions& options, Context& context) {
  ARROW_ASSIGN_OR_RAISE(auto stream, TextStream::Open(text));
  JsonRows rows(std::move(stream));
  Survey survey(options);
  for (JsonValue row;;) {
    ARROW_ASSIGN_OR_RAISE(const bool more, rows.Next(row));
    if (!more) break;
    const Status status = survey.Add(row, rows.line());
    if (!status.ok()) return About(LineName(rows.line()), status);
  }
  if (survey.root().children.empty()) return Fail(ErrorKind::kData, "it has no columns");
  std::vector<ValueAppender> columns;
  for (const Shape& shape : survey.root().children) {
    Column column{.name = shape.key, .date_format = options.date_format};
    ARROW_ASSIGN_OR_RAISE(column.type, TypeOf(shape, shape.key, context));
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), ValueAppender::Make(std::move(column), context));
  }
  ARROW_ASSIGN_OR_RAISE(stream, TextStream::Open(text));
  const auto table =
      std::make_shared<JsonTable>(JsonTable{JsonRows(std::move(stream)), survey.root().positions});
  return ReadRows(std::move(columns), options,
                  [table](auto values) { return table->AppendNextRow(values); });
}

}  // namespace lakefeed::files
