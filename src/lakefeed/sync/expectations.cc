#include "lakefeed/sync/expectations.h"

namespace lakefeed::sync {

Names FailedExpectations(const db::Expectations& expectations, const db::Findings& findings) {
  Names failures;
  if (expectations.min_rows && findings.rows < *expectations.min_rows) {
    failures.push_back(fmt::format("min_rows: expected at least {}, found {}",
                                   Counted(*expectations.min_rows, "row"),
                                   WithCommas(findings.rows)));
  }
  for (size_t i = 0; i < findings.nulls.size(); ++i) {
    if (findings.nulls[i] == 0) continue;
    failures.push_back(fmt::format("not_null: '{}' is NULL in {}", expectations.not_null[i],
                                   Counted(findings.nulls[i], "row")));
  }
  for (size_t i = 0; i < findings.repeats.size(); ++i) {
    if (findings.repeats[i] == 0) continue;
    failures.push_back(fmt::format("unique: '{}' has {}", Join(expectations.unique[i], "', '"),
                                   Counted(findings.repeats[i], "duplicate")));
  }
  for (size_t i = 0; i < findings.outside.size(); ++i) {
    if (findings.outside[i] == 0) continue;
    const auto& [column, min, max] = expectations.ranges[i];
    Names bounds;
    if (min) bounds.push_back("below " + *min);
    if (max) bounds.push_back("above " + *max);
    failures.push_back(fmt::format("range: '{}' is {} in {}", column, Join(bounds, " or "),
                                   Counted(findings.outside[i], "row")));
  }
  return failures;
}

Status Verdict(const Names& failures) {
  if (failures.empty()) return Status::OK();
  return Fail(ErrorKind::kCheckFailed, "{}; the table was left as it was", Join(failures, "; "));
}

}  // namespace lakefeed::sync
