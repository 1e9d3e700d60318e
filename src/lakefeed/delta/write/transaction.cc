#include "lakefeed/delta/write/transaction.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/random.h"
#include "lakefeed/core/version.h"
#include "lakefeed/delta/log/action_json.h"
#include "lakefeed/delta/log/cleanup.h"
#include "lakefeed/delta/log/features.h"
#include "lakefeed/delta/log/listing.h"
#include "lakefeed/delta/write/metadata_rules.h"
#include "lakefeed/delta/write/stamps.h"

namespace lakefeed::delta {
namespace {

// Stepping over another commit is cheap, and each time some writer has made progress.
constexpr int kMaxCommitAttempts = 1000;

Json CommitInfo(const Operation& operation, int64_t read_version, const std::string& id) {
  Json metrics = Json::object();
  for (const auto& [name, value] : operation.metrics) metrics[name] = std::to_string(value);
  Json info = {{"timestamp", NowMillis()},
               {"operation", operation.name},
               {"operationParameters", operation.parameters},
               {"operationMetrics", std::move(metrics)},
               {"engineInfo", fmt::format("lakefeed/{}", kVersion)},
               {"txnId", id}};
  if (read_version >= 0) info["readVersion"] = read_version;
  return info;
}

bool ShareAPath(const std::vector<DataFile>& ours, const std::vector<DataFile>& theirs) {
  if (theirs.empty()) return false;
  std::unordered_set<std::string> paths;
  for (const DataFile& file : ours) paths.insert(file.DecodedPath());
  return std::ranges::any_of(
      theirs, [&](const DataFile& file) { return paths.contains(file.DecodedPath()); });
}

template <typename T>
bool ShareAName(const std::vector<T>& ours, const std::vector<T>& theirs, std::string T::* name) {
  return std::ranges::find_first_of(ours, theirs, {}, name, name) != ours.end();
}

/// Log cleanup frees the names of old versions, and a commit under one would never be seen.
Status CheckNotCleanedUp(const Table& latest) {
  storage::Storage& storage = *latest.storage();
  if (latest.snapshot().exists() && storage.Stat(CommitPath(latest.version())).ok())
    return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Names names, storage.List(kLogFolder));
  if (ParseListing(names).LatestVersion() == latest.version()) return Status::OK();
  return Fail(ErrorKind::kConflict, "another writer changed {} first; run again",
              latest.location());
}

// Whether to run again is not for the storage to say.
Status UnknownCommit(const Table& table, int64_t version, const Status& failure) {
  std::string_view cause = failure.message();
  if (cause.ends_with("run again")) cause = cause.substr(0, cause.rfind(';'));
  return Fail(ErrorKind::kCommitUnknown,
              "it is not known whether version {} of {} was committed: {}", version,
              table.location(), cause);
}

Result<Table> After(const Table& table, Actions commit) {
  std::vector<Actions> commits;
  commits.push_back(std::move(commit));
  ARROW_ASSIGN_OR_RAISE(Snapshot snapshot, Replay(table.snapshot().ToActions(), std::move(commits),
                                                  table.version() + 1));
  return Table(table.storage(), std::move(snapshot));
}

}  // namespace

Transaction::Transaction(Table base, std::string id)
    : base_(std::move(base)), planned_(base_.snapshot().Header()), id_(std::move(id)) {}

Transaction::Transaction(Table base) : Transaction(std::move(base), RandomUuid()) {}

Transaction::~Transaction() {
  if (keep_files_) return;
  for (const std::string& path : created_paths_) {
    if (!Contains(kept_paths_, path)) std::ignore = base_.storage()->Remove(path);
  }
}

Status Transaction::SetMetadata(Snapshot wanted) {
  const Snapshot& before = base_.snapshot();
  ARROW_ASSIGN_OR_RAISE(planned_, CompleteMetadata(before, std::move(wanted)));
  actions_.metadata =
      planned_.metadata != before.metadata ? std::optional(planned_.metadata) : std::nullopt;
  if (!before.exists() || planned_.protocol != before.protocol)
    actions_.protocol = planned_.protocol;
  actions_.domains = planned_.domains;
  std::erase_if(actions_.domains, [&](const DomainMetadata& own) {
    return before.Domain(own.domain) == own.configuration;
  });
  return Status::OK();
}

