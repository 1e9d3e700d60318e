#pragma once

#include <memory>
#include <string>

#include "lakefeed/db/postgres/row_decoder.h"
#include "lakefeed/db/postgres/snapshot.h"
#include "lakefeed/db/source.h"

namespace lakefeed::db::postgres {

/// Runs the COPY statements in `slices`, each once, over `count` streams. The first stream uses
/// `leader`. The others join its snapshot if and when they can, and are not waited for: a full
/// pool or a refused lock only makes the scan slower.
Result<RowStreams> CopyStreams(Connection& leader, const RowLayout& layout, Names slices, int count,
                               const SharedSnapshot& snapshot);

/// Runs one SELECT, since COPY cannot take parameters.
Result<std::unique_ptr<RowStream>> SelectStream(Connection& connection, const RowLayout& layout,
                                                const std::string& sql, const Names& parameters);

}  // namespace lakefeed::db::postgres
