#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "lakefeed/core/row_spool.h"
#include "lakefeed/db/change_log.h"

namespace lakefeed::history {

/// Batches of changes that wait in scratch space, and can be read in any order.
class Backlog {
 public:
  explicit Backlog(std::shared_ptr<Spill> spill) : spill_(std::move(spill)) {}

  size_t size() const { return held_.size(); }
  Status Put(db::ChangeBatch batch);
  Result<db::ChangeBatch> Get(size_t index) const;

 private:
  struct Held {
    std::optional<int64_t> first_row;
    Spill::Block changes;
    Spill::Block omissions;
    std::vector<db::Misfit> misfits;
  };

  std::shared_ptr<Spill> spill_;
  std::unique_ptr<RowSpool> rows_;
  std::vector<Held> held_;
};

}  // namespace lakefeed::history
