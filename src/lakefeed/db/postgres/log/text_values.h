#pragma once

#include <string>
#include <string_view>

#include "lakefeed/db/postgres/types.h"

namespace lakefeed::db::postgres {

/// Appends to `out` the binary form of a value that the server printed, so that one set of decoders
/// judges both forms. Types that are stored as their text pass through. False if `text` is not
/// such a value.
bool TextToBinary(Wire wire, bool is_array, std::string_view text, std::string& out);

}  // namespace lakefeed::db::postgres
