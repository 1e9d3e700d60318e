#include "lakefeed/cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <mutex>

#include <arrow/util/utf8.h>

namespace lakefeed::cli {
namespace {

constexpr std::chrono::milliseconds kRedrawEvery(100);
constexpr size_t kBarWidth = 20;

std::string Abbreviated(double number) {
  if (number >= 1e6) return fmt::format("{:.1f}M", number / 1e6);
  return number >= 1e3 ? fmt::format("{:.1f}k", number / 1e3) : fmt::format("{:.0f}", number);
}

void Paint(const Progress& progress, const std::stop_token& stop) {
  bool drawn = false;
  Redraw(stop, [&] {
    std::fputs(("\r" + ProgressLine(progress.sample(), TerminalWidth() - 1) + "\x1b[K").c_str(),
               stderr);
    drawn = true;
  });
  if (drawn) std::fputs("\r\x1b[K", stderr);
}

}  // namespace

bool IsTerminal(int descriptor) { return isatty(descriptor) != 0; }

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

bool CanRedraw() {
  const char* kind = std::getenv("TERM");
  return kind == nullptr || std::string_view(kind) != "dumb";
}

void Redraw(const std::stop_token& stop, const std::function<void()>& draw) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  while (!stopped.wait_for(lock, stop, kRedrawEvery, [&] { return stop.stop_requested(); })) draw();
}

std::string ForStandardOutput(std::string_view lines) {
  if (!IsTerminal(STDOUT_FILENO)) return std::string(lines);
  std::string text;
  for (size_t end = lines.find('\n'); end != std::string_view::npos; end = lines.find('\n')) {
    text += Printable(lines.substr(0, end)) + "\n";
    lines.remove_prefix(end + 1);
  }
  return text + Printable(lines);
}

size_t DisplayWidth(std::string_view text) {
  size_t width = 0;
  for (const wchar_t character : arrow::util::UTF8ToWideString(text).ValueOr(L"")) {
    width += std::abs(wcwidth(character));
  }
  return width;
}

std::string Aligned(const std::vector<Names>& rows, const std::vector<bool>& to_the_right) {
  std::vector<size_t> widths;
  for (const Names& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], DisplayWidth(Printable(row[i])));
  }
  std::string text;
  for (const Names& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = Printable(row[i]);
      const std::string padding(widths[i] - DisplayWidth(cell), ' ');
      const bool right = i < to_the_right.size() && to_the_right[i];
      line.append(right ? padding : cell).append(right ? cell : padding).append("  ");
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string FormatSeconds(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole >= 3600) return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
  if (whole >= 60) return fmt::format("{} min {} s", whole / 60, whole % 60);
  if (whole >= 10) return fmt::format("{} s", whole);
  return fmt::format("{:.{}f} s", seconds, seconds < 1 ? 2 : 1);
}

std::string ProgressLine(const Progress::Sample& sample, size_t width) {
  std::string line = sample.phase;
  if (sample.rows == 0 || sample.seconds <= 0) return (line + "...").substr(0, width);
  const auto rows = static_cast<double>(sample.rows);
  const auto expected = static_cast<double>(sample.expected_rows);
  const double rate = rows / sample.seconds;
  // The total is an estimate. Once it is passed, a bar would only mislead.
  if (rows <= expected) {
    const auto filled = static_cast<size_t>(rows / expected * kBarWidth);
    line += fmt::format(" [{}{}] {:.0f}%", std::string(filled, '#'),
                        std::string(kBarWidth - filled, '-'), std::floor(100 * rows / expected));
  }
  line += fmt::format("  {} rows  {} rows/s", Abbreviated(rows), Abbreviated(rate));
  if (rows <= expected) line += fmt::format("  {} left", FormatSeconds((expected - rows) / rate));
  return line.substr(0, width);
}

ProgressBar::ProgressBar(const Progress& progress) {
  if (!IsTerminal(STDERR_FILENO) || !CanRedraw()) return;
  painter_ = std::jthread([&progress](const std::stop_token& stop) { Paint(progress, stop); });
}

}  // namespace lakefeed::cli
