#include "lakefeed/history/care/erased_rows.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/format/row_key.h"
#include "lakefeed/history/plan/shape.h"
#include "lakefeed/history/views/row_space.h"

namespace lakefeed::history {
namespace {

constexpr size_t kNoDefinition = SIZE_MAX;

}  // namespace

/// What the definitions and the condition say about the rows of one batch.
class ErasedRows::Batch {
 public:
  Batch(const ErasedRows& owner, const arrow::RecordBatch& rows) : owner_(owner), rows_(rows) {
    if (owner.has_history_) system_.emplace_back(rows);
  }

  Status Evaluate() {
    const SchemaPtr& all = owner_.attempt_.table.schema();
    arrow::ArrayVector columns(all->num_fields());
    for (const int input : owner_.where_.inputs())
      columns[input] = rows_.GetColumnByName(all->field(input)->name());
    ARROW_ASSIGN_OR_RAISE(holds_, owner_.where_.Evaluate(columns, rows_.num_rows()));
    for (const Definition& definition : owner_.definitions_) {
      values_.push_back(ColumnsNamed(rows_, definition.found.columns()));
      ARROW_ASSIGN_OR_RAISE(digests_.emplace_back(), definition.found.DigestsOf(values_.back()));
    }
    return Status::OK();
  }

  // A marker's NULLs are no values of the row, and must not make its key match.
  bool Matches(int64_t row) const {
    if (!IsTrue(*holds_, row)) return false;
    const size_t own = OwnKey(row);
    return !IsMarker(row) || (Has(own, row) && owner_.definitions_[own].markers_can_match);
  }

  /// Whether the row has a value under that definition. Only in the condition's own columns does a
  /// NULL say whose row it is.
  bool Has(size_t definition, int64_t row) const {
    if (definition == kNoDefinition) return false;
    if (definition == owner_.identity_ && owner_.identity_is_condition_ && !IsMarker(row))
      return true;
    return std::ranges::all_of(values_[definition],
                               [&](const ArrayPtr& values) { return values->IsValid(row); });
  }

  int64_t Timestamp(int64_t row) const {
    return system_.empty() ? kMaxMicros : system_[0].Timestamp(row);
  }

  size_t OwnKey(int64_t row) const {
    return owner_.settings_.former_keys.empty() ? key_ : owner_.DefinitionAt(Timestamp(row));
  }

  bool IsFound(size_t definition, int64_t row) const {
    return Has(definition, row) &&
           owner_.definitions_[definition].found.Has(DigestOf(definition, row));
  }

  const ErasedList::Digest& DigestOf(size_t definition, int64_t row) const {
    return digests_[definition][row];
  }

 private:
  bool IsMarker(int64_t row) const { return !system_.empty() && system_[0].IsDeleted(row); }

