#pragma once

#include <string>
#include <string_view>

#include "lakefeed/db/engine.h"

namespace lakefeed::sync {

struct WrittenName {
  db::TableName table;
  bool is_pattern = false;  ///< It has a wildcard outside quotes.
};

/// Splits "schema.table" at the first dot outside quotes. A part may be in "", [] or ``.
WrittenName SplitName(std::string_view text);

/// "schema.table", or just the table. Parts that SplitName would misread are quoted.
std::string DisplayName(const db::TableName& table);

/// `*` stands for any text and `?` for one character. Letter case does not matter.
bool Matches(std::string_view pattern, std::string_view name);

/// Whether no schema or table is kept under that name.
bool IsReservedFolder(std::string_view folder);

/// One folder's name, whatever `name` has. A byte that paths, URLs or readers would take for
/// something else becomes `~` and two hex digits.
std::string FolderFor(std::string_view name);
std::string NameOfFolder(std::string_view folder);

/// ROOT/schema/table, or ROOT/table.
std::string LocationOf(const std::string& root, const db::TableName& table);

/// Equal for most ways to write one location.
std::string NormalLocation(const std::string& location);

/// The table of runs of the jobs that write to ROOT.
std::string RunsOf(const std::string& root);

}  // namespace lakefeed::sync
