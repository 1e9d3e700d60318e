#pragma once

#include <optional>
#include <string>

#include "lakefeed/core/json.h"
#include "lakefeed/db/engine.h"

namespace lakefeed::db {

/// Checks that `where` is one condition, and puts each of `parameters` in the place of a `?`, as a
/// literal of the engine; an empty engine is lakefeed's own SQL. A parameter is a JSON scalar, or
/// {"kind": "datetime" | "date" | "time" | "decimal" | "bytes", "value": text, in hex for bytes}.
Result<std::string> BindFilter(std::optional<Engine> engine, const std::string& where,
                               const Json& parameters);

/// The same for a whole query, which may have comments.
Result<std::string> BindQuery(Engine engine, const std::string& query, const Json& parameters);

}  // namespace lakefeed::db
