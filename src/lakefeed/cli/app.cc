#include "lakefeed/cli/app.h"

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <utility>

#include <CLI/CLI.hpp>

#include "lakefeed/cli/changes_command.h"
#include "lakefeed/cli/command.h"
#include "lakefeed/cli/completion.h"
#include "lakefeed/cli/root_commands.h"
#include "lakefeed/cli/sql_commands.h"
#include "lakefeed/cli/transfer_commands.h"
#include "lakefeed/core/stop_scope.h"
#include "lakefeed/core/version.h"

namespace lakefeed::cli {
namespace {

constexpr int kHelpColumn = 32;

Context& TheContext() {
  static Context context;
  return context;
}

// The first signal asks for a clean stop. The handler then resets, so a second one kills.
void StopOnSignals() {
  TheContext();
  struct sigaction action{};
  action.sa_handler = [](int) { TheContext().cancellation().Request(); };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // Past a limit on file size, a write should fail like one to a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
}

Json Assignments(const Flag& flag, const Names& pairs) {
  Json object = Json::object();
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos)
      throw CLI::ValidationError(flag.spelling, "write it as " + flag.placeholder);
    object[std::string(Strip(pair.substr(0, equals)))] =
        Strip(std::string_view(pair).substr(equals + 1));
  }
  return object;
}

void Declare(CLI::App& app, const Flag& flag, Json& arguments) {
  const auto store = [&arguments, key = flag.key](const auto& value) { arguments[key] = value; };
  if (flag.kind == Flag::Kind::kSwitch) {
    app.add_flag_function(flag.spelling, [store](int64_t count) { store(count > 0); }, flag.help);
  } else if (flag.kind == Flag::Kind::kAssignment) {
    const auto assign = [store, flag](const Names& pairs) { store(Assignments(flag, pairs)); };
    app.add_option_function<Names>(flag.spelling, assign, flag.help)
        ->allow_extra_args(false)
        ->option_text(flag.placeholder);
  } else if (flag.kind == Flag::Kind::kRepeated) {
    app.add_option_function<Names>(flag.spelling, store, flag.help)
        ->allow_extra_args(false)
        ->option_text(flag.placeholder);
  } else {
    app.add_option_function<std::string>(flag.spelling, store, flag.help)
        ->option_text(flag.placeholder.empty() ? " " : flag.placeholder);
  }
}

int Report(const Status& failure, bool json) {
  const std::string message = UserMessage(failure);
  const ErrorKind kind = KindOf(failure);
  std::fputs(("lakefeed: " + message + "\n").c_str(), stderr);
  if (json) Print(DumpJson({{"error", message}, {"error_kind", KindName(kind)}}) + "\n");
  return ExitCode(kind);
}

int Run(const Command& command, Invocation& invocation) {
  const StopScope scope(&invocation.context.cancellation());
  const Result<int> status = CatchExceptions([&] { return command.run(invocation); });
  invocation.ShowNotices();
  if (!status.ok()) return Report(status.status(), invocation.json);
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return *status;
  return Report(Fail(ErrorKind::kFailed, "cannot write to standard output"), false);
}

int Dispatch(int argc, char** argv, const FunctionsFor& functions_for) {
  // Only for the widths of characters; nothing that is parsed or printed follows the locale.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  StopOnSignals();
  std::vector<Command> commands = {DemoCommand(),   LoadCommand(),    VerifyCommand(),
                                   ReadCommand(),   InfoCommand(),    HistoryCommand(),
                                   DoctorCommand(), DropSlotCommand()};
  commands.insert(commands.begin() + 2,
                  {SyncCommand(Names(argv + 1, argv + argc), functions_for), InitCommand()});
  for (Command& command : RootCommands()) commands.push_back(std::move(command));
  commands.push_back(ChangeFeedCommand());
  commands.insert(commands.end(), {SqlCommand(), StreamCommand()});
  for (Command& command : ChangeCommands()) commands.push_back(std::move(command));
  commands.insert(commands.end(), {ImportCommand(), ExportCommand(), CompletionCommand(commands)});
  for (Command& command : commands) {
    if (std::ranges::count(command.flags, TargetArgument().key, &Flag::key) > 0)
      command.flags.push_back(StorageFlag());
  }
  Invocation invocation{Json::object(), false, TheContext()};
  CLI::App app("Keeps Delta Lake tables in step with SQL databases, and records every change.",
               "lakefeed");
  app.get_formatter()->column_width(kHelpColumn);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.set_version_flag("--version", fmt::format("lakefeed {}", kVersion));
  app.require_subcommand(0, 1);
  app.add_flag("--json", invocation.json, "Print the result as JSON");
  for (const Command& command : commands) {
    CLI::App& sub = *app.add_subcommand(command.name, command.summary)->group("Commands");
    for (const Flag& flag : command.flags) Declare(sub, flag, invocation.arguments);
    sub.add_flag("--json", invocation.json, "Print the result as JSON");
    sub.footer("Examples:\n  " + Join(command.examples, "\n  "));
  }
  app.footer(
      "Examples:\n  lakefeed demo\n  lakefeed load postgresql://me@db/shop public.orders "
      "lake/orders\n"
      "  lakefeed read lake/orders --as-of 2025-03-31\n\n"
      "Exit status: 0 done, 1 failed, 2 bad usage or configuration, 3 a check found a difference,\n"
      "75 worth retrying, 130 interrupted.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& shown) {
    return app.exit(shown);
  } catch (const CLI::ParseError& error) {
    Names words(argv, argv + argc);
    // One word may begin with another.
    std::ranges::sort(words, std::greater(), &std::string::size);
    std::string message = error.what();
    // The parser repeats stray arguments, and a KEY=VALUE may be a credential.
    for (const std::string& word : words) {
      const size_t equals = word.find('=');
      if (equals != std::string::npos)
        message = ReplaceAll(message, word, fmt::format("{}=***", word.substr(0, equals)));
    }
    return Report(Fail(ErrorKind::kUsage, "{}; see --help", message), Contains(words, "--json"));
  }
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name)) return Run(command, invocation);
  }
  std::fputs(app.help().c_str(), stderr);
  return ExitCode(ErrorKind::kUsage);
}

}  // namespace

int Main(int argc, char** argv, const FunctionsFor& functions_for) {
  const auto status =
      CatchExceptions([&]() -> Result<int> { return Dispatch(argc, argv, functions_for); });
  return status.ok() ? *status : Report(status.status(), false);
}

}  // namespace lakefeed::cli
