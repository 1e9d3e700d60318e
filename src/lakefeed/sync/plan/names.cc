#include "lakefeed/sync/plan/names.h"

#include <filesystem>
#include <optional>

#include "lakefeed/core/text.h"

namespace lakefeed::sync {
namespace {

constexpr std::string_view kOpeners = "\"[`";
constexpr std::string_view kClosers = "\"]`";
constexpr std::string_view kWildcards = "*?";

/// Takes a quoted part off the front of `text`, if one ends at a dot or at the end.
std::optional<std::string> TakeQuoted(std::string_view& text) {
  const size_t kind = text.empty() ? std::string_view::npos : kOpeners.find(text.front());
  if (kind == std::string_view::npos) return std::nullopt;
  std::string part;
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == kClosers[kind]) {
      ++at;
      if (at == text.size() || text[at] == '.') {
        text.remove_prefix(at);
        return part;
      }
      if (text[at] != kClosers[kind]) break;
    }
    part += text[at];
  }
  return std::nullopt;
}

std::string_view WithoutFirstCharacter(std::string_view text) {
  size_t bytes = 1;
  while (bytes < text.size() && (static_cast<unsigned char>(text[bytes]) & 0xC0U) == 0x80U) ++bytes;
  return text.substr(bytes);
}

}  // namespace

WrittenName SplitName(std::string_view text) {
  WrittenName written;
  const auto take = [&](bool is_last) {
    if (auto quoted = TakeQuoted(text)) return *quoted;
    const std::string part(is_last ? text : text.substr(0, text.find('.')));
    written.is_pattern |= part.find_first_of(kWildcards) != std::string::npos;
    text.remove_prefix(part.size());
    return part;
  };
  written.table.name = take(/*is_last=*/false);
  if (text.empty()) return written;
  text.remove_prefix(1);
  written.table.schema = std::move(written.table.name);
  written.table.name = take(/*is_last=*/true);
  written.table.name += text;
  return written;
}

std::string DisplayName(const db::TableName& table) {
  const auto shown = [](const std::string& part) {
    const bool plain = part.find_first_of(".*?") == std::string::npos &&
                       !Contains(kOpeners, part.empty() ? ' ' : part.front());
    return plain ? part : Quote(part);
  };
  return (table.schema.empty() ? "" : shown(table.schema) + ".") + shown(table.name);
}

bool Matches(std::string_view pattern, std::string_view name) {
  const std::string folded_pattern = FoldCase(pattern);
  const std::string folded_name = FoldCase(name);
  pattern = folded_pattern;
  name = folded_name;
  std::optional<std::pair<std::string_view, std::string_view>> after_star;
  while (!name.empty()) {
    if (pattern.starts_with('*')) {
      pattern.remove_prefix(1);
      after_star = {pattern, name};
    } else if (pattern.starts_with('?') || pattern.starts_with(name.front())) {
      name = pattern.starts_with('?') ? WithoutFirstCharacter(name) : name.substr(1);
      pattern.remove_prefix(1);
    } else if (after_star) {
      after_star->second = WithoutFirstCharacter(after_star->second);
      std::tie(pattern, name) = *after_star;
    } else {
      return false;
    }
  }
  return Strip(pattern, "*").empty();
}

bool IsReservedFolder(std::string_view folder) {
  return folder.starts_with('.') || Lower(folder) == "_delta_log" ||
         folder.starts_with("_lakefeed");
}

std::string FolderFor(std::string_view name) {
  constexpr std::string_view kSpecial = "/\\%~?#*:\"<>|[]{}\x7f";
  const bool is_utf8 = IsUtf8(name);
  std::string folder;
  for (size_t at = 0; at < name.size(); ++at) {
    const auto byte = static_cast<unsigned char>(name[at]);
    // Azure drops a last dot.
    const bool at_edge = (at == 0 && (IsReservedFolder(name) || byte == ' ')) ||
                         (at + 1 == name.size() && (byte == '.' || byte == ' '));
    if (at_edge || byte < ' ' || Contains(kSpecial, name[at]) || (byte >= 0x80 && !is_utf8)) {
      folder += fmt::format("~{:02X}", byte);
    } else {
      folder += name[at];
    }
  }
  return folder;
}

std::string NameOfFolder(std::string_view folder) {
  const std::string name = PercentDecode(ReplaceAll(folder, "~", "%")).value_or("");
  return FolderFor(name) == folder ? name : std::string(folder);
}

std::string LocationOf(const std::string& root, const db::TableName& table) {
  std::string location = root.ends_with('/') ? root : root + "/";
  if (!table.schema.empty()) location += FolderFor(table.schema) + "/";
  return location + FolderFor(table.name);
}

std::string NormalLocation(const std::string& location) {
  std::error_code ignored;
  return std::filesystem::absolute(location + "/", ignored).lexically_normal();
}

std::string RunsOf(const std::string& root) { return LocationOf(root, {}) + "_lakefeed_runs"; }

}  // namespace lakefeed::sync
