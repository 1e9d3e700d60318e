#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "lakefeed/core/context.h"

namespace lakefeed::cli {

bool IsTerminal(int descriptor);
/// Of standard error.
size_t TerminalWidth();
/// Whether the kind of terminal can move its cursor.
bool CanRedraw();

/// Calls `draw` several times a second, until `stop`.
void Redraw(const std::stop_token& stop, const std::function<void()>& draw);

/// `lines` as they are, or with control characters escaped if standard output is a terminal.
std::string ForStandardOutput(std::string_view lines);

/// The columns that `text`, which has no control characters, takes on a terminal.
size_t DisplayWidth(std::string_view text);

/// Rows of cells as aligned lines. Control characters are escaped.
std::string Aligned(const std::vector<Names>& rows, const std::vector<bool>& to_the_right = {});

/// "0.4 s", "12 s", "3 min 20 s".
std::string FormatSeconds(double seconds);

/// One line such as "Copying [####----] 50%  1,000 rows  2.0k rows/s  1 s left".
std::string ProgressLine(const Progress::Sample& sample, size_t width);

/// Draws progress on standard error for as long as it lives, if that is a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(const Progress& progress);

 private:
  std::jthread painter_;
};

}  // namespace lakefeed::cli
