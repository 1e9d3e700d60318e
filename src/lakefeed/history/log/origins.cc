#include "lakefeed/history/log/origins.h"

#include <algorithm>
#include <set>
#include <utility>

#include "lakefeed/core/convert.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/format/stored_masks.h"
#include "lakefeed/history/log/earlier_rows.h"

namespace lakefeed::history {
namespace {

using db::ChangeKind;

constexpr int64_t kBytesPerOrigin = 400;

}  // namespace

Result<KeyedChanges> KeyedChanges::Make(const Plan& plan, const Backlog& backlog, size_t index) {
  KeyedChanges changes;
  ARROW_ASSIGN_OR_RAISE(changes.batch, backlog.Get(index));
  if (changes.rows() == 0) return changes;
  ARROW_ASSIGN_OR_RAISE(changes.keys, StoredKeys(plan, changes.batch.values, plan.key));
  return changes;
}

std::span<const db::Omission> KeyedChanges::OmissionsOf(int64_t row) const {
  return std::ranges::equal_range(batch.omissions, row, {}, &db::Omission::row);
}

std::string_view KeyedChanges::OriginOf(int64_t row) const {
  return keys[batch.changes[row].kind == ChangeKind::kMove ? row - 1 : row];
}

Result<size_t> Origins::Prepare(const Backlog& backlog, size_t begin) {
  const Workspace& workspace = sources_.session.workspace;
  std::set<int> columns;
  int64_t bytes = 0;
  size_t end = begin;
  for (; end < backlog.size() && bytes < workspace.budget.shared_table_bytes(); ++end) {
    ARROW_ASSIGN_OR_RAISE(const auto changes, KeyedChanges::Make(sources_.plan, backlog, end));
    for (const db::Omission& omission : changes.batch.omissions) {
      const std::string_view key = changes.OriginOf(omission.row);
      if (origins_.try_emplace(std::string(key)).second)
        bytes += kBytesPerOrigin + (4 * std::ssize(key));
      columns.insert(omission.column);
    }
  }
  if (origins_.empty()) return end;
  columns_.assign(columns.begin(), columns.end());
  ARROW_RETURN_NOT_OK(TakeEarlierChanges());
  for (size_t index = begin; index < backlog.size(); ++index) {
    ARROW_RETURN_NOT_OK(workspace.context.cancellation().Check());
    ARROW_ASSIGN_OR_RAISE(const auto changes, KeyedChanges::Make(sources_.plan, backlog, index));
    ARROW_RETURN_NOT_OK(Survey(changes));
  }
  ARROW_RETURN_NOT_OK(LookUp());
  return end;
}

Origins::Origin* Origins::Find(std::string_view key) {
  const auto found = origins_.find(std::string(key));
  return found == origins_.end() ? nullptr : &found->second;
}

Result<BatchPtr> Origins::Get(std::string_view key) const {
  const std::optional<int64_t>& values = origins_.at(std::string(key)).values;
  return values ? values_->BatchAt(*values) : BatchPtr();
}

Status Origins::Set(std::string_view key, const BatchPtr& values) {
  std::optional<int64_t>& held = Find(key)->values;
  held.reset();
  if (!values) return Status::OK();
  if (!values_)
    values_ = std::make_unique<RowSpool>(sources_.session.workspace.spill, values->schema());
  ARROW_ASSIGN_OR_RAISE(held, values_->Put(*values));
  return Status::OK();
}

Status Origins::SetStored(std::string_view key, const arrow::RecordBatch& stored_row) {
  arrow::FieldVector fields;
  arrow::ArrayVector values;
  for (const int column : columns_) {
    const TypePtr type = sources_.plan.columns[column].source.value_or(db::ScanColumn()).type;
    const ArrayPtr stored = stored_row.column(column);
    const auto converted = sources_.plan.columns[column].mask == Mask::kHash
                               ? AsAlreadyHashed(*stored, type).Map([](ArrayPtr marked) {
                                   return Converted{std::move(marked)};
                                 })
                               : Convert(stored, type);
    if (!converted.ok() || !converted->misfit_rows.empty()) return Set(key, nullptr);
    fields.push_back(arrow::field("", type));
    values.push_back(converted->values);
  }
  return Set(key, arrow::RecordBatch::Make(arrow::schema(std::move(fields)), 1, std::move(values)));
}

Status Origins::TakeEarlierChanges() {
  return ForEachBatch(*sources_.earlier_changes.Read(), [&](const BatchPtr& batch) -> Status {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr key_columns, batch->SelectColumns(sources_.plan.key));
    const EncodedKeys keys(key_columns->columns(), batch->num_rows());
    const ArrayPtr deleted = batch->GetColumnByName(kDeletedColumn);
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      Origin* origin = Find(keys[row]);
      if (origin == nullptr) continue;
      origin->changed_earlier = true;
      ARROW_RETURN_NOT_OK(IsTrue(*deleted, row) ? Set(keys[row], nullptr)
                                                : SetStored(keys[row], *batch->Slice(row, 1)));
    }
    return sources_.session.workspace.context.cancellation().Check();
  });
}

Status Origins::Survey(const KeyedChanges& changes) {
  if (changes.rows() == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const BatchPtr raw,
                        changes.batch.values.rows->SelectColumns(sources_.plan.key));
  const EncodedKeys raw_keys(raw->columns(), raw->num_rows());
  for (int64_t row = 0; row < changes.rows(); ++row) {
    Origin* origin = Find(changes.keys[row]);
    if (origin == nullptr) continue;
    const db::Change& change = changes.batch.changes[row];
    uint64_t omitted = 0;
    if (change.kind == ChangeKind::kUpdate && change.position < sources_.end_position &&
        columns_.size() <= 64) {
      for (const db::Omission& omission : changes.OmissionsOf(row)) {
        const auto column = std::ranges::find(columns_, omission.column);
        if (column != columns_.end()) omitted |= uint64_t{1} << (column - columns_.begin());
      }
    }
    if (!std::exchange(origin->seen, true)) {
      origin->needed = change.kind == ChangeKind::kDelete || !changes.OmissionsOf(row).empty();
      origin->needed &= change.kind != ChangeKind::kMove;
      origin->always_omitted = omitted;
      origin->raw_key = raw_keys[row];
    }
    if ((origin->always_omitted & ~omitted) != 0) origin->always_omitted = 0;
    origin->last_writer = change.writer;
  }
  return Status::OK();
}

// The source finds a row by its index, whatever the table's size. Its values are the right ones if
// no change that we have seen touched them, and its version shows that there was no other.
Status Origins::LookUp() {
  const Session& session = sources_.session;
  const Plan& plan = sources_.plan;
  Names keys;
  for (const auto& [key, origin] : origins_) {
    if (origin.needed && !origin.values && origin.always_omitted != 0)
      keys.push_back(origin.raw_key);
  }
  ARROW_RETURN_NOT_OK(FetchPresentRows(
      session, plan, sources_.fingerprint, keys, columns_,
      [&](std::string_view key, uint32_t writer, const BatchPtr& row) {
        const Origin* origin = Find(key);
        const bool right =
            origin != nullptr && origin->always_omitted != 0 && origin->last_writer == writer;
        return right ? Set(key, row) : Status::OK();
      }));
  if (!sources_.table_is_reliable) return Status::OK();
  keys.clear();
  for (const auto& [key, origin] : origins_) {
    if (origin.needed && !origin.values && !origin.changed_earlier) keys.push_back(key);
  }
  return FindStoredRows(
      session, plan, keys, columns_,
      [&](std::string_view key, const BatchPtr& row) { return SetStored(key, *row); });
}

}  // namespace lakefeed::history
