#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "lakefeed/db/postgres/types.h"

namespace lakefeed::db::postgres {

constexpr size_t kMaxBlockRows = 256;

/// One column of a block of rows. A NULL is a cell without data. The kCopySlack bytes after each
/// cell must be readable.
struct Cells {
  const std::string_view* first;
  size_t stride;
  size_t count;  ///< At most kMaxBlockRows.

  std::string_view operator[](size_t row) const { return first[row * stride]; }
};

using OnMisfit = std::function<void(size_t row, std::string what)>;

/// Appends values in the server's binary format to one Arrow builder, which must outlive it.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// A value that does not fit appends nothing, and gives ErrorKind::kData with what it is.
  virtual Status Append(std::string_view cell) = 0;

  /// Appends many values, with NULL for each that does not fit.
  virtual Status AppendAll(Cells cells, const OnMisfit& on_misfit) = 0;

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
