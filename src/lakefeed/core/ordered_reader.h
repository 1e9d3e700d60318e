#pragma once

#include <cstdint>
#include <functional>

#include "lakefeed/core/batch.h"

namespace lakefeed {

/// Gives the next stream to read, or null when there are no more. Called by one thread at a time.
using NextStream = std::function<Result<ReaderPtr>()>;

/// The batches of all streams in order. `workers` threads read ahead, holding about
/// `buffer_bytes` between them. They start with the first read and end with the reader.
ReaderPtr ReadInOrder(SchemaPtr schema, NextStream next_stream, int workers, int64_t buffer_bytes);

}  // namespace lakefeed