  const ErasedRows& owner_;
  const arrow::RecordBatch& rows_;
  size_t key_ = owner_.DefinitionOf(owner_.settings_.key);
  std::vector<SystemValues> system_;  ///< One, if the table has the columns.
  ArrayPtr holds_;
  std::vector<arrow::ArrayVector> values_;
  std::vector<std::vector<ErasedList::Digest>> digests_;
};

ErasedRows::ErasedRows(const ChoreAttempt& attempt, expr::Expression where)
    : attempt_(attempt), where_(std::move(where)) {}

Result<std::unique_ptr<ErasedRows>> ErasedRows::Find(const ChoreAttempt& attempt,
                                                     const std::string& where,
                                                     const Names& identity) {
  const delta::Snapshot& snapshot = attempt.table.snapshot();
  ARROW_ASSIGN_OR_RAISE(const auto condition,
                        expr::Expression::Predicate(where, {{{}, snapshot.schema}}));
  auto rows = std::make_unique<ErasedRows>(attempt, condition);
  if (HasSettings(snapshot.metadata.configuration)) {
    ARROW_ASSIGN_OR_RAISE(const HistoryTable history, HistoryTable::From(attempt.table));
    rows->settings_ = history.settings;
    rows->has_history_ = !history.settings.mirror;
  } else {
    rows->settings_.key = RowKeyOf(snapshot);
  }
  ARROW_RETURN_NOT_OK(rows->Define(identity));
  ARROW_RETURN_NOT_OK(rows->FindMatches());
  if (rows->keys() == 0) ARROW_RETURN_NOT_OK(rows->RefuseIfMasked());
  // Forwards first: an old key that is reached from one of its successors must not take the others.
  const size_t changes = rows->keys() > 0 ? rows->settings_.former_keys.size() : 0;
  for (size_t change = 0; change < changes; ++change)
    ARROW_RETURN_NOT_OK(rows->CrossChangeOfKey(change, /*forwards=*/true));
  for (size_t change = changes; change-- > 0;)
    ARROW_RETURN_NOT_OK(rows->CrossChangeOfKey(change, /*forwards=*/false));
  return rows;
}

Status ErasedRows::Define(const Names& given) {
  const delta::Snapshot& snapshot = attempt_.table.snapshot();
  const auto is_system = [&](const std::string& name) {
    return has_history_ && IsReservedName(name);
  };
  Names read;
  for (const int input : where_.inputs()) read.push_back(snapshot.schema->field(input)->name());
  identity_is_condition_ = given.empty() && settings_.key.empty();
  ARROW_ASSIGN_OR_RAISE(
      const SchemaPtr named,
      delta::SelectFields(snapshot.schema, identity_is_condition_ ? read : given));
  const Names identity = named->field_names();
  if ((identity_is_condition_ && identity.empty()) ||
      std::ranges::any_of(identity, [&](const std::string& name) {
        return is_system(name) || Contains(settings_.dropped_columns, name);
      })) {
    return Fail(ErrorKind::kUsage,
                "later loads could not tell the erased rows; add --key, with columns that do and "
                "that are still loaded");
  }
  const std::string secret = EraseSecret();
  // A second secret would leave the table with none that opens all of its lists.
  ARROW_RETURN_NOT_OK(ErasedList::AllOf(snapshot.metadata.configuration, secret));
  std::vector<Names> all = {settings_.key, identity};
  for (const FormerKey& former : settings_.former_keys) all.push_back(former.key);
  Names needed = has_history_ ? arrow::Schema(SystemFields()).field_names() : Names();
  needed.insert(needed.end(), read.begin(), read.end());
  for (const Names& names : all) {
    if (names.empty() || DefinitionOf(names) != kNoDefinition) continue;
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr columns, delta::SelectFields(snapshot.schema, names));
    const bool only_key = std::ranges::all_of(
        read, [&](const std::string& name) { return is_system(name) || Contains(names, name); });
    definitions_.push_back(
        {ErasedList::For(snapshot.metadata.configuration, *columns, secret), only_key});
    needed.insert(needed.end(), names.begin(), names.end());
  }
  identity_ = DefinitionOf(identity);
  return delta::SelectFields(snapshot.schema, needed).Value(&fields_);
}

size_t ErasedRows::DefinitionOf(const Names& columns) const {
  for (size_t i = 0; i < definitions_.size(); ++i) {
    if (std::ranges::is_permutation(definitions_[i].found.columns(), columns)) return i;
  }
  return kNoDefinition;
}

size_t ErasedRows::DefinitionAt(int64_t micros) const {
  const Names* nearest = nullptr;
  for (const FormerKey& former : settings_.former_keys) {
    if (former.key.empty()) continue;
    nearest = &former.key;
    if (micros < former.until_micros) return DefinitionOf(former.key);
  }
  return DefinitionOf(settings_.key.empty() && nearest != nullptr ? *nearest : settings_.key);
}

int64_t ErasedRows::keys() const {
  int64_t most = 0;
  for (const Definition& definition : definitions_) most = std::max(most, definition.found.size());
  return identity_ != kNoDefinition && definitions_[identity_].found.size() > 0
             ? definitions_[identity_].found.size()
             : most;
}

const Names& ErasedRows::known_by() const {
  return identity_ == kNoDefinition ? settings_.key : definitions_[identity_].found.columns();
}

