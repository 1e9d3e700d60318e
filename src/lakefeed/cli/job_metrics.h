#pragma once

#include <string>

#include "lakefeed/sync/result.h"

namespace lakefeed::cli {

/// Replaces a text file for Prometheus in one step. Times of last success carry over from it.
Status WriteMetrics(const std::string& path, const std::string& job_name,
                    const Result<sync::JobResult>& result);

}  // namespace lakefeed::cli
