#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lakefeed/delta/spread/job.h"
#include "lakefeed/history/index/manifest.h"
#include "lakefeed/history/spread/orders.h"

// What the tasks of a load do. Sets of keys go from one to the next as files in the index's folder,
// of which each task reads only its own buckets.
namespace lakefeed::history {

/// For a delta::Cluster to call.
Result<std::string> PerformStep(const std::string& common, const std::string& own,
                                Context& context);

/// One task at work.
class Step {
 public:
  Step(const delta::Task& task, TaskSession& shipped) : task_(task), shipped_(shipped) {}

  const delta::Task& task() const { return task_; }
  Session& session() const { return shipped_.session(); }
  const Workspace& workspace() const { return session().workspace; }
  Status Connect() const { return shipped_.Connect(task_.order); }
  /// The task's share of all keys.
  Buckets buckets() const;
  /// Runs `write` on the task's files, under the definition that the load will commit, and hands
  /// the new files over in its answer.
  Result<Json> Writing(const std::function<Result<Json>(delta::Transaction&)>& write) const;

  /// The task's share of each of the sets that its order lists under `name`.
  Result<std::vector<EntrySetPtr>> Take(const char* name) const;
  /// The same as one set.
  Result<EntrySetPtr> TakeAsOne(const char* name) const;
  /// Gives a SavedSet, or null for an empty set.
  Result<Json> Save(const EntrySetPtr& entries, Buckets buckets = {});

 private:
  const delta::Task& task_;
  TaskSession& shipped_;
  int saved_ = 0;
};

// Of slices of the source.
Result<Json> ListSlice(Step& step);
Result<Json> FetchChanges(Step& step);

// Of a share of the keys.
Result<Json> MatchKeys(Step& step);
Result<Json> ConfirmGone(Step& step);
Result<Json> ChooseNewest(Step& step);
Result<Json> MergeSegments(Step& step);

// Of the table's files.
Result<Json> FindFullLoad(Step& step);
Result<Json> HashFiles(Step& step);
Result<Json> WriteMarkers(Step& step);
Result<Json> RewriteFiles(Step& step);
Result<Json> RemoveFromMirror(Step& step);
Result<Json> CompactFiles(Step& step);

}  // namespace lakefeed::history
