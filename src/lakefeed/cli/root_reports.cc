#include "lakefeed/cli/root_reports.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lakefeed/cli/terminal.h"

namespace lakefeed::cli {
namespace {

std::string Text(const Json& object, const char* name) {
  return StringMember(object, name).value_or("");
}

std::string ChoreLine(const Json& table, bool dry_run) {
  if (table["skipped"].is_string()) return "skipped: " + Text(table, "skipped");
  if (table["error"].is_string()) return "failed: " + Text(table, "error");
  Names parts = StringsOf(table["changes"]);
  const auto add = [&](const char* member, const char* noun, const char* verb) {
    const int64_t count = IntMember(table, member).value_or(0);
    if (count > 0) parts.push_back(fmt::format("{} {}", Counted(count, noun), verb));
  };
  add("keys", "key", "erased");
  add("rows_removed", "row", "removed");
  add("files_rewritten", "file", "rewritten");
  add("files_deleted", "earlier file", "deleted");
  if (parts.empty()) parts.emplace_back("no row changed");
  return fmt::format("{} ({})", Join(parts),
                     dry_run ? "dry run" : "version " + DumpJson(table["version"]));
}

// On a scale of square roots, so that one full load does not flatten all other runs.
std::string Sparkline(const Json& counts) {
  constexpr std::array<std::string_view, 8> kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  double most = 1;
  for (const Json& count : counts) most = std::max(most, count.get<double>());
  std::string line;
  for (const Json& count : counts) {
    const double height = std::sqrt(std::max(0.0, count.get<double>()) / most);
    line += kBars[static_cast<size_t>(std::ceil(height * (kBars.size() - 1)))];
  }
  return line;
}

std::string Ago(double seconds) {
  constexpr double kMinute = 60;
  constexpr double kHour = 60 * kMinute;
  constexpr double kDay = 24 * kHour;
  if (seconds < 2 * kMinute) return fmt::format("{:.0f} s ago", std::max(0.0, seconds));
  if (seconds < 2 * kHour) return fmt::format("{:.0f} min ago", seconds / kMinute);
  if (seconds < 2 * kDay) return fmt::format("{:.0f} h ago", seconds / kHour);
  return fmt::format("{:.0f} days ago", seconds / kDay);
}

std::string StateOf(const Json& table) {
  Names words;
  for (const char* flag : {"failed", "stale"}) {
    if (table[flag] == true) words.emplace_back(flag);
  }
  return words.empty() ? "ok" : Join(words);
}

}  // namespace

std::string ChoreSummary(const Json& result) {
  std::string text;
  for (const Json& table : result["tables"]) {
    text +=
        Printable(Text(table, "table") + ": " + ChoreLine(table, result["dry_run"] == true)) + "\n";
  }
  return text;
}

std::string EraseWarning(const Json& plan) {
  return ChoreSummary(plan) +
         "Erasing cannot be undone. It ends time travel to all earlier versions of these tables,\n"
         "skipped ones aside, and their changes up to now can no longer be read.\n";
}

std::string StatusTable(const Json& result) {
  std::vector<Names> lines = {{"table", "state", "last success", "rows", "time", "recent changes"}};
  std::string remarks;
  for (const Json& table : result["tables"]) {
    const Json& age = table["age_seconds"];
    const Json& duration = table["duration_seconds"];
    const auto rows = IntMember(table, "rows");
    lines.push_back({Text(table, "table"), StateOf(table),
                     age.is_number() ? Ago(age.get<double>()) : "never",
                     rows ? WithCommas(*rows) : "",
                     duration.is_number() ? FormatSeconds(duration.get<double>()) : "",
                     Sparkline(table["recent_changes"])});
    Names errors = StringsOf(table["upkeep_errors"]);
    if (table["error"].is_string()) errors.insert(errors.begin(), Text(table, "error"));
    for (const std::string& error : errors)
      remarks += Printable(fmt::format("{}: {}", Text(table, "table"), error)) + "\n";
  }
  return Aligned(lines, {false, false, true, true, true}) + remarks;
}

}  // namespace lakefeed::cli
