#include "sync.h"

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "call.h"
#include "gil.h"
#include "lakefeed/cli/app.h"
#include "lakefeed/cli/job_progress.h"
#include "lakefeed/cli/job_report.h"
#include "lakefeed/core/arguments.h"
#include "lakefeed/sync/parse/parse.h"
#include "lakefeed/sync/transfer/transfer.h"
#include "sync_functions.h"

namespace lakefeed::python {
namespace {

namespace nb = nanobind;

class Job {
 public:
  /// `is_path` says whether `given` names a job file, or is a job as JSON.
  Job(const std::string& given, bool is_path) {
    parsed_ = Call([&](Context& context) {
      auto parsed =
          is_path ? sync::ReadJobFile(given, context) : sync::ParseJob(ParseJson(given), context);
      notices_ = context.notices();
      return parsed;
    });
  }

  std::string Facts() const {
    Names functions;
    for (const sync::TableSpec& spec : parsed_.job.tables) {
      for (const std::string& name : {spec.transform, spec.on_batch}) {
        if (!name.empty()) functions.push_back(name);
      }
    }
    return DumpJson({{"functions", functions},
                     {"folder", parsed_.folder.string()},
                     {"max_workers", OrNull(parsed_.job.max_workers)}});
  }

  /// Gives the result and the summary. `write` gets the progress, and must not raise.
  std::pair<std::string, std::string> Run(const std::string& changes, const nb::handle functions,
                                          const nb::handle write, bool is_terminal) {
    const sync::Job job = Unwrap(Changed(ParseJson(changes)));
    const std::string mode = write.is_none() ? "none" : parsed_.progress_mode;
    Names notices = notices_;
    const sync::JobResult result = Call([&](Context& context) {
      cli::JobProgress progress(mode, is_terminal, [&](std::string_view text) {
        std::ignore = WithGil([&] {
          write(nb::bytes(text.data(), text.size()));
          return Status::OK();
        });
      });
      SetRunning(&context);
      auto outcome = sync::RunJob(job, FunctionsOf(functions), progress.observer(), context);
      SetRunning(nullptr);
      for (std::string& notice : context.notices()) notices.push_back(std::move(notice));
      return outcome;
    });
    Json report = ToJson(result);
    report["notices"] = notices;
    return {DumpJson(report), cli::JobSummary(result, parsed_.verbose)};
  }

  /// From any thread, also before the job runs.
  void Cancel() {
    const std::scoped_lock lock(mutex_);
    cancelled_ = true;
    if (running_ != nullptr) running_->cancellation().Request();
  }

 private:
  Result<sync::Job> Changed(const Json& changes) const {
    Arguments in(changes);
    sync::Job job = parsed_.job;
    job.dry_run = in.Flag("dry_run").value_or(job.dry_run);
    job.retry_failed = in.Flag("retry_failed").value_or(false);
    const auto select = in.List("select");
    if (select && select->empty()) in.Reject("select names no table; leave it out to run all");
    job.select = select.value_or(job.select);
    ARROW_RETURN_NOT_OK(in.Finish());
    return job;
  }

  void SetRunning(Context* context) {
    const std::scoped_lock lock(mutex_);
    running_ = context;
    if (cancelled_ && context != nullptr) context->cancellation().Request();
  }

  sync::ParsedJob parsed_;
  Names notices_;
  std::mutex mutex_;
  Context* running_ = nullptr;
  bool cancelled_ = false;
};

template <Result<int64_t> (&kWork)(const Json&, Context&)>
std::string Transfer(const std::string& arguments) {
  return DumpJson(Call([&](Context& context) -> Result<Json> {
    ARROW_ASSIGN_OR_RAISE(const int64_t rows, kWork(ParseJson(arguments), context));
    return Json{{"rows", rows}, {"notices", context.notices()}};
  }));
}

/// The whole command line, which takes over the process's signals.
int Main(const std::vector<nb::bytes>& arguments, const nb::handle functions) {
  Names words;
  for (const nb::bytes& argument : arguments) words.emplace_back(argument.c_str(), argument.size());
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  const auto functions_for = [&](const std::filesystem::path& folder) {
    return WithGil([&]() -> Result<sync::Functions> {
      functions.attr("folder") = nb::steal(PyUnicode_DecodeFSDefault(folder.c_str()));
      return FunctionsOf(functions);
    });
  };
  const WithoutGil unlocked;
  return cli::Main(static_cast<int>(words.size()), argv.data(), functions_for);
}

}  // namespace

void BindSync(nb::module_& module) {
  nb::class_<Job>(module, "Job")
      .def(nb::init<const std::string&, bool>())
      .def("facts", &Job::Facts)
      .def("run", &Job::Run, nb::arg("changes"), nb::arg("functions"), nb::arg("write").none(),
           nb::arg("is_terminal"))
      .def("cancel", &Job::Cancel);
  module.def("is_database", [](const std::string& endpoint) {
    return Unwrap(sync::ParseEndpoint(ParseJson(endpoint))).engine.has_value();
  });
  module.def("export_rows", Transfer<sync::Export>);
  module.def("import_rows", Transfer<sync::Import>);
  module.def("main", Main);
}

}  // namespace lakefeed::python
