#pragma once

#include "lakefeed/core/text.h"

namespace lakefeed::expr {

/// The SQL that an Expression reads as exactly `text`.
inline std::string TextLiteral(std::string_view text) {
  return Quote(ReplaceAll(text, "\\", "\\\\"), '\'');
}

}  // namespace lakefeed::expr
