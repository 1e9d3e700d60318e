#include <filesystem>
#include <fstream>

#include "lakefeed/cli/sync_command.h"
#include "lakefeed/sync/starter.h"

namespace lakefeed::cli {
namespace {

Result<int> RunInit(Invocation& call) {
  ARROW_RETURN_NOT_OK(call.Require({"source"}));
  const auto text = [&](const char* key, const char* fallback) {
    return StringMember(call.arguments, key).value_or(fallback);
  };
  const std::string path = text("output", "job.yaml");
  std::error_code ignored;
  if (path != "-" && std::filesystem::exists(path, ignored))
    return Fail(ErrorKind::kUsage, "{} is there already; name another file with -o", path);
  ARROW_ASSIGN_OR_RAISE(
      const std::string job,
      sync::StarterJob(text("source", ""), text("root", "lake"),
                       StringsOf(Member(call.arguments, "schema")), call.context));
  if (path == "-") {
    Print(call.json ? DumpJson({{"job", job}}) + "\n" : ForStandardOutput(job));
    return 0;
  }
  if (std::ofstream file(path); !(file << job << std::flush))
    return Fail(ErrorKind::kFailed, "cannot write {}; check its folder and your rights", path);
  Print(call.json
            ? DumpJson({{"output", path}}) + "\n"
            : fmt::format("Wrote {0}. Read it, then run: lakefeed sync {0}\n", Printable(path)));
  return 0;
}

}  // namespace

Command InitCommand() {
  return {"init",
          "Write a commented job file for a database's tables",
          {Positional("SOURCE",
                      "A URL, a connection string, or an environment variable that holds one"),
           Positional("ROOT", "The job's target (default: the folder lake)"),
           Repeated("--schema", "schema", "NAME", "Only the tables of this schema"),
           Value("-o,--output", "FILE", "The file to write, or - to print it (default: job.yaml)")},
          {"lakefeed init SHOP_URL",
           "lakefeed init SHOP_URL s3://lake/shop --schema sales -o sales.yaml"},
          RunInit};
}

}  // namespace lakefeed::cli
