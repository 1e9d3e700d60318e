#include "lakefeed/delta/spread/job.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/outage.h"
#include "lakefeed/core/random.h"
#include "lakefeed/delta/log/action_json.h"
#include "lakefeed/delta/log/action_parser.h"
#include "lakefeed/delta/maintain/table_files.h"
#include "lakefeed/delta/spread/shipping.h"

namespace lakefeed::delta {
namespace {

// This file proves that a task sees the driver's storage, and tells it when to spare its effort.
// Its name is of the kind that vacuum takes, should the driver die.
std::string SignalPath(const std::string& id) { return ".lakefeed_job_" + id + ".tmp"; }
constexpr std::string_view kRunning = "running";
constexpr std::string_view kFailed = "failed";

Status FirstFailure(const std::vector<Json>& answers, const storage::Storage& storage) {
  for (const Json& answer : answers) {
    if (const auto message = StringMember(answer, "error"))
      return MakeError(static_cast<ErrorKind>(IntMember(answer, "kind").value_or(0)), *message);
  }
  for (const Json& answer : answers) {
    if (answer.contains("stopped"))
      return Fail(ErrorKind::kInterrupted, "a task failed, and its error was lost; run again");
    if (!answer.contains("unseen")) continue;
    return Fail(ErrorKind::kUsage,
                "an executor does not see the driver's files in {}; use an object store, or a "
                "folder that every machine has mounted at that path",
                storage.location());
  }
  return Status::OK();
}

Result<Json> PerformIfWanted(const Task& task,
                             const std::function<Result<Json>(const Task&)>& body) {
  const Result<std::string> signal = task.storage->Read(SignalPath(task.Text("job")));
  if (IsKind(signal.status(), ErrorKind::kNotFound)) return Json{{"unseen", true}};
  ARROW_RETURN_NOT_OK(signal.status());
  return *signal == kRunning ? body(task) : Json{{"stopped", true}};
}

}  // namespace

Job::Job(storage::StoragePtr storage, std::string id, Cluster cluster)
    : storage_(std::move(storage)), id_(std::move(id)), cluster_(std::move(cluster)) {}

Job::~Job() {
  if (has_begun_) std::ignore = CatchExceptions([&] { return Sweep(); });
}

Result<std::vector<Json>> Job::Run(const std::string& title, Json common,
                                   const std::vector<Json>& tasks) {
  ARROW_ASSIGN_OR_RAISE(const Json place, ShipStorage(*storage_));
  common.update(place);
  common["job"] = id_;
  has_begun_ = true;
  if (!std::exchange(has_signal_, false))
    ARROW_RETURN_NOT_OK(storage_->Put(SignalPath(id_), kRunning, storage::Durability::kCache));
  Names texts;
  for (const Json& task : tasks) texts.push_back(DumpJson(task));
  ARROW_ASSIGN_OR_RAISE(texts, cluster_(title, DumpJson(common), texts));
  std::vector<Json> answers;
  answers.reserve(texts.size());
  for (const std::string& text : texts) answers.push_back(ParseJson(text));
  if (!tasks.empty() && answers.size() != tasks.size())
    return Fail(ErrorKind::kFailed, "{} tasks gave {} answers", tasks.size(), answers.size());
  const Status failure = FirstFailure(answers, *storage_);
  has_signal_ = failure.ok();
  ARROW_RETURN_NOT_OK(failure);
  return answers;
}

Status Job::Stage(const Json& answer, Transaction& transaction) {
  ARROW_ASSIGN_OR_RAISE(Actions files, FilesOf(answer));
  for (DataFile& file : files.adds) {
    staged_.insert(file.DecodedPath());
    transaction.Add(std::move(file));
  }
  for (DataFile& file : files.removes) transaction.Remove(std::move(file));
  return Status::OK();
}

void Job::Conclude(const Status& outcome) {
  if (outcome.ok() || staged_.empty() || IsKind(outcome, ErrorKind::kCommitUnknown)) return;
  // What comes after a commit can fail too.
  const Result<Table> latest = Table::OpenOrEmpty(storage_);
  if (!latest.ok()) return;
  const auto is_new = [&](const DataFile& file) {
    return file.path.find(id_) != std::string::npos && staged_.contains(file.DecodedPath());
  };
  if (std::ranges::none_of(latest->snapshot().files, is_new) &&
      std::ranges::none_of(latest->snapshot().tombstones, is_new)) {
    staged_.clear();
  }
}

Status Job::Sweep() const {
  ARROW_RETURN_NOT_OK(storage_->Remove(SignalPath(id_)));
  const auto enter = [&](const std::string& folder) {
    return !folder.starts_with('_') || Contains(folder, '=') ||
           std::ranges::any_of(folders_, [&](const auto& own) { return own.starts_with(folder); });
  };
  ARROW_ASSIGN_OR_RAISE(const auto files, storage_->ListFiles("", enter));
  Names unwanted;
  for (const storage::FileInfo& file : files) {
    const bool is_own = file.path.find(id_ + ".") != std::string::npos;
    if (is_own && !staged_.contains(file.path) && !kept_.contains(file.path))
      unwanted.push_back(file.path);
  }
  return RemoveFiles(*storage_, unwanted, Cancellation());
}

void HandOver(Transaction& transaction, Json& answer) {
  transaction.KeepFiles();
  const Actions& actions = transaction.actions();
  answer["files"] = FormatActions({.adds = actions.adds, .removes = actions.removes});
}

Result<Actions> FilesOf(const Json& answer) {
  const std::string text = StringMember(answer, "files").value_or("");
  return text.empty() ? Actions() : ParseActions(text);
}

Result<std::string> PerformTask(const std::string& common, const std::string& own, Context& context,
                                const std::function<Result<Json>(const Task&)>& body) {
  Json order = ParseJson(common);
  order.update(ParseJson(own));
  const std::string job = StringMember(order, "job").value_or("");
  const auto storage = ReceiveStorage(order);
  const Result<Json> answer = CatchExceptions([&]() -> Result<Json> {
    ARROW_RETURN_NOT_OK(storage.status());
    return PerformIfWanted({order, *storage, fmt::format("{}.{:016x}", job, RandomWord()), context},
                           body);
  });
  if (answer.ok()) return DumpJson(*answer);
  if (IsOutageOrStop(answer.status())) return answer.status();
  if (storage.ok() && (*storage)->Stat(SignalPath(job)).ok())
    std::ignore = (*storage)->Put(SignalPath(job), kFailed, storage::Durability::kCache);
  return DumpJson({{"error", UserMessage(answer.status())},
                   {"kind", static_cast<int>(KindOf(answer.status()))}});
}

}  // namespace lakefeed::delta
