#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/history/options.h"

namespace lakefeed::history {

struct Discrepancy {
  std::string kind;  ///< "missing", "different" or "extra", as the table is.
  std::string key;
  Names columns;  ///< Those that differ.
};

struct VerifyResult {
  std::string source;
  int64_t version = 0;  ///< The repair's commit, or else the version that was compared.
  int64_t rows = 0;     ///< In the source.
  int64_t missing = 0;
  int64_t different = 0;
  int64_t extra = 0;
  Names schema_changes;
  std::vector<Discrepancy> examples;  ///< A few, and none for a table without a key.
  bool repaired = false;
  double seconds = 0;
  Names notices;

  bool matches() const { return missing + different + extra == 0 && schema_changes.empty(); }
};

Json ToJson(const VerifyResult& result);

/// Compares every value of the table's current rows with the source, trusting no cache and no row
/// version. With `repair`, the differences are appended as one load.
Result<VerifyResult> Verify(LoadOptions options, bool repair, Context& context);

}  // namespace lakefeed::history