void Transaction::RestoreMetadata(Metadata metadata, const Snapshot& earlier) {
  const std::string domain = "delta.clustering";
  if (const auto clustering = earlier.Domain(domain); clustering != planned_.Domain(domain)) {
    actions_.domains.push_back({domain, clustering.value_or("{}"), !clustering});
  }
  if (metadata != planned_.metadata) actions_.metadata = metadata;
  planned_.metadata = std::move(metadata);
  planned_.schema = earlier.schema;
}

void Transaction::SetTxn(std::string app_id, int64_t version) {
  actions_.txns.push_back({std::move(app_id), version, NowMillis()});
}

Result<std::pair<std::string, std::shared_ptr<arrow::io::OutputStream>>> Transaction::CreateFile(
    const std::string& folder, const std::string& codec) {
  std::unique_lock lock(mutex_);
  std::string path;
  while (true) {
    path = fmt::format("{}part-{:05}-{}.{}.parquet", folder, created_paths_.size(), id_, codec);
    created_paths_.push_back(path);
    // An earlier attempt to create the table may have kept files under the same id.
    if (base_.snapshot().exists()) break;
    const Status found = base_.storage()->Stat(path).status();
    if (IsKind(found, ErrorKind::kNotFound)) break;
    kept_paths_.push_back(path);
    ARROW_RETURN_NOT_OK(found);
  }
  lock.unlock();
  ARROW_ASSIGN_OR_RAISE(auto stream, base_.storage()->Create(path, storage::Durability::kDurable));
  return std::pair(std::move(path), std::move(stream));
}

Status Transaction::PutFile(const std::string& path, std::string_view bytes) {
  {
    const std::scoped_lock lock(mutex_);
    created_paths_.push_back(path);
  }
  return base_.storage()->Put(path, bytes, storage::Durability::kDurable);
}

void Transaction::KeepFile(const DataFile& file) {
  const std::scoped_lock lock(mutex_);
  kept_paths_.push_back(file.DecodedPath());
}

void Transaction::Add(DataFile file) {
  const std::scoped_lock lock(mutex_);
  actions_.adds.push_back(std::move(file));
}

void Transaction::AddChangeFile(DataFile file) {
  file.data_change = false;
  const std::scoped_lock lock(mutex_);
  actions_.change_files.push_back(std::move(file));
}

void Transaction::Remove(DataFile file) {
  const std::scoped_lock lock(mutex_);
  actions_.removes.push_back(std::move(file));
}

void Transaction::NoteRead(Filter filter) { reads_.push_back(std::move(filter)); }

bool Transaction::empty() const {
  return !actions_.metadata && !actions_.protocol && actions_.txns.empty() &&
         actions_.domains.empty() && actions_.adds.empty() && actions_.removes.empty();
}

Status Transaction::CheckAllowed() const {
  const Snapshot& snapshot = base_.snapshot();
  if (!snapshot.exists()) return Status::OK();
  const bool removes = !actions_.removes.empty() || (replaces_all_ && !snapshot.files.empty());
  if (data_change_ && removes && snapshot.PropertyIsTrue("delta.appendOnly")) {
    return Fail(ErrorKind::kUsage,
                "rows cannot be changed or removed while delta.appendOnly is set");
  }
  return CheckWritable(snapshot);
}

Status Transaction::CheckAgainst(const Actions& winner, int64_t version) const {
  const auto changes_what_was_read = [&](const DataFile& file) {
    // A new definition may not suit files that were only rearranged under the old one.
    return (file.data_change || actions_.metadata) &&
           std::ranges::any_of(
               reads_, [&](const Filter& filter) { return MayMatch(planned_, file, filter); });
  };
  std::string_view what;
  if (ShareAName(actions_.txns, winner.txns, &Txn::app_id)) what = "the same transaction";
  if (ShareAName(actions_.domains, winner.domains, &DomainMetadata::domain))
    what = "the same domain";
  if (ShareAPath(actions_.removes, winner.removes) || ShareAPath(actions_.adds, winner.removes))
    what = "the same files";
  if (winner.protocol || winner.metadata) what = "the table's definition";
  if (what.empty() && (std::ranges::any_of(winner.adds, changes_what_was_read) ||
                       std::ranges::any_of(winner.removes, changes_what_was_read))) {
    what = "rows that this depends on";
  }
  if (what.empty()) return Status::OK();
  return Fail(ErrorKind::kConflict, "another writer changed {} in version {} of {}; run again",
              what, version, base_.location());
}

