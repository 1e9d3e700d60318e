#pragma once

#include <string>
#include <string_view>

#include "lakefeed/core/budget.h"
#include "lakefeed/sync/parse/node.h"

// YAML and JSON as one kind of tree. Both libraries call back and stop only on an exception, so a
// mistake is thrown.
namespace lakefeed::sync {

constexpr size_t kMaxJobBytes = 16 * kMiB;
constexpr std::string_view kJobTooLarge =
    "the job is over the limit of 16 MiB, with its aliases expanded; use patterns, or split it";

/// Throws the mistake. Line zero stands for none.
[[noreturn]] void Abandon(int line, std::string_view message);

/// With its aliases expanded.
Node ParseYaml(const std::string& text);
Node ParseJsonText(const std::string& text, bool with_lines);

}  // namespace lakefeed::sync
