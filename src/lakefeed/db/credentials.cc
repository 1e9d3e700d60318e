#include "lakefeed/db/credentials.h"

#include "lakefeed/core/secrets.h"
#include "lakefeed/core/small_file.h"
#include "lakefeed/core/subprocess.h"

namespace lakefeed::db {
namespace {

constexpr std::chrono::seconds kCommandTimeout(60);
constexpr size_t kMaxSecretBytes = size_t{64} * 1024;

Result<std::string> ReadFile(const std::string& path) {
  if (const auto text = ReadFileStart(path, kMaxSecretBytes + 1)) return *text;
  return Fail(ErrorKind::kUsage, "cannot read '{}'; check the path and its rights", path);
}

// The command and what it prints may hold secrets, so neither is quoted.
Result<std::string> RunCommand(const std::string& command, const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const ProgramOutput done,
                        RunProgram({"/bin/sh", "-c", command}, kCommandTimeout, stop));
  if (done.status == 0) return done.output;
  return Fail(ErrorKind::kUsage, "it ended with status {}; run it by hand to see why", done.status);
}

Result<std::string> OneLine(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text = Strip(text, "\r\n");
  if (text.empty()) return Fail(ErrorKind::kUsage, "it gave nothing");
  if (text.size() > kMaxSecretBytes || Contains(text, '\n') || Contains(text, '\0'))
    return Fail(ErrorKind::kUsage, "it must give the secret alone, as one line of UTF-8");
  return std::string(text);
}

}  // namespace

Status ResolveSecret(StringMap& options, const std::string& name, const Cancellation& stop) {
  const auto file = options.extract(name + "_file");
  const auto command = options.extract(name + "_command");
  if (file.empty() && command.empty()) return Status::OK();
  if (!options[name].empty() || (!file.empty() && !command.empty())) {
    return Fail(ErrorKind::kUsage, "give only one of {0}, {0}_file and {0}_command", name);
  }
  auto secret = file.empty() ? RunCommand(command.mapped(), stop) : ReadFile(file.mapped());
  if (secret.ok()) secret = OneLine(*secret);
  ARROW_RETURN_NOT_OK(About(file.empty() ? command.key() : file.key(), secret.status()));
  RegisterSecret(*secret);
  options[name] = *secret;
  return Status::OK();
}

}  // namespace lakefeed::db
