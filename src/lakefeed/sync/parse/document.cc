#include "lakefeed/sync/parse/document.h"

#include <algorithm>
#include <cstdlib>

#include "lakefeed/files/text_stream.h"
#include "lakefeed/sync/parse/syntax.h"

namespace lakefeed::sync {
namespace {

std::string VariableValue(std::string_view reference, int line) {
  const size_t fallback = reference.find(":-");
  const std::string name(reference.substr(0, fallback));
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || !std::ranges::all_of(name, is_letter))
    Abandon(line, "write a variable as ${NAME} or ${NAME:-default}, and a plain ${ as $${");
  const char* value = std::getenv(name.c_str());
  if (fallback != std::string_view::npos && (value == nullptr || *value == '\0'))
    return std::string(reference.substr(fallback + 2));
  if (value != nullptr) return value;
  Abandon(line, fmt::format("the environment variable {0} is not set; set it, or write "
                            "${{{0}:-default}}",
                            name));
}

// After parsing, so that no value of a variable is taken for YAML.
void ExpandVariables(Node& node) {
  for (Node& item : node.items) ExpandVariables(item);
  std::string& text = node.text;
  for (size_t at = text.find("${"), done = 0; at != std::string::npos; at = text.find("${", done)) {
    if (at > done && text[at - 1] == '$') {
      text.erase(at, 1);
      done = at + 1;
      continue;
    }
    const size_t end = text.find('}', at);
    const std::string value =
        VariableValue(end == std::string::npos ? "" : text.substr(at + 2, end - at - 2), node.line);
    text.replace(at, end + 1 - at, value);
    done = at + value.size();
    if (text.size() > kMaxJobBytes) Abandon(node.line, kJobTooLarge);
  }
}

Result<std::string> ReadJobText(const std::string& path, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const std::string text, files::ReadTextUpTo(path, kMaxJobBytes, context));
  if (text.size() > kMaxJobBytes) return Fail(ErrorKind::kUsage, "{}", kJobTooLarge);
  if (Contains(text, '\0'))
    return Fail(ErrorKind::kUsage, "this is not a text file; a job is YAML or JSON");
  return ReplaceAll(ReplaceAll(text, "\r\n", "\n"), "\r", "\n");
}

Result<Node> AsUsage(Result<Node> node) {
  if (node.ok() || IsKind(node.status(), ErrorKind::kCancelled)) return node;
  return MakeError(ErrorKind::kUsage, node.status().message());
}

}  // namespace

Result<Node> ReadDocument(const std::string& path, Context& context) {
  return AsUsage(CatchExceptions([&]() -> Result<Node> {
    ARROW_ASSIGN_OR_RAISE(const std::string text, ReadJobText(path, context));
    const bool is_json = Lower(path).ends_with(".json") || ParseJson(text).is_object();
    Node root = is_json ? ParseJsonText(text, /*with_lines=*/true) : ParseYaml(text);
    ExpandVariables(root);
    return root;
  }));
}

Result<Node> DocumentOf(const Json& json) {
  return AsUsage(CatchExceptions(
      [&]() -> Result<Node> { return ParseJsonText(DumpJson(json), /*with_lines=*/false); }));
}

}  // namespace lakefeed::sync
