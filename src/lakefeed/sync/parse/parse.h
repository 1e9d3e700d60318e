#pragma once

#include <filesystem>

#include "lakefeed/sync/job.h"

namespace lakefeed::sync {

/// A job, and how its front end is to report on it.
struct ParsedJob {
  Job job;
  std::string verbose = "standard";          ///< Or "detailed", or "none".
  std::string progress_mode = "multi_line";  ///< Or "one_line", or "none".
  std::filesystem::path folder;              ///< Of the file. Its functions are looked for there.
};

/// An object with a job file's keys. Nothing in it is expanded.
Result<ParsedJob> ParseJob(const Json& job, Context& context);

/// YAML or JSON, with `${VAR}` expanded. A mistake is reported with its line.
Result<ParsedJob> ReadJobFile(const std::string& path, Context& context);

/// What a job has as its `source` or `target`: a locator, a folder, or an object of settings.
Result<Endpoint> ParseEndpoint(const Json& endpoint);

}  // namespace lakefeed::sync
