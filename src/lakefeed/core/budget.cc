#include "lakefeed/core/budget.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lakefeed/core/machine.h"
#include "lakefeed/core/text.h"

namespace lakefeed {
namespace {

constexpr int64_t kDefaultMemoryBytes = 256 * kMiB;
constexpr int64_t kDefaultBytesPerWorker = 64 * kMiB;
constexpr int64_t kMinBytesPerWorker = 16 * kMiB;
constexpr int kMaxDefaultWorkers = 4;
constexpr int kMaxWorkers = 256;

int DefaultWorkers() { return std::min(AvailableCores(), kMaxDefaultWorkers); }

// The other half of a container's memory is for the program, its threads and the caller.
int64_t DefaultMemoryBytes(int workers) {
  static const int64_t kHalfOfLimit = ReadContainerLimits().memory_bytes.value_or(INT64_MAX) / 2;
  return std::clamp(kHalfOfLimit, kMinBytesPerWorker,
                    std::max(kDefaultMemoryBytes, workers * kDefaultBytesPerWorker));
}

}  // namespace

Result<int64_t> ParseSize(std::string_view text) {
  const std::string lower = Lower(Strip(text));
  const size_t digits = std::min(lower.find_first_not_of("0123456789."), lower.size());
  const auto number = ParseNumber<double>(lower.substr(0, digits));
  const std::string_view unit = Strip(std::string_view(lower).substr(digits));
  double factor = 1;
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    const bool matches = unit == prefix || unit == prefix + "b" || unit == prefix + "ib";
    if (number && matches && *number * factor < 0x1p62) return std::llround(*number * factor);
    factor *= kKiB;
  }
  return Fail(ErrorKind::kUsage, "'{}' is not a size; write it like 512MB or 2GB", text);
}

std::string FormatSize(int64_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  if (bytes < kKiB) return fmt::format("{} B", bytes);
  double size = static_cast<double>(bytes) / kKiB;
  size_t unit = 0;
  for (; size >= kKiB && unit + 1 < kUnits.size(); ++unit) size /= kKiB;
  return fmt::format("{:.1f} {}", size, kUnits[unit]);
}

Budget::Budget() : Budget(Make(std::nullopt, std::nullopt).ValueOrDie()) {}

Result<Budget> Budget::Make(std::optional<int64_t> memory_bytes, std::optional<int> workers) {
  const int wanted = workers.value_or(DefaultWorkers());
  if (wanted < 1 || wanted > kMaxWorkers) {
    return Fail(ErrorKind::kUsage, "--workers must be between 1 and {}", kMaxWorkers);
  }
  const int64_t bytes = memory_bytes.value_or(DefaultMemoryBytes(wanted));
  if (bytes < kMinBytesPerWorker) {
    return Fail(ErrorKind::kUsage, "--memory must be at least 16MB, not {}", FormatSize(bytes));
  }
  return Budget(bytes, static_cast<int>(std::min<int64_t>(wanted, bytes / kMinBytesPerWorker)));
}

int64_t Budget::batch_bytes() const { return std::min(memory_bytes_ / 64 / workers_, 2 * kMiB); }

int64_t Budget::row_group_bytes() const {
  return std::min(memory_bytes_ * 3 / 8 / workers_, 128 * kMiB);
}

}  // namespace lakefeed
