#include "lakefeed/history/log/backlog.h"

#include <utility>

namespace lakefeed::history {
namespace {

template <typename Plain>
Result<Spill::Block> PutAll(Spill& spill, const std::vector<Plain>& values) {
  if (values.empty()) return Spill::Block();
  return spill.Put({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Plain)});
}

template <typename Plain>
Status GetAll(const Spill& spill, const Spill::Block& block, std::vector<Plain>& values) {
  if (block.size == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto bytes, spill.Get(block));
  const auto* first = bytes->data_as<Plain>();
  values.assign(first, first + (block.size / sizeof(Plain)));
  return Status::OK();
}

}  // namespace

Status Backlog::Put(db::ChangeBatch batch) {
  Held& held = held_.emplace_back(Held{.misfits = std::move(batch.values.misfits)});
  ARROW_ASSIGN_OR_RAISE(held.changes, PutAll(*spill_, batch.changes));
  ARROW_ASSIGN_OR_RAISE(held.omissions, PutAll(*spill_, batch.omissions));
  if (!batch.values.rows) return Status::OK();
  if (!rows_) rows_ = std::make_unique<RowSpool>(spill_, batch.values.rows->schema());
  ARROW_ASSIGN_OR_RAISE(held.first_row, rows_->Put(*batch.values.rows));
  return Status::OK();
}

Result<db::ChangeBatch> Backlog::Get(size_t index) const {
  const Held& held = held_[index];
  db::ChangeBatch batch{.values = {.misfits = held.misfits}};
  ARROW_RETURN_NOT_OK(GetAll(*spill_, held.changes, batch.changes));
  ARROW_RETURN_NOT_OK(GetAll(*spill_, held.omissions, batch.omissions));
  if (held.first_row) {
    ARROW_ASSIGN_OR_RAISE(batch.values.rows, rows_->BatchAt(*held.first_row));
  }
  return batch;
}

}  // namespace lakefeed::history
