#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lakefeed/files/input.h"
#include "lakefeed/files/xlsx/shared_strings.h"
#include "lakefeed/files/xlsx/xml_part.h"

namespace lakefeed::files::xlsx {

/// What a cell's format makes of its number.
enum class Shown : uint8_t { kNumber, kDate, kDateTime, kClock, kElapsed };

/// What it takes to read the cells of one sheet.
struct Workbook {
  InputFile file;
  std::string sheet_name;
  std::string sheet_part;
  bool counts_from_1904 = false;
  std::vector<Shown> styles;
  std::unique_ptr<SharedStrings> strings;
};

/// For the sheet that `options` names, or else the first that is not hidden.
Result<std::shared_ptr<Workbook>> OpenWorkbook(const InputFile& file, const InputOptions& options,
                                               Context& context);

/// Adds an element's text to `out` if it is a run of a string, and not a guide to pronouncing it.
Status CollectText(const Element& element, std::string_view text, std::string& out);

}  // namespace lakefeed::files::xlsx
