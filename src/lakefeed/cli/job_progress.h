#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "lakefeed/sync/run.h"

namespace lakefeed::cli {

/// Shows how far each table is, for as long as it lives. On a terminal the running tables are
/// redrawn in place; elsewhere each table gets one line when it ends.
class JobProgress {
 public:
  /// `write` is called on any thread, one call at a time. `mode` is as in sync::ParsedJob.
  JobProgress(std::string_view mode, bool is_terminal, std::function<void(std::string_view)> write);
  ~JobProgress();

  sync::JobObserver observer();

 private:
  struct Running {
    std::string name;
    const Progress* progress;
  };

  void Draw();
  std::string Erased();

  const std::string mode_;
  const bool redraws_;
  const std::function<void(std::string_view)> write_;
  std::mutex mutex_;
  std::map<size_t, Running> running_;
  size_t planned_ = 0;
  size_t finished_ = 0;
  size_t lines_drawn_ = 0;
  std::jthread painter_;
};

}  // namespace lakefeed::cli
