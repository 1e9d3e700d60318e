#include "lakefeed/cli/job_metrics.h"

#include <chrono>
#include <filesystem>
#include <map>
#include <sstream>

#include "lakefeed/storage/storage.h"

namespace lakefeed::cli {
namespace {

constexpr std::string_view kPrefix = "lakefeed_sync_";

// Tables that --select left out keep their times too.
class Metrics {
 public:
  explicit Metrics(const std::string& earlier) {
    std::istringstream lines(earlier);
    for (std::string line; std::getline(lines, line);) {
      const size_t labels = line.find("last_success_timestamp_seconds{");
      const size_t value = line.rfind("} ");
      if (!line.starts_with(kPrefix) || value == std::string::npos || labels > value) continue;
      const size_t brace = line.find('{');
      samples_[line.substr(0, brace)][line.substr(brace + 1, value - brace - 1)] =
          line.substr(value + 2);
    }
  }

  template <typename Number>
  void Set(std::string_view name, const std::string& labels, Number value) {
    samples_[fmt::format("{}{}", kPrefix, name)][labels] = fmt::format("{}", value);
  }

  std::string Text() const {
    std::string text;
    for (const auto& [name, samples] : samples_) {
      text += fmt::format("# TYPE {} gauge\n", name);
      for (const auto& [labels, value] : samples)
        text += fmt::format("{}{{{}}} {}\n", name, labels, value);
    }
    return text;
  }

 private:
  std::map<std::string, StringMap> samples_;
};

std::string Label(std::string_view name, std::string_view value) {
  return fmt::format(R"({}="{}")", name,
                     ReplaceAll(ReplaceAll(Printable(value), "\\", "\\\\"), "\"", "\\\""));
}

void Record(const sync::JobResult& result, const std::string& job, int64_t now, Metrics& metrics) {
  metrics.Set("duration_seconds", job, result.seconds);
  metrics.Set("new_tables", job, result.new_tables.size());
  metrics.Set("vanished_tables", job, result.vanished_tables.size());
  std::map<std::string, int> seen;
  for (const sync::TableResult& table : result.tables) {
    std::string labels =
        Join(Names{job, Label("table", table.name), Label("destination", table.destination)}, ",");
    if (const int repeats = seen[labels]++; repeats > 0)
      labels += "," + Label("repeat", std::to_string(repeats));
    metrics.Set("table_success", labels, table.failure.ok() ? 1 : 0);
    metrics.Set("table_rows_read", labels, table.rows_read);
    metrics.Set("table_rows_written", labels, table.rows_written);
    metrics.Set("table_rows_soft_deleted", labels, table.rows_soft_deleted);
    metrics.Set("table_duration_seconds", labels, table.duration_seconds);
    if (table.failure.ok()) metrics.Set("table_last_success_timestamp_seconds", labels, now);
  }
}

}  // namespace

Status WriteMetrics(const std::string& path, const std::string& job_name,
                    const Result<sync::JobResult>& result) {
  const std::filesystem::path file = std::filesystem::absolute(path);
  ARROW_ASSIGN_OR_RAISE(const auto folder, storage::OpenStorage(file.parent_path().string()));
  Metrics metrics(folder->Read(file.filename()).ValueOr(""));
  const std::string job = Label("sync", job_name);
  const int64_t now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
  const bool ok = result.ok() && result->ok();
  metrics.Set("success", job, ok ? 1 : 0);
  metrics.Set("last_run_timestamp_seconds", job, now);
  if (ok) metrics.Set("last_success_timestamp_seconds", job, now);
  if (result.ok()) Record(*result, job, now, metrics);
  return folder->Put(file.filename(), metrics.Text(), storage::Durability::kDurable);
}

}  // namespace lakefeed::cli
