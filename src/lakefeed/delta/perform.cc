#include "lakefeed/delta/perform.h"

#include <map>
#include <utility>

#include "lakefeed/delta/changes/sink.h"
#include "lakefeed/delta/edit/alter.h"
#include "lakefeed/delta/edit/operations.h"
#include "lakefeed/delta/log/cleanup.h"
#include "lakefeed/delta/maintain/optimize.h"
#include "lakefeed/delta/maintain/restore.h"
#include "lakefeed/delta/maintain/vacuum.h"
#include "lakefeed/storage/options.h"

namespace lakefeed::delta {
namespace {

struct Call {
  Table& table;
  Arguments& in;
  const ReaderPtr& data;
  Context& context;

  Result<Json> Report(Result<Outcome> outcome) const {
    ARROW_RETURN_NOT_OK(outcome.status());
    table = outcome->table;
    return ToJson(*outcome);
  }
};

Result<Json> PerformDelete(const Call& call) {
  const std::string where = TakeCondition(call.in, "where");
  const ChangeOptions options = ParseChangeOptions(call.in);
  ARROW_RETURN_NOT_OK(call.in.Finish());
  return call.Report(Delete(call.table, where, options, call.context));
}

Result<Json> PerformUpdate(const Call& call) {
  const StringMap values = call.in.Map("set");
  const std::string where = TakeCondition(call.in, "where");
  const ChangeOptions options = ParseChangeOptions(call.in);
  ARROW_RETURN_NOT_OK(call.in.Finish());
  return call.Report(Update(call.table, values, where, options, call.context));
}

Result<Json> PerformMerge(const Call& call) {
  const MergeSpec spec = ParseMergeSpec(call.in);
  const SchemaMode schema_mode = ParseSchemaMode(call.in);
  const ChangeOptions options = ParseChangeOptions(call.in);
  if (!call.data) call.in.Reject("a merge needs data");
  ARROW_RETURN_NOT_OK(call.in.Finish());
  return call.Report(Merge(call.table, call.data, spec, schema_mode, options, call.context));
}

Result<Json> PerformAlter(const Call& call) {
  const AlterOptions options = ParseAlterOptions(call.in);
  ARROW_RETURN_NOT_OK(call.in.Finish());
  return call.Report(Alter(call.table, options, call.context));
}

Result<Json> PerformOptimize(const Call& call) {
  const OptimizeOptions options = ParseOptimizeOptions(call.in);
  ARROW_RETURN_NOT_OK(call.in.Finish());
  return call.Report(Optimize(call.table, options, call.context));
}

Result<Json> PerformCompact(const Call& call) {
  const ChangeOptions options = ParseChangeOptions(call.in);
  ARROW_RETURN_NOT_OK(call.in.Finish());
  return call.Report(Compact(call.table, options, call.context));
}

Result<Json> PerformVacuum(const Call& call) {
  const VacuumOptions options = ParseVacuumOptions(call.in);
  ARROW_RETURN_NOT_OK(call.in.Finish());
  ARROW_ASSIGN_OR_RAISE(const VacuumResult result, Vacuum(call.table, options, call.context));
  return ToJson(result);
}

Result<Json> PerformCheckpoint(const Call& call) {
  ARROW_RETURN_NOT_OK(call.in.Finish());
  return call.Report(
      WithRetries(call.table, {}, call.context, [](const Table& latest) -> Result<Outcome> {
        ARROW_RETURN_NOT_OK(CheckpointAndClean(latest));
        return Outcome{latest};
      }));
}

/// The version that `version` or `timestamp` names, if either is given.
Result<std::optional<int64_t>> TakeVersion(Arguments& in,
                                           const std::function<Result<Table>()>& latest) {
  const auto version = in.Number<int64_t>("version");
  const auto time = in.Instant("timestamp");
  if (version && time) in.Reject("give a version or a timestamp, not both");
  ARROW_RETURN_NOT_OK(in.Finish());
  if (!time) return version;
  ARROW_ASSIGN_OR_RAISE(const Table table, latest());
  return table.VersionAtTime(*time);
}

Result<Json> PerformRestore(const Call& call) {
  const CommitOptions options = ParseCommitOptions(call.in);
  ARROW_ASSIGN_OR_RAISE(const auto version,
                        TakeVersion(call.in, [&] { return call.table.Latest(); }));
  if (!version) return Fail(ErrorKind::kUsage, "give the version or the timestamp to go back to");
  return call.Report(Restore(call.table, *version, options, call.context));
}

Result<Json> Timed(Context& context, const std::function<Result<Json>()>& work) {
  const auto started = std::chrono::steady_clock::now();
  ARROW_ASSIGN_OR_RAISE(Json result, CatchExceptions(work));
  result["seconds"] = SecondsSince(started);
  result["notices"] = context.notices();
  return result;
}

Result<storage::StoragePtr> TakeTarget(Arguments& in) {
  const std::string target = in.Text("target").value_or("");
  return storage::OpenStorage(target, storage::TakeOptions(in));
}

/// Runs a write that may create its table, with the options that `kParse` takes from `arguments`.
template <auto kParse, auto kWrite>
Result<Json> PerformOnTarget(const Json& arguments, const ReaderPtr& data, Context& context) {
  Arguments in(arguments);
  const auto storage = TakeTarget(in);
  const auto options = kParse(in);
  ARROW_RETURN_NOT_OK(in.Finish());
  ARROW_RETURN_NOT_OK(storage.status());
  return Timed(context, [&]() -> Result<Json> {
    ARROW_ASSIGN_OR_RAISE(const Outcome outcome, kWrite(*storage, data, options, context));
    return ToJson(outcome);
  });
}

}  // namespace

Result<Json> Perform(std::string_view operation, Table& table, const Json& arguments,
                     const ReaderPtr& data, Context& context) {
  static const std::map<std::string_view, Result<Json> (*)(const Call&)> kOperations = {
      {"delete", PerformDelete},     {"update", PerformUpdate},   {"merge", PerformMerge},
      {"alter", PerformAlter},       {"vacuum", PerformVacuum},   {"checkpoint", PerformCheckpoint},
      {"optimize", PerformOptimize}, {"restore", PerformRestore}, {"compact", PerformCompact}};
  Arguments in(arguments);
  return Timed(context, [&] { return kOperations.at(operation)({table, in, data, context}); });
}

Result<Json> PerformWrite(const Json& arguments, const ReaderPtr& data, Context& context) {
  return PerformOnTarget<ParseWriteOptions, Write>(arguments, data, context);
}

Result<Json> PerformWriteChanges(const Json& arguments, const ReaderPtr& data, Context& context) {
  return PerformOnTarget<ParseSinkOptions, WriteChanges>(arguments, data, context);
}

Result<Table> OpenTable(const Json& arguments) {
  Arguments in(arguments);
  ARROW_ASSIGN_OR_RAISE(const storage::StoragePtr storage, TakeTarget(in));
  ARROW_ASSIGN_OR_RAISE(const auto version, TakeVersion(in, [&] { return Table::Open(storage); }));
  return Table::Open(storage, version);
}

}  // namespace lakefeed::delta
