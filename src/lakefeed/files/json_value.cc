#include "lakefeed/files/json_value.h"

#include "lakefeed/core/json.h"

namespace lakefeed::files {
namespace {

using Kind = JsonValue::Kind;

constexpr size_t kMaxDepth = 64;

/// Takes the parser's events, which unlike its own tree carry the digits of long numbers.
class TreeBuilder final : public nlohmann::json_sax<Json> {
 public:
  explicit TreeBuilder(JsonValue& root) : root_(root) {}

  bool too_deep() const { return open_.size() > kMaxDepth; }

  bool null() override { return Scalar(Kind::kNull, "null"); }
  bool boolean(bool value) override { return Scalar(Kind::kBool, value ? "true" : "false"); }
  bool number_integer(int64_t value) override {
    return Scalar(Kind::kNumber, std::to_string(value));
  }
  bool number_unsigned(uint64_t value) override {
    return Scalar(Kind::kNumber, std::to_string(value));
  }
  // The parser puts the locale's decimal mark into the text.
  bool number_float(double /*value*/, const std::string& text) override {
    return Scalar(Kind::kNumber, ReplaceAll(text, ",", "."));
  }
  bool string(std::string& text) override { return Scalar(Kind::kString, text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(size_t /*size*/) override { return Open(Kind::kObject); }
  bool start_array(size_t /*size*/) override { return Open(Kind::kArray); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }
  bool key(std::string& text) override {
    key_ = text;
    return true;
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  JsonValue& Add(Kind kind) {
    JsonValue& value = open_.empty() ? root_ : open_.back()->children.emplace_back();
    value.kind = kind;
    value.key = key_;
    value.children.clear();
    return value;
  }

  bool Scalar(Kind kind, std::string_view text) {
    Add(kind).text = text;
    return true;
  }

  bool Open(Kind kind) {
    open_.push_back(&Add(kind));
    return !too_deep();
  }

  bool Close() {
    open_.pop_back();
    return true;
  }

  JsonValue& root_;
  std::vector<JsonValue*> open_;
  std::string key_;
};

}  // namespace

std::string JsonValue::Dump() const {
  if (kind == Kind::kString) return DumpJson(text);
  if (kind != Kind::kArray && kind != Kind::kObject) return text;
  Names parts;
  for (const JsonValue& child : children) {
    parts.push_back(kind == Kind::kObject ? DumpJson(child.key) + ":" + child.Dump()
                                          : child.Dump());
  }
  return kind == Kind::kObject ? "{" + Join(parts, ",") + "}" : "[" + Join(parts, ",") + "]";
}

Status ParseJsonValue(std::string_view text, JsonValue& value) {
  TreeBuilder builder(value);
  if (Json::sax_parse(text, &builder)) return Status::OK();
  if (builder.too_deep()) {
    return Fail(ErrorKind::kData, "the JSON nests more than {} levels deep", kMaxDepth);
  }
  return Fail(ErrorKind::kData, "this is not valid JSON: {}", Excerpt(text));
}

}  // namespace lakefeed::files
