#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lakefeed/db/slices.h"
#include "lakefeed/delta/spread/job.h"
#include "lakefeed/history/index/manifest.h"
#include "lakefeed/history/load/session.h"

namespace lakefeed::history {

constexpr int kMaxSlices = 4096;

/// How a load is divided.
struct Division {
  int cores = 1;              ///< How many tasks the cluster runs at once.
  std::optional<int> slices;  ///< By default, as many as suit the table.
  std::string partition_column;

  /// For that many rows, if each task leaves files of its own.
  int WritersFor(int64_t rows) const;
  int TasksFor(int64_t rows) const { return slices.value_or(WritersFor(rows)); }
};

/// `known_rows` is how many the last load found.
Result<db::Slicing> SliceSource(const Session& session, const Division& division,
                                int64_t known_rows, bool source_outlives);

using Answers = std::vector<Json>;

/// Runs the steps of one attempt at a load, each as a number of tasks.
class Stages {
 public:
  Stages(const Session& session, Division division, delta::Cluster cluster, const std::string& id);

  const Division& division() const { return division_; }
  delta::Job& job() { return job_; }

  /// Does nothing without tasks. `plan` stands in for the session's.
  Result<Answers> Run(const char* step, const std::string& title, const Json& common,
                      const std::vector<Json>& tasks, const Plan* plan = nullptr);

  std::vector<Json> FileTasks(std::span<const delta::DataFile> files) const;

 private:
  const Session& session_;
  Division division_;
  delta::Job job_;
};

/// Tasks that divide all keys among them.
std::vector<Json> ShareTasks(int count);

int64_t Total(const Answers& answers, const char* name);
/// The sets that the tasks saved under that name.
std::vector<SavedSet> SetsOf(const Answers& answers, const char* name);
int64_t SizeOf(std::span<const SavedSet> sets);

}  // namespace lakefeed::history
