#include "lakefeed/delta/spread/spread_write.h"

#include <optional>

#include "lakefeed/core/random.h"
#include "lakefeed/delta/edit/operations.h"
#include "lakefeed/delta/spread/shipping.h"

namespace lakefeed::delta {

Result<Json> SpreadWrite(const Json& arguments, const SchemaPtr& schema, const Cluster& cluster,
                         Context& context) {
  const auto started = std::chrono::steady_clock::now();
  Arguments in(arguments);
  if (in.Text("target").value_or("").empty()) in.Reject("give a target");
  std::ignore = in.Take("storage_options");
  const WriteOptions options = ParseWriteOptions(in);
  ARROW_RETURN_NOT_OK(in.Finish());
  ARROW_ASSIGN_OR_RAISE(const storage::StoragePtr storage, ReceiveStorage(arguments));
  std::optional<Job> job;
  const auto write = [&](Transaction& transaction) -> Result<int64_t> {
    // Only a conflict leads to another attempt.
    if (job) job->Conclude(MakeError(ErrorKind::kConflict, ""));
    job.emplace(storage, RandomUuid(), cluster);
    const Json common = {{"planned", ShipDefinition(transaction.planned())},
                         {"options", arguments}};
    ARROW_ASSIGN_OR_RAISE(const std::vector<Json> answers, job->Run("Writing", common, {}));
    int64_t rows = 0;
    for (const Json& answer : answers) {
      ARROW_RETURN_NOT_OK(job->Stage(answer, transaction));
      rows += IntMember(answer, "rows").value_or(0);
    }
    return rows;
  };
  const Result<Outcome> outcome = WriteElsewhere(storage, schema, write, options, context);
  if (job) job->Conclude(outcome.status());
  ARROW_RETURN_NOT_OK(outcome.status());
  Json result = ToJson(*outcome);
  result["seconds"] = SecondsSince(started);
  result["notices"] = context.notices();
  return result;
}

Result<std::string> WritePart(const std::string& common, const ReaderPtr& rows, Context& context) {
  return PerformTask(common, "{}", context, [&](const Task& task) -> Result<Json> {
    Json given = Member(task.order, "options");
    given["workers"] = 1;
    Arguments in(given);
    const WriteOptions options = ParseWriteOptions(in);
    ARROW_ASSIGN_OR_RAISE(const Table table, ReceiveTable(task.storage, task.Text("planned"), ""));
    Transaction transaction(table, task.id);
    ARROW_ASSIGN_OR_RAISE(const int64_t count,
                          WriteRows(rows, options.change, transaction, context));
    Json answer = {{"rows", count}};
    HandOver(transaction, answer);
    return answer;
  });
}

}  // namespace lakefeed::delta
