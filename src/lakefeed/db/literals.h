#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lakefeed/db/engine.h"

// Values as SQL that means the same under every setting of a server. An empty engine is lakefeed's
// own SQL. Each that can be empty is so if its argument is not such a value.

namespace lakefeed::db {

std::string TextLiteral(std::optional<Engine> engine, std::string_view text);

/// The same, with no character of `text` to be seen. For PostgreSQL and MySQL.
std::string EncodedTextLiteral(Engine engine, std::string_view text);

/// Whether a database of unknown kind would read the text's literal rightly.
bool IsPortableText(std::string_view text);

/// Exact, so without an exponent.
std::optional<std::string> NumberLiteral(std::string_view text);

/// Of a finite number.
std::string FloatLiteral(std::optional<Engine> engine, double value);

std::optional<std::string> BytesLiteral(std::optional<Engine> engine, std::string_view hex);

/// Of an ISO 8601 date, with an optional time and zone.
std::optional<std::string> TimeLiteral(std::optional<Engine> engine, std::string_view text);

}  // namespace lakefeed::db
