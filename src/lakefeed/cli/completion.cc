#include "lakefeed/cli/completion.h"

#include <algorithm>
#include <ranges>

namespace lakefeed::cli {
namespace {

constexpr const char* kBash = R"sh(_lakefeed() {
  local current=$2 previous=$3 command= word words=
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word == -* ]] || { command=$word; break; }
  done
  # Bash makes three words of --flag=value.
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD-2]}
  # No choices are offered for what may be a path, so that Bash offers files.
  case "$command $previous $current" in
@CASES@  esac
  COMPREPLY=($(compgen -W "$words" -- "$current"))
  [[ -z $words ]] || compopt +o default
}
complete -o default -F _lakefeed lakefeed
)sh";

constexpr const char* kZsh = R"sh(#compdef lakefeed
_lakefeed() {
  local context state state_descr line
  local -A opt_args
  local -a commands=(@COMMANDS@
  )
  _arguments --help --json --version '1: :{_describe command commands}' '*:: :->rest' && return
  [[ $state == rest ]] || return
  case $words[1] in
@CASES@  esac
}
if [[ $funcstack[1] == _lakefeed ]]; then _lakefeed "$@"; else compdef _lakefeed lakefeed; fi
)sh";

Names Split(std::string_view text, char separator) {
  Names parts;
  for (const auto part : std::views::split(text, separator))
    parts.emplace_back(Strip(std::string_view(part.begin(), part.end())));
  return parts;
}

Names Spellings(const Flag& flag) { return Split(ReplaceAll(flag.spelling, "!", ""), ','); }

std::string WithoutRemarks(std::string text) {
  for (size_t open = text.find('('); open != std::string::npos; open = text.find('('))
    text.erase(open, text.find(')', open) - open + 1);
  return text;
}

bool AreChoices(const Names& words) {
  return words.size() > 1 && std::ranges::all_of(words, [](const std::string& word) {
           return word.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
         });
}

/// What a placeholder such as "ntz|utc" lists, or a help text such as "a (default), b or c".
std::string Choices(const Flag& flag) {
  const std::string help = WithoutRemarks(flag.help);
  const std::string list = ReplaceAll(help.substr(help.rfind(':') + 1), " or ", ",");
  for (const Names& words : {Split(flag.placeholder, '|'), Split(list, ',')}) {
    if (AreChoices(words)) return Join(words, " ");
  }
  return "";
}

bool TakesPath(const Flag& flag) {
  return flag.kind == Flag::Kind::kPositional || flag.placeholder == "FILE" ||
         flag.placeholder == "PATH";
}

Flags FlagsOf(const Command& command) {
  return command.flags +
         Flags{Switch("--json", "Print the result as JSON"), Switch("--help", "Print the help")};
}

/// The branches for a flag's value, for a flag's name, and for a positional argument.
std::string BashCases(const Command& command) {
  std::string values;
  std::string positional;
  Names names;
  for (const Flag& flag : FlagsOf(command)) {
    const std::string choices = Choices(flag);
    if (flag.kind == Flag::Kind::kPositional) {
      if (!choices.empty())
        positional = fmt::format("    '{} '*) words='{}' ;;\n", command.name, choices);
      continue;
    }
    for (const std::string& name : Spellings(flag)) {
      names.push_back(name);
      if (flag.kind == Flag::Kind::kSwitch) continue;
      const std::string words = choices.empty() && !TakesPath(flag) ? " " : choices;
      values += fmt::format("    '{} {} '*) words='{}' ;;\n", command.name, name, words);
    }
  }
  return fmt::format("{}    '{} '*' -'*) words='{}' ;;\n{}", values, command.name, Join(names, " "),
                     positional);
}

std::string BashScript(const std::vector<Command>& commands) {
  std::string cases;
  Names names;
  for (const Command& command : commands) {
    cases += BashCases(command);
    names.push_back(command.name);
  }
  cases += "    ' '*' -'*) words='--help --json --version' ;;\n";
  cases += fmt::format("    ' '*) words='{}' ;;\n", Join(names, " "));
  return ReplaceAll(kBash, "@CASES@", cases);
}

std::string ShellWord(std::string_view text) { return "'" + ReplaceAll(text, "'", "'\\''") + "'"; }

std::string ZshEscaped(std::string text) {
  for (const std::string_view special : {"\\", "[", "]", ":"})
    text = ReplaceAll(text, special, fmt::format("\\{}", special));
  return text;
}

/// In the language of `_arguments`.
Names ZshSpecifications(const Flag& flag) {
  std::string action = TakesPath(flag) ? "_files" : " ";
  if (const std::string choices = Choices(flag); !choices.empty()) action = "(" + choices + ")";
  if (flag.kind == Flag::Kind::kPositional) return {fmt::format(":{}:{}", flag.spelling, action)};
  const bool repeats = flag.kind == Flag::Kind::kRepeated || flag.kind == Flag::Kind::kAssignment;
  const std::string value = flag.kind == Flag::Kind::kSwitch
                                ? ""
                                : fmt::format(":{}:{}", ZshEscaped(flag.placeholder), action);
  Names specifications;
  for (const std::string& name : Spellings(flag)) {
    const bool takes_equals = !value.empty() && name.starts_with("--");
    specifications.push_back(fmt::format("{}{}{}[{}]{}", repeats ? "*" : "", name,
                                         takes_equals ? "=" : "", ZshEscaped(flag.help), value));
  }
  return specifications;
}

std::string ZshScript(const std::vector<Command>& commands) {
  std::string summaries;
  std::string cases;
  for (const Command& command : commands) {
    summaries += "\n    " + ShellWord(command.name + ":" + command.summary);
    cases += fmt::format("    {}) _arguments", command.name);
    for (const Flag& flag : FlagsOf(command)) {
      for (const std::string& specification : ZshSpecifications(flag))
        cases += " \\\n      " + ShellWord(specification);
    }
    cases += " ;;\n";
  }
  return ReplaceAll(ReplaceAll(kZsh, "@COMMANDS@", summaries), "@CASES@", cases);
}

Result<int> PrintScript(const std::vector<Command>& commands, const Invocation& call) {
  ARROW_RETURN_NOT_OK(call.Require({"shell"}));
  const std::string shell = StringMember(call.arguments, "shell").value_or("");
  if (shell != "bash" && shell != "zsh")
    return Fail(ErrorKind::kUsage, "SHELL must be bash or zsh, not '{}'", Excerpt(shell));
  const std::string script = shell == "bash" ? BashScript(commands) : ZshScript(commands);
  Print(call.json ? DumpJson({{"shell", shell}, {"script", script}}) + "\n" : script);
  return 0;
}

}  // namespace

Command CompletionCommand(const std::vector<Command>& commands) {
  return {"completion",
          "Print the script that completes commands and flags in a shell",
          {Positional("SHELL", "bash or zsh")},
          {"lakefeed completion bash > ~/.local/share/bash-completion/completions/lakefeed",
           "source <(lakefeed completion zsh)"},
          [&commands](Invocation& call) { return PrintScript(commands, call); }};
}

}  // namespace lakefeed::cli
