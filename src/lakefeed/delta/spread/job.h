#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "lakefeed/delta/write/transaction.h"

// Work on one table that is spread over processes which share only its storage. A task may run
// twice or die at any point: each run names its files anew, and only one run's answer is used.
namespace lakefeed::delta {

/// Has PerformTask called for `common` with each of `tasks`, and gives their answers in order.
using Cluster = std::function<Result<Names>(const std::string& title, const std::string& common,
                                            const Names& tasks)>;

class Job {
 public:
  /// `id` is in the name of every file that the tasks make.
  Job(storage::StoragePtr storage, std::string id, Cluster cluster);
  /// Removes the files that are not to be kept.
  ~Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// Fails as the first task did that failed.
  Result<std::vector<Json>> Run(const std::string& title, Json common,
                                const std::vector<Json>& tasks);

  /// Adds what a task has written and removed to `transaction`.
  Status Stage(const Json& answer, Transaction& transaction);
  void Keep(const std::string& path) { kept_.insert(path); }
  /// Also looks for its files in a folder whose name starts with an underscore.
  void Uses(std::string folder) { folders_.push_back(std::move(folder)); }

  /// Says how the attempt to commit the staged files ended. Until then, they are kept.
  void Conclude(const Status& outcome);

 private:
  Status Sweep() const;

  storage::StoragePtr storage_;
  std::string id_;
  Cluster cluster_;
  bool has_begun_ = false;
  bool has_signal_ = false;  ///< Tasks are being told to go ahead.
  Names folders_;
  std::set<std::string> staged_;
  std::set<std::string> kept_;
};

/// One run of a task.
struct Task {
  const Json& order;  ///< The common members and its own.
  storage::StoragePtr storage;
  std::string id;  ///< For the names of its files.
  Context& context;

  std::string Text(const char* name) const { return StringMember(order, name).value_or(""); }
  int64_t Number(const char* name) const { return IntMember(order, name).value_or(0); }
  bool Flag(const char* name) const { return BoolMember(order, name).value_or(false); }
};

/// Leaves the transaction's files in place, and lists them in `answer` for Job::Stage.
void HandOver(Transaction& transaction, Json& answer);
/// The files that a task has handed over.
Result<Actions> FilesOf(const Json& answer);

/// Fails only where running the task again may help. Other failures are in the answer.
Result<std::string> PerformTask(const std::string& common, const std::string& own, Context& context,
                                const std::function<Result<Json>(const Task&)>& body);

}  // namespace lakefeed::delta
