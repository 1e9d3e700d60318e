#include "lakefeed/cli/sync_command.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <utility>

#include "lakefeed/cli/job_metrics.h"
#include "lakefeed/cli/job_progress.h"
#include "lakefeed/cli/job_report.h"
#include "lakefeed/cli/python_handover.h"
#include "lakefeed/core/arguments.h"
#include "lakefeed/storage/options.h"
#include "lakefeed/sync/parse/parse.h"

namespace lakefeed::cli {
namespace {

constexpr int64_t kLongestIntervalMs = 7 * 86'400'000;

/// Those that stand for keys of a job's entry, and so are only for a run without a file.
Flags EntryFlags() {
  return {
      Repeated("--schema", "schema", "NAME",
               "All tables of this schema (default: the source's own)"),
      Repeated("--exclude", "exclude", "PATTERN", "Leave these tables out"),
      Value("--mode", "MODE", "history (default on Delta), append (in a database), upsert, ..."),
      Value("--detect", "HOW", "auto (default), version, compare or log"),
      Value("--destination-schema", "NAME", "The schema to write to"),
      Value("--table-prefix", "TEXT", "Put this before each table's name"),
      Value("--table-suffix", "TEXT", "Put this after each table's name")};
}

Names ListsOf(const Json& repeated) {
  Names all;
  for (const std::string& list : StringsOf(repeated)) {
    for (std::string& item : SplitList(list)) all.push_back(std::move(item));
  }
  return all;
}

Json JobOfFlags(Invocation& call, const std::string& source, const std::string& target) {
  Json defaults = {{"exclude", ListsOf(call.Take("exclude"))}};
  for (const char* key : {"mode", "detect", "table_prefix", "table_suffix"})
    defaults[key] = call.Take(key);
  if (const Json schema = call.Take("destination_schema"); schema.is_string())
    defaults["destination"] = Quote(schema.get<std::string>()) + ".*";
  Names patterns;
  for (const std::string& schema : StringsOf(call.Take("schema")))
    patterns.push_back(Quote(schema) + ".*");
  if (patterns.empty()) patterns.emplace_back("*");
  return {{"source", source}, {"target", target}, {"defaults", defaults}, {"tables", patterns}};
}

struct Request {
  sync::ParsedJob parsed;
  std::optional<int64_t> every_ms;
  std::string metrics_file;
};

Status ReadJob(Invocation& call, Request& request) {
  const auto first = StringMember(call.arguments, "source");
  const auto target = StringMember(call.arguments, "root");
  call.Take("source");
  call.Take("root");
  if (!first) return Fail(ErrorKind::kUsage, "give a job file, or SOURCE and ROOT; see --help");
  if (target) {
    const Names schemas = StringsOf(Member(call.arguments, "schema"));
    ARROW_ASSIGN_OR_RAISE(request.parsed,
                          sync::ParseJob(JobOfFlags(call, *first, *target), call.context));
    if (!schemas.empty()) request.parsed.job.name = Join(schemas, ",");
    return Status::OK();
  }
  if (first->find("://") != std::string::npos || (Contains(*first, '=') && !Contains(*first, '/')))
    return Fail(ErrorKind::kUsage, "ROOT is missing after SOURCE; see --help");
  for (const Flag& flag : EntryFlags()) {
    if (!call.arguments.contains(flag.key)) continue;
    return Fail(ErrorKind::kUsage, "{} needs SOURCE and ROOT; with a job file, say it in the file",
                flag.spelling);
  }
  return sync::ReadJobFile(*first, call.context).Value(&request.parsed);
}

std::optional<int> CountOf(Arguments& in, const char* name, std::optional<int> fallback) {
  const auto count = in.Number<int>(name);
  if (count.value_or(1) < 1)
    in.Reject(fmt::format("--{} must be at least 1", ReplaceAll(name, "_", "-")));
  return count ? count : fallback;
}

/// Flags win over the file.
Result<Request> RequestOf(Invocation& call) {
  Request request;
  ARROW_RETURN_NOT_OK(ReadJob(call, request));
  sync::Job& job = request.parsed.job;
  Arguments in(call.arguments);
  job.select = ListsOf(in.Take("select"));
  job.dry_run = in.Flag("dry_run").value_or(job.dry_run);
  job.runs = in.Text("runs").value_or(job.runs);
  job.retry_failed = in.Flag("retry_failed").value_or(false);
  job.connections = CountOf(in, "connections", job.connections);
  job.max_workers = CountOf(in, "max_workers", job.max_workers);
  if (const auto bytes = in.Size("memory")) job.memory_bytes = bytes;
  const bool accept_changes = in.Flag("accept_changes").value_or(false);
  for (sync::TableSpec& spec : job.tables) spec.load.accept_changes |= accept_changes;
  for (const auto& [key, value] : storage::TakeOptions(in))
    (job.target.engine ? job.source : job.target).storage_options[key] = value;
  if (in.Flag("verbose").value_or(false)) request.parsed.verbose = "detailed";
  if (in.Flag("quiet").value_or(false))
    request.parsed.verbose = request.parsed.progress_mode = "none";
  request.metrics_file = in.Text("prometheus").value_or("");
  request.every_ms = in.DurationMs("every");
  if (request.every_ms == 0 || request.every_ms > kLongestIntervalMs)
    in.Reject("--every must be between 1ms and 7 days");
  if (request.every_ms && job.dry_run) in.Reject("give --every or a dry run, not both");
  if (request.every_ms && job.retry_failed) in.Reject("give --every or --retry-failed, not both");
  ARROW_RETURN_NOT_OK(in.Finish());
  return request;
}

void Complain(const std::string& message) {
  std::fputs(("lakefeed: " + message + "\n").c_str(), stderr);
}

void Show(const sync::JobResult& result, const Request& request, Invocation& call) {
  call.ShowNotices();
  Print(call.json ? DumpJson(ToJson(result)) + "\n" : JobSummary(result, request.parsed.verbose));
  std::fflush(stdout);
  // Cron and systemd set-ups often keep only standard error.
  if (!call.json && request.parsed.verbose != "none" && IsTerminal(STDOUT_FILENO)) return;
  for (const sync::TableResult& table : result.tables) {
    if (!table.failure.ok()) Complain(Printable(table.name) + ": " + UserMessage(table.failure));
  }
}

Result<int> RunOnce(const Request& request, const sync::Functions& functions, Invocation& call) {
  const Result<sync::JobResult> result = [&] {
    JobProgress progress(
        request.parsed.progress_mode, IsTerminal(STDERR_FILENO),
        [](std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); });
    return sync::RunJob(request.parsed.job, functions, progress.observer(), call.context);
  }();
  if (result.ok()) Show(*result, request, call);
  Status written;
  if (!request.metrics_file.empty() && !request.parsed.job.dry_run &&
      !IsKind(result.status(), ErrorKind::kCancelled)) {
    written = WriteMetrics(request.metrics_file, request.parsed.job.name, result);
  }
  if (!written.ok()) Complain("the metrics were not written: " + UserMessage(written));
  ARROW_RETURN_NOT_OK(result.status());
  return result->ok() && written.ok() ? 0 : 1;
}

void ShowFailedRun(const Status& failure, const Invocation& call) {
  const std::string message = UserMessage(failure);
  Complain("will try again: " + message);
  if (!call.json) return;
  Print(DumpJson({{"ok", false}, {"error", message}, {"error_kind", KindName(KindOf(failure))}}) +
        "\n");
  std::fflush(stdout);
}

/// Only a mistake that the first run finds, or a signal, ends it.
Result<int> RunEvery(std::chrono::milliseconds interval, const Request& request,
                     const sync::Functions& functions, Invocation& call) {
  using Clock = std::chrono::steady_clock;
  const Cancellation& stop = call.context.cancellation();
  for (bool first = true;; first = false) {
    const Clock::time_point next = Clock::now() + interval;
    const Status status = RunOnce(request, functions, call).status();
    if (stop.requested() || std::ferror(stdout) != 0) return 0;
    if (first && IsKind(status, ErrorKind::kUsage)) return status;
    if (!status.ok()) ShowFailedRun(status, call);
    const auto left = std::max(next - Clock::now(), Clock::duration());
    if (!stop.Sleep(std::chrono::ceil<std::chrono::milliseconds>(left)).ok()) return 0;
  }
}

Result<int> RunSync(const Names& command_line, const FunctionsFor& functions_for,
                    Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const Request request, RequestOf(call));
  sync::Functions functions;
  if (std::ranges::any_of(request.parsed.job.tables, [](const sync::TableSpec& spec) {
        return !spec.transform.empty() || !spec.on_batch.empty();
      })) {
    if (!functions_for)
      return RunInPython("lakefeed._sync_main", command_line, "a job with functions");
    ARROW_ASSIGN_OR_RAISE(functions, functions_for(request.parsed.folder));
  }
  if (!request.every_ms) return RunOnce(request, functions, call);
  return RunEvery(std::chrono::milliseconds(*request.every_ms), request, functions, call);
}

}  // namespace

