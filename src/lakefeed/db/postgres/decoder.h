#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "lakefeed/db/postgres/types.h"

namespace lakefeed::db::postgres {

/// Appends values in the server's binary format to one Arrow builder, which must outlive it.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// A value that does not fit appends nothing, and gives ErrorKind::kData with what it is.
  virtual Status Append(std::string_view cell) = 0;

  /// What Append would return.
  virtual Status Check(std::string_view cell) const = 0;
};

std::unique_ptr<Decoder> MakeDecoder(const Selection& selection, arrow::ArrayBuilder& builder);

/// The transaction ids that bound a snapshot, with their epoch.
struct XidRange {
  int64_t oldest_running = 0;
  int64_t next = 0;
};

/// Turns `xmin` into a row version that stays exact when the 32-bit counter wraps.
std::unique_ptr<Decoder> MakeRowVersionDecoder(XidRange snapshot, arrow::ArrayBuilder& builder);

}  // namespace lakefeed::db::postgres
