#pragma once

#include <optional>
#include <string>

#include "lakefeed/db/engine.h"
#include "lakefeed/db/source.h"

namespace lakefeed::db {

/// How to read one source from several processes.
struct Slicing {
  Names conditions = {""};  ///< For ScanRequest::slice. Each row meets one.
  std::string snapshot;     ///< For Selector::snapshot. Empty if each reader has its own.
  bool by_key = false;      ///< No row can move to another slice and keep its declared key.
};

struct SliceRequest {
  int count = 1;
  std::optional<int> column;    ///< To take ranges of, in place of the database's best way.
  bool source_outlives = true;  ///< It stays open while the slices are read.
};

/// Gives fewer slices than asked for if the source cannot be cut so finely.
Result<Slicing> Slice(Source& source, Engine engine, const SliceRequest& request);

}  // namespace lakefeed::db
