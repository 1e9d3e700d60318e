#include "lakefeed/sync/parse/syntax.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace lakefeed::sync {
namespace {

constexpr size_t kBytesPerValue = 16;
constexpr size_t kMaxDepth = 100;

class TreeBuilder {
 public:
  void Open(Node::Kind kind, int line) {
    CheckDepth(0, line);
    open_.push_back({.node = {.kind = kind, .line = line}});
  }

  Node Close() {
    Level level = std::move(open_.back());
    open_.pop_back();
    for (Node& inherited : level.merged) {
      if (level.keys.insert(inherited.key).second) level.node.items.push_back(std::move(inherited));
    }
    return std::move(level.node);
  }

  /// In a map, keys and values take turns.
  void Add(Node node) {
    Count(node);
    if (open_.empty()) {
      if (!root_.is_null() && !node.is_null())
        Abandon(node.line, "a second document begins; keep one job in a file");
      if (root_.is_null()) root_ = std::move(node);
      return;
    }
    Level& level = open_.back();
    if (level.node.is_list()) {
      level.node.items.push_back(std::move(node));
    } else if (!level.key) {
      if (!node.is_text()) Abandon(node.line, "a key must be text; put it in quotes");
      level.key = std::move(node);
    } else {
      const Node key = std::move(*level.key);
      level.key.reset();
      node.key = key.text;
      node.line = key.line;
      Put(level, std::move(node), key.is_bare && key.text == "<<");
    }
  }

  /// Counts what a copy of `node` holds, before it is made.
  void CountInside(const Node& node, int line, size_t depth = 0) {
    CheckDepth(depth, line);
    for (const Node& item : node.items) {
      Count(item);
      CountInside(item, line, depth + 1);
    }
  }

  Node TakeRoot() { return std::move(root_); }

 private:
  struct Level {
    Node node;
    std::optional<Node> key;
    std::set<std::string> keys;
    std::vector<Node> merged;
  };

  static void Put(Level& level, Node node, bool merges) {
    if (!merges) {
      if (!level.keys.insert(node.key).second)
        Abandon(node.line, fmt::format("'{}' is given twice; remove one", Excerpt(node.key)));
      level.node.items.push_back(std::move(node));
      return;
    }
    for (const Node& map : node.is_list() ? std::span(node.items) : std::span(&node, 1)) {
      if (!map.is_map()) Abandon(node.line, "'<<' takes a mapping, or a list of them");
      level.merged.insert(level.merged.end(), map.items.begin(), map.items.end());
    }
  }

  void CheckDepth(size_t depth, int line) const {
    if (open_.size() + depth >= kMaxDepth)
      Abandon(line, fmt::format("the job is over the limit of {} levels of nesting", kMaxDepth));
  }

  void Count(const Node& node) {
    bytes_ += kBytesPerValue + node.key.size() + node.text.size();
    if (bytes_ > kMaxJobBytes) Abandon(0, kJobTooLarge);
  }

  std::vector<Level> open_;
  Node root_;
  size_t bytes_ = 0;
};

class YamlEvents : public YAML::EventHandler {
 public:
  explicit YamlEvents(TreeBuilder& tree) : tree_(tree) {}

  void OnDocumentStart(const YAML::Mark& mark) override {
    // After a stray comma, the parser would begin empty documents for ever.
    if (std::exchange(last_start_, mark.pos) == mark.pos)
      Abandon(mark.line + 1, "this is not YAML");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Add({.line = mark.line + 1}, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) Abandon(mark.line + 1, "an alias cannot be inside its anchor");
    tree_.CountInside(anchors_[anchor], mark.line + 1);
    tree_.Add(anchors_[anchor]);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (tag != "?" && tag != "!" && !tag.starts_with("tag:yaml.org,"))
      Abandon(mark.line + 1, "a value that begins with ! is a tag; put it in quotes");
    Add({.kind = Node::Kind::kText, .line = mark.line + 1, .text = value, .is_bare = tag == "?"},
        anchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(Node::Kind::kList, mark, anchor);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(Node::Kind::kMap, mark, anchor);
  }
  void OnMapEnd() override { Close(); }

 private:
  void Open(Node::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    tree_.Open(kind, mark.line + 1);
    open_anchors_.push_back(anchor);
  }

  void Close() {
    Add(tree_.Close(), open_anchors_.back());
    open_anchors_.pop_back();
  }

  void Add(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      tree_.CountInside(node, node.line);
      anchors_[anchor] = node;
      node.is_anchor = true;
    }
    tree_.Add(std::move(node));
  }

  TreeBuilder& tree_;
  std::map<YAML::anchor_t, Node> anchors_;
  std::vector<YAML::anchor_t> open_anchors_;
  int last_start_ = -1;
};

std::string_view YamlAdvice(const std::string& text, int line) {
  std::istringstream lines(text);
  std::string written;
  for (int at = 0; at < line; ++at) std::getline(lines, written);
  if (Contains(written.substr(0, written.find_first_not_of(" \t")), '\t'))
    return "indent with spaces, not tabs";
  if (text.find("\u00a0") != std::string::npos) return "replace its no-break spaces by plain ones";
  if (written.find_first_of("*{\\") != std::string::npos)
    return "put single quotes around a value that has *, ${VAR} or a backslash";
  return "check the indentation, colons and quotes here and just above";
}

}  // namespace

void Abandon(int line, std::string_view message) {
  throw std::runtime_error(line > 0 ? fmt::format("line {}: {}", line, message)
                                    : std::string(message));
}

Node ParseYaml(const std::string& text) {
  std::istringstream stream(text);
  TreeBuilder tree;
  YamlEvents events(tree);
  try {
    for (YAML::Parser parser(stream); parser.HandleNextDocument(events);) {
    }
  } catch (const YAML::Exception& error) {
    const int line = error.mark.line + 1;
    Abandon(line, fmt::format("this is not YAML ({}); {}", error.msg, YamlAdvice(text, line)));
  }
  return tree.TakeRoot();
}

// JSON is not left to the YAML parser, which refuses the escapes of characters such as emoji.
Node ParseJsonText(const std::string& text, bool with_lines) {
  using Event = Json::parse_event_t;
  std::istringstream stream(text);
  TreeBuilder tree;
  int line = with_lines ? 1 : 0;
  size_t counted = 0;
  const auto line_at = [&](size_t end) {
    for (; with_lines && counted + 1 < std::min(end, text.size()); ++counted)
      line += text[counted] == '\n' ? 1 : 0;
    return line;
  };
  const auto on_event = [&](int /*depth*/, Event event, Json& value) {
    const int here = line_at(stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    if (event == Event::object_start || event == Event::array_start) {
      tree.Open(event == Event::object_start ? Node::Kind::kMap : Node::Kind::kList, here);
    } else if (event == Event::object_end || event == Event::array_end) {
      tree.Add(tree.Close());
    } else if (value.is_null()) {
      tree.Add({.line = here});
    } else {
      tree.Add({.kind = Node::Kind::kText,
                .line = here,
                .text = value.is_string() ? value.get<std::string>() : DumpJson(value),
                .is_bare = !value.is_string()});
    }
    return true;
  };
  try {
    std::ignore = Json::parse(stream, on_event);
  } catch (const Json::parse_error& error) {
    // Its message quotes the text, which may be a password.
    Abandon(line_at(error.byte),
            "this is not JSON; check the commas and quotes here and just above");
  }
  return tree.TakeRoot();
}

}  // namespace lakefeed::sync
