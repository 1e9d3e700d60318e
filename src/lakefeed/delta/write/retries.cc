#include "lakefeed/delta/write/retries.h"

#include <algorithm>
#include <cmath>

#include "lakefeed/core/random.h"
#include "lakefeed/delta/log/features.h"

namespace lakefeed::delta {
namespace {

std::chrono::milliseconds Pause(const CommitOptions& options, int retry) {
  constexpr double kLongestSeconds = 3600;
  const double backoff =
      std::min(std::ldexp(options.backoff_seconds, retry), options.max_backoff_seconds);
  const double share = std::ldexp(static_cast<double>(RandomWord()), -64);
  const double seconds = backoff + (share * options.jitter_seconds);
  return std::chrono::milliseconds(
      std::llround(1000 * (seconds > 0 ? std::min(seconds, kLongestSeconds) : 0)));
}

}  // namespace

bool CommitOptions::IsAlreadyDone(const Snapshot& snapshot) const {
  return txn && snapshot.TxnVersion(txn->app_id) >= txn->version;
}

CommitOptions ParseCommitOptions(Arguments& in) {
  CommitOptions options;
  for (const auto& [name, value] : in.Map("commit_metadata")) options.metadata[name] = value;
  if (const auto name = in.Text("operation")) options.metadata["operation"] = *name;
  if (const auto name = in.Text("engine_info")) options.metadata["engineInfo"] = *name;
  for (const char* own : {"timestamp", "inCommitTimestamp", "operationParameters",
                          "operationMetrics", "readVersion", "tags"}) {
    if (options.metadata.contains(own))
      in.Reject(fmt::format("commit_metadata cannot set '{}'", own));
  }
  const auto app_id = in.Text("txn_app_id");
  const auto version = in.Number<int64_t>("txn_version");
  if (app_id && version) options.txn = {*app_id, *version};
  if (app_id.has_value() != version.has_value())
    in.Reject("give txn_app_id and txn_version together");
  options.base_version = in.Number<int64_t>("base_version");
  if (options.base_version.value_or(0) < -1)
    in.Reject("base_version is a version, or -1 for no table");
  options.max_retries = in.Number<uint16_t>("max_retries").value_or(options.max_retries);
  options.backoff_seconds = in.Number<double>("retry_backoff").value_or(options.backoff_seconds);
  options.max_backoff_seconds =
      in.Number<double>("retry_max_delay").value_or(options.max_backoff_seconds);
  options.jitter_seconds = in.Number<double>("retry_jitter").value_or(options.jitter_seconds);
  return options;
}

Status CheckUnchangedSince(const Table& latest, int64_t base,
                           const std::function<bool(const Actions&)>& also_counts) {
  if (base > latest.version()) {
    return Fail(ErrorKind::kConflict,
                "{} has no version {}, so it was removed or made anew; read it again",
                latest.location(), base);
  }
  for (int64_t version = base + 1; version <= latest.version(); ++version) {
    const auto commit = latest.ReadCommit(version);
    if (!IsKind(commit.status(), ErrorKind::kNotFound)) ARROW_RETURN_NOT_OK(commit.status());
    if (commit.ok() && !commit->ChangesData() && !(also_counts && also_counts(*commit))) continue;
    return Fail(ErrorKind::kConflict,
                "another writer changed {} in version {}, after the base version {}; read it again",
                latest.location(), version, base);
  }
  return Status::OK();
}

Json ToJson(const Outcome& outcome) {
  Json json = {{"version", outcome.table.version()}, {"committed", outcome.committed}};
  for (const auto& [name, count] : outcome.counts) json[name] = count;
  for (const DataFile& file : outcome.staged) {
    json["staged"].push_back(
        {{"path", file.DecodedPath()}, {"size", file.size}, {"stats", file.stats}});
  }
  return json;
}

Result<Outcome> WithRetries(const Table& table, const CommitOptions& options, Context& context,
                            const std::function<Result<Outcome>(const Table&)>& attempt) {
  Table latest = table;
  for (int retry = 0;; ++retry) {
    ARROW_ASSIGN_OR_RAISE(latest, latest.Latest());
    if (options.IsAlreadyDone(latest.snapshot())) return Outcome{latest};
    if (latest.snapshot().exists()) {
      ARROW_RETURN_NOT_OK(About(latest.location(), CheckWritable(latest.snapshot())));
    } else if (table.snapshot().exists()) {
      return Fail(ErrorKind::kUsage, "the Delta table at {} is gone", table.location());
    }
    if (options.base_version)
      ARROW_RETURN_NOT_OK(CheckUnchangedSince(latest, *options.base_version));
    auto outcome = CatchExceptions([&] { return attempt(latest); });
    if (!IsKind(outcome.status(), ErrorKind::kConflict) || retry >= options.max_retries)
      return outcome;
    ARROW_RETURN_NOT_OK(context.cancellation().Sleep(Pause(options, retry)));
  }
}

}  // namespace lakefeed::delta
