#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/row_spool.h"

namespace lakefeed::delta {

enum class Sign : uint8_t { kMinus, kPlus };

/// Collects rows with signed weights in scratch space, and cancels those of opposite sign that are
/// the same. What is left keeps its order, so files written from it have narrow statistics.
class Netter {
 public:
  Netter(SchemaPtr schema, const Budget& budget);

  const SchemaPtr& schema() const { return schema_; }

  Status Add(const BatchPtr& rows, std::span<const int64_t> weights);
  Status Add(const BatchPtr& rows, Sign sign);

  /// Call it once, after the last Add and before reading.
  Status Cancel(const Cancellation& cancellation);

  /// The rows that are left with this sign, each copy counted.
  int64_t total(Sign sign) const { return SideOf(sign).total; }

  using Visit = std::function<Status(const BatchPtr& rows, std::span<const int64_t> counts)>;
  Status ForEachCounted(Sign sign, const Visit& visit) const;

  /// The same with a row for each copy. This must outlive the reader.
  ReaderPtr Read(Sign sign) const;

 private:
  /// In `rows`, the schema's columns are followed by a row's count and its number.
  struct Side {
    std::unique_ptr<RowSpool> rows;
    int64_t total = 0;
    RowSet cancelled;
    std::unordered_map<int64_t, int64_t> lowered;  ///< The counts of rows cancelled in part.

    void Lower(int64_t number, int64_t count, int64_t by);
  };
  struct Counted;
  using Parts = std::vector<std::unique_ptr<RowSpool>>;

  const Side& SideOf(Sign sign) const { return sides_[static_cast<size_t>(sign)]; }
  Status Put(Sign sign, const BatchPtr& rows, const std::vector<int64_t>& counts);
  Counted Unpack(const BatchPtr& stored) const;
  Result<Counted> Remaining(const Side& side, const BatchPtr& stored) const;
  Result<Parts> Split(const RowSpool& rows, size_t count, const Cancellation& cancellation) const;
  Status CancelPart(Side& small, const RowSpool& small_rows, Side& large,
                    const RowSpool& large_rows, const Cancellation& cancellation) const;

  SchemaPtr schema_;
  SchemaPtr stored_schema_;
  Budget budget_;
  std::array<Side, 2> sides_;
};

}  // namespace lakefeed::delta
