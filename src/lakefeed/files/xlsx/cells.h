#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// What the reader and the writer must agree on.
namespace lakefeed::files::xlsx {

constexpr std::string_view kNamespace = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";

constexpr int64_t kMaxRows = 1'048'576;
constexpr int kMaxColumns = 16'384;
constexpr int64_t kMaxCellUnits = 32'767;  ///< Of UTF-16.

/// 1970-01-01 as a sheet counts days. The count is off by one before kFirstSureDay, since it
/// takes 1900 for a leap year.
constexpr int64_t kUnixEpochDay = 25'569;
constexpr int64_t kFirstSureDay = 61;
constexpr int64_t kMillisPerDay = 86'400'000;

/// "A" for column 0.
std::string ColumnLetters(size_t column);

/// Appends `text` as XML, with `_xHHHH_` for what XML cannot hold.
void AppendEscaped(std::string_view text, std::string& out);

/// Appends `text` with its `_xHHHH_` resolved.
void AppendUnescaped(std::string_view text, std::string& out);

}  // namespace lakefeed::files::xlsx
