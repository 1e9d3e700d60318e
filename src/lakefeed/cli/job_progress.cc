#include "lakefeed/cli/job_progress.h"

#include <utility>

#include "lakefeed/cli/terminal.h"

namespace lakefeed::cli {
namespace {

constexpr size_t kMostLines = 12;

}  // namespace

JobProgress::JobProgress(std::string_view mode, bool is_terminal,
                         std::function<void(std::string_view)> write)
    : mode_(mode), redraws_(is_terminal && CanRedraw()), write_(std::move(write)) {
  if (mode_ == "none" || !redraws_) return;
  painter_ =
      std::jthread([this](const std::stop_token& stop) { Redraw(stop, [this] { Draw(); }); });
}

JobProgress::~JobProgress() {
  painter_ = {};
  if (lines_drawn_ > 0) write_(Erased());
}

sync::JobObserver JobProgress::observer() {
  if (mode_ == "none") return {};
  const auto planned = [this](size_t tables) {
    const std::scoped_lock lock(mutex_);
    planned_ = tables;
  };
  const auto started = [this](size_t table, const std::string& name, const Progress& progress) {
    const std::scoped_lock lock(mutex_);
    running_[table] = {Printable(name), &progress};
  };
  const auto finished = [this](size_t table, const sync::TableResult& result) {
    const std::scoped_lock lock(mutex_);
    running_.erase(table);
    ++finished_;
    if (redraws_) return;
    write_(fmt::format("[{}/{}] {}: {}, {}\n", finished_, planned_, Printable(result.name),
                       result.failure.ok() ? Counted(result.rows_written, "row") : "failed",
                       FormatSeconds(result.duration_seconds)));
  };
  return {planned, started, finished};
}

void JobProgress::Draw() {
  const std::scoped_lock lock(mutex_);
  const size_t width = TerminalWidth() - 1;
  Names lines = {fmt::format("{} of {} tables done", finished_, planned_)};
  for (const auto& [table, running] : running_) {
    if (lines.size() > (mode_ == "one_line" ? 1 : kMostLines)) break;
    lines.push_back(running.name + ": " + ProgressLine(running.progress->sample(), width));
  }
  if (mode_ == "one_line") lines = {Join(lines, "; ")};
  std::string text = Erased();
  // No character is wider than its bytes are many, so no line wraps.
  for (const std::string& line : lines) text.append(Utf8Prefix(line, width)).append("\n");
  lines_drawn_ = lines.size();
  write_(text);
}

std::string JobProgress::Erased() {
  const size_t lines = std::exchange(lines_drawn_, 0);
  return lines == 0 ? "" : fmt::format("\r\x1b[{}A\x1b[J", lines);
}

}  // namespace lakefeed::cli