Result<Actions> Transaction::Finalise(const Table& latest, Json info) const {
  Actions commit = actions_;
  if (replaces_all_) commit.removes = latest.snapshot().files;
  for (DataFile& file : commit.adds) file.data_change = data_change_;
  for (DataFile& file : commit.removes) {
    file.data_change = data_change_;
    file.time_ms = NowMillis();
  }
  info["isBlindAppend"] = reads_.empty() && commit.removes.empty() && !replaces_all_;
  commit.commit_info = std::move(info);
  ARROW_RETURN_NOT_OK(StampRowIds(latest, planned_, keeps_row_ids_, commit));
  ARROW_RETURN_NOT_OK(StampCommitTime(latest, planned_, commit));
  return commit;
}

Result<Table> Transaction::Commit(const Operation& operation, Context& context,
                                  const CommitOptions& options) {
  ARROW_RETURN_NOT_OK(About(base_.location(), CheckAllowed()));
  if (options.txn) SetTxn(options.txn->app_id, options.txn->version);
  std::ranges::sort(actions_.adds, {}, &DataFile::path);
  Json info = CommitInfo(operation, base_.version(), id_);
  if (options.metadata.is_object()) info.update(options.metadata);

  Table latest = base_;
  for (int attempt = 0; attempt < kMaxCommitAttempts; ++attempt) {
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    const int64_t version = latest.version() + 1;
    // In a store, looking first would cost every commit a request.
    const bool looks = attempt > 0 || version == 0 || !base_.storage()->is_remote();
    auto winner = looks ? latest.ReadCommit(version) : MakeError(ErrorKind::kNotFound, "");
    if (!IsKind(winner.status(), ErrorKind::kNotFound)) {
      ARROW_RETURN_NOT_OK(winner.status());
      ARROW_RETURN_NOT_OK(CheckAgainst(*winner, version));
      if (options.base_version && winner->ChangesData())
        return Fail(ErrorKind::kConflict, "another writer changed {} first", base_.location());
      ARROW_ASSIGN_OR_RAISE(latest, After(latest, std::move(*winner)));
      continue;
    }
    ARROW_RETURN_NOT_OK(CheckNotCleanedUp(latest));
    ARROW_ASSIGN_OR_RAISE(Actions commit, Finalise(latest, info));
    const auto created = base_.storage()->PutIfAbsent(CommitPath(version), FormatActions(commit),
                                                      storage::Durability::kDurable);
    keep_files_ = created.ok() ? *created : IsKind(created.status(), ErrorKind::kCommitUnknown);
    if (!created.ok())
      return keep_files_ ? UnknownCommit(latest, version, created.status()) : created.status();
    if (!*created) continue;
    ARROW_ASSIGN_OR_RAISE(latest, After(latest, std::move(commit)));
    const Status tended = TendLog(latest);
    if (!tended.ok())
      context.Notice("the log was not checkpointed and cleaned: " + tended.message());
    return latest;
  }
  return Fail(ErrorKind::kConflict, "other writers kept committing to {} first; run again",
              base_.location());
}

Status RemoveAbandonedFiles(const Table& latest, const std::string& id, const Names& spared) {
  const auto is_its = [&](const std::string& path) {
    const std::string name = path.substr(path.rfind('/') + 1);
    return name.starts_with("part-") && name.find(fmt::format("-{}.", id)) != std::string::npos;
  };
  const bool landed = std::ranges::any_of(latest.snapshot().files, is_its, &DataFile::path) ||
                      std::ranges::any_of(latest.snapshot().tombstones, is_its, &DataFile::path);
  // A store may still be carrying out the commit of a process that has died.
  if (landed || latest.storage()->is_remote()) return Status::OK();
  const auto is_partition = [](const std::string& folder) { return Contains(folder, '='); };
  ARROW_ASSIGN_OR_RAISE(const auto files, latest.storage()->ListFiles("", is_partition));
  for (const storage::FileInfo& file : files) {
    if (is_its(file.path) && !Contains(spared, file.path))
      ARROW_RETURN_NOT_OK(latest.storage()->Remove(file.path));
  }
  return Status::OK();
}

}  // namespace lakefeed::delta
