#include "lakefeed/delta/write/transaction.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/random.h"
#include "lakefeed/core/version.h"
#include "lakefeed/delta/log/action_json.h"
#include "lakefeed/delta/log/checkpoint_writer.h"
#include "lakefeed/delta/log/features.h"
#include "lakefeed/delta/log/listing.h"
#include "lakefeed/delta/log/schema.h"

namespace lakefeed::delta {
namespace {

constexpr int kMaxCommitAttempts = 50;

Json CommitInfo(const Operation& operation, int64_t read_version, const std::string& id) {
  Json metrics = Json::object();
  for (const auto& [name, value] : operation.metrics) metrics[name] = std::to_string(value);
  Json info = {{"timestamp", NowMillis()},
               {"operation", operation.name},
               {"operationParameters", operation.parameters},
               {"operationMetrics", std::move(metrics)},
               {"isBlindAppend", false},
               {"engineInfo", fmt::format("lakefeed/{}", kVersion)},
               {"txnId", id}};
  if (read_version >= 0) info["readVersion"] = read_version;
  return info;
}

}  // namespace

Transaction::Transaction(Table base, std::string id) : base_(std::move(base)), id_(std::move(id)) {}

Transaction::~Transaction() {
  if (keep_files_) return;
  for (const std::string& path : created_paths_) std::ignore = base_.storage()->Remove(path);
}

Status Transaction::SetMetadata(const arrow::Schema& schema, StringMap configuration) {
  const Snapshot& snapshot = base_.snapshot();
  Metadata metadata = snapshot.metadata;
  if (!snapshot.exists()) {
    metadata.id = RandomUuid();
    metadata.created_time_ms = NowMillis();
  }
  if (!snapshot.exists() || !schema.Equals(*snapshot.schema, /*check_metadata=*/true)) {
    ARROW_ASSIGN_OR_RAISE(metadata.schema_string, FormatSchema(schema));
  }
  metadata.configuration = std::move(configuration);
  if (metadata != snapshot.metadata) actions_.metadata = std::move(metadata);
  Protocol protocol = ProtocolFor(snapshot.protocol, schema);
  if (!snapshot.exists() || protocol != snapshot.protocol) actions_.protocol = std::move(protocol);
  return Status::OK();
}

void Transaction::SetTxn(std::string app_id, int64_t version) {
  actions_.txns.push_back({std::move(app_id), version, NowMillis()});
}

std::string Transaction::NewFileName() {
  const std::scoped_lock lock(mutex_);
  return created_paths_.emplace_back(
      fmt::format("part-{:05}-{}.zstd.parquet", created_paths_.size(), id_));
}

void Transaction::Add(DataFile file) {
  const std::scoped_lock lock(mutex_);
  actions_.adds.push_back(std::move(file));
}

void Transaction::Remove(DataFile file) {
  file.time_ms = NowMillis();
  const std::scoped_lock lock(mutex_);
  actions_.removes.push_back(std::move(file));
}

bool Transaction::empty() const {
  return !actions_.metadata && actions_.txns.empty() && actions_.adds.empty() &&
         actions_.removes.empty();
}

Status Transaction::CheckAllowed() const {
  const Snapshot& snapshot = base_.snapshot();
  if (!snapshot.exists()) return Status::OK();
  if (data_change_ && !actions_.removes.empty() && snapshot.PropertyIsTrue("delta.appendOnly")) {
    return Fail(ErrorKind::kUsage, "rows cannot be replaced while delta.appendOnly is set");
  }
  return CheckWritable(snapshot);
}

bool Transaction::ConflictsWith(const Actions& winner) const {
  if (winner.protocol || winner.metadata) return true;
  if (!actions_.removes.empty() && !winner.removes.empty()) return true;
  return data_change_ && (winner.ChangesData() || !winner.txns.empty());
}

Result<Table> Transaction::Commit(const Operation& operation, Context& context) {
  ARROW_RETURN_NOT_OK(About(base_.location(), CheckAllowed()));
  std::ranges::sort(actions_.adds, {}, &DataFile::path);
  for (DataFile& file : actions_.adds) file.data_change = data_change_;
  for (DataFile& file : actions_.removes) file.data_change = data_change_;
  actions_.commit_info = CommitInfo(operation, base_.version(), id_);
  const std::string text = FormatActions(actions_);

  std::vector<Actions> commits;
  int64_t version = base_.version() + 1;
  for (;; ++version) {
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    const auto created =
        base_.storage()->PutIfAbsent(CommitPath(version), text, storage::Durability::kDurable);
    keep_files_ = created.ok() ? *created : IsKind(created.status(), ErrorKind::kCommitUnknown);
    ARROW_RETURN_NOT_OK(created.status());
    if (*created) break;
    ARROW_ASSIGN_OR_RAISE(commits.emplace_back(), base_.ReadCommit(version));
    if (ConflictsWith(commits.back()) || commits.size() >= kMaxCommitAttempts) {
      return Fail(ErrorKind::kConflict,
                  "another writer committed version {} of {} first; run again", version,
                  base_.location());
    }
  }
  commits.push_back(std::move(actions_));
  ARROW_ASSIGN_OR_RAISE(Snapshot snapshot,
                        Replay(base_.snapshot().ToActions(), std::move(commits), version));
  if (IsCheckpointDue(snapshot)) {
    const Status status =
        CatchExceptions([&] { return WriteCheckpoint(*base_.storage(), snapshot, NowMillis()); });
    if (!status.ok()) context.Notice("no checkpoint was written: " + status.message());
  }
  return Table(base_.storage(), std::move(snapshot));
}

Status RemoveAbandonedFiles(const Table& latest, const std::string& id) {
  const auto is_its = [&](const std::string& path) {
    return path.starts_with("part-") && path.ends_with(fmt::format("-{}.zstd.parquet", id));
  };
  const bool landed = std::ranges::any_of(latest.snapshot().files, is_its, &DataFile::path) ||
                      std::ranges::any_of(latest.snapshot().tombstones, is_its, &DataFile::path);
  if (landed) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Names names, latest.storage()->List(""));
  for (const std::string& name : names) {
    if (is_its(name)) ARROW_RETURN_NOT_OK(latest.storage()->Remove(name));
  }
  return Status::OK();
}

}  // namespace lakefeed::delta