Status ErasedRows::ForEachRow(const std::vector<delta::DataFile>& files, const Visit& visit) {
  ARROW_ASSIGN_OR_RAISE(const RowSpace space, RowSpace::Make(attempt_.table, files));
  attempt_.workspace.context.progress().Begin("Finding the keys", space.rows());
  return space.Scan(attempt_.workspace, fields_, [&](int, const BatchPtr& rows, int64_t) {
    Batch batch(*this, *rows);
    ARROW_RETURN_NOT_OK(batch.Evaluate());
    const std::scoped_lock lock(mutex_);
    for (int64_t row = 0; row < rows->num_rows(); ++row) ARROW_RETURN_NOT_OK(visit(batch, row));
    return Status::OK();
  });
}

Status ErasedRows::Note(const Batch& batch, int64_t row, size_t definition) {
  if (!batch.Has(definition, row)) return Status::OK();
  return definitions_[definition].found.Add(batch.DigestOf(definition, row));
}

Status ErasedRows::FindMatches() {
  const delta::Snapshot& snapshot = attempt_.table.snapshot();
  ARROW_RETURN_NOT_OK(ForEachRow(delta::FilesThatMayMatch(snapshot, where_), [&](const Batch& batch,
                                                                                 int64_t row) {
    if (!batch.Matches(row)) return Status::OK();
    if (settings_.key.empty() && !batch.Has(identity_, row) && !batch.Has(batch.OwnKey(row), row)) {
      return Fail(ErrorKind::kUsage,
                  "a row that matches has NULL in ({}), so later loads could not tell it; give "
                  "another --key",
                  Join(known_by()));
    }
    ARROW_RETURN_NOT_OK(Note(batch, row, identity_));
    return Note(batch, row, batch.OwnKey(row));
  }));
  if (identity_ == kNoDefinition || definitions_.size() == 1 || keys() == 0) return Status::OK();
  return ForEachRow(snapshot.files, [&](const Batch& batch, int64_t row) {
    return batch.IsFound(identity_, row) ? Note(batch, row, batch.OwnKey(row)) : Status::OK();
  });
}

// A new key begins with a full load, whose rows say which old key became which new one. If they
// lack the old key, only the earlier rows can say.
Status ErasedRows::CrossChangeOfKey(size_t change, bool forwards) {
  const FormerKey& former = settings_.former_keys[change];
  const size_t older = DefinitionAt(former.until_micros - 1);
  const size_t newer = DefinitionAt(former.until_micros);
  if (older == newer) return Status::OK();
  const bool old_key_is_gone = std::ranges::any_of(former.key, [&](const std::string& name) {
    return Contains(settings_.dropped_columns, name);
  });
  return ForEachRow(attempt_.table.snapshot().files, [&](const Batch& batch, int64_t row) {
    const bool links = batch.Timestamp(row) == former.until_micros ||
                       (old_key_is_gone && batch.OwnKey(row) == older);
    if (!links || !batch.IsFound(forwards ? older : newer, row)) return Status::OK();
    return Note(batch, row, forwards ? newer : older);
  });
}

Status ErasedRows::RefuseIfMasked() const {
  const StringMap copied = RowMasksOf(attempt_.table.snapshot());
  for (const int input : where_.inputs()) {
    const std::string& name = attempt_.table.schema()->field(input)->name();
    if (!StoredMask(settings_.shape, name) && !copied.contains(name)) continue;
    return Fail(ErrorKind::kUsage,
                "no row matches, and '{}' is masked; name the rows by another column, or by the "
                "stored hash",
                name);
  }
  return Status::OK();
}

Result<std::vector<bool>> ErasedRows::Choose(const arrow::RecordBatch& batch) const {
  Batch rows(*this, batch);
  ARROW_RETURN_NOT_OK(rows.Evaluate());
  std::vector<bool> goes(batch.num_rows());
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    goes[row] =
        rows.Matches(row) || rows.IsFound(identity_, row) || rows.IsFound(rows.OwnKey(row), row);
  }
  return goes;
}

Status ErasedRows::SaveInto(StringMap& properties) const {
  for (const size_t definition : {identity_, DefinitionOf(settings_.key)}) {
    if (definition != kNoDefinition)
      ARROW_RETURN_NOT_OK(definitions_[definition].found.SaveInto(properties));
  }
  return Status::OK();
}

}  // namespace lakefeed::history
