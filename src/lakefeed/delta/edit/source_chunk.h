#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/core/key_codec.h"
#include "lakefeed/core/row_spool.h"

namespace lakefeed::delta {

/// Which column of a merge's source is compared with which of the target.
struct JoinKey {
  std::vector<int> source_columns;
  std::vector<int> target_columns;
  SchemaPtr fields;  ///< The target's.
};

/// A share of a merge's source that fits in memory, with a hash table on its key. Rows with equal
/// keys are always in the same share. A key with a NULL in it matches nothing.
class SourceChunk {
 public:
  static constexpr int32_t kNone = -1;

  /// Share number `part` of `parts`.
  static Result<SourceChunk> Read(const RowSpool& source, const JoinKey& key, uint64_t part,
                                  uint64_t parts);

  const BatchPtr& rows() const { return rows_; }
  const BatchPtr& key_values() const { return key_values_; }

  /// For each of `keys`, the first row that has it, or kNone.
  std::vector<int32_t> Find(const EncodedKeys& keys, int64_t count) const;
  int32_t NextWithSameKey(int32_t row) const { return next_[row]; }

  /// SQL that holds for every target row that can match. Empty if nothing is known.
  std::string KeyRange() const;

 private:
  void Index();

  BatchPtr rows_;
  BatchPtr key_values_;
  EncodedKeys keys_;
  std::vector<uint64_t> slots_;  ///< The top half of a key's hash, and its first row plus one.
  std::vector<int32_t> next_;
};

}  // namespace lakefeed::delta