Command SyncCommand(Names command_line, FunctionsFor functions_for) {
  const Flags places = {
      Positional("SOURCE", "A job file; or a database, or a folder of Delta tables"),
      Positional("ROOT", "Without a job file: the folder, URL or database to write to")};
  const Flags own = {
      Repeated("--select", "select", "PATTERN", "Run only these tables or entries"),
      Switch("--retry-failed", "Run only the tables whose last attempt failed"),
      Value("--runs", "PATH", "The Delta table of runs (default: ROOT/_lakefeed_runs)"),
      Switch("--dry-run", "Report the tables and columns that would change, and write nothing"),
      Switch("--accept-changes", "Let keys and recorded options differ from the tables'"),
      Value("--every", "TIME", "Run again at this interval, such as 5m, until stopped"),
      Value("--prometheus", "FILE", "Write metrics to this text file after each run"),
      Value("--connections", "N", "Connections to each database (default: 8)"),
      Value("--max-workers", "N", "Tables at once (default: as the connections allow)"),
      MemoryFlag(),
      StorageFlag(),
      Switch("-v,--verbose", "Add more columns to the summary"),
      Switch("-q,--quiet", "Print only failures")};
  return {
      "sync",
      "Keep many tables in step, in Delta or in another database",
      places + EntryFlags() + own,
      {"lakefeed sync job.yaml", "lakefeed sync SHOP_URL lake --schema public --exclude 'tmp_*'",
       "lakefeed sync job.yaml --select orders --dry-run",
       "lakefeed sync job.yaml --every 5m --prometheus lakefeed.prom"},
      [command_line = std::move(command_line), functions_for = std::move(functions_for)](
          Invocation& call) { return RunSync(command_line, functions_for, call); }};
}

}  // namespace lakefeed::cli
