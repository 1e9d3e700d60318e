#include "lakefeed/history/care/erased_rows.h"

#include <algorithm>
#include <array>
#include <utility>

#include "lakefeed/history/format/columns.h"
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

  /// The identity, the table's key, and the key that the row was loaded under.
  std::array<size_t, 3> DefinitionsOf(int64_t row) const { return {0, key_, OwnKey(row)}; }

  /// Whether the row has a value under that definition.
  bool Has(size_t definition, int64_t row) const {
    if (definition == kNoDefinition) return false;
    const bool null_counts = definition == 0 && key_ == kNoDefinition && !IsMarker(row);
    return null_counts || std::ranges::all_of(values_[definition], [&](const ArrayPtr& values) {
             return values->IsValid(row);
           });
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

  size_t OwnKey(int64_t row) const {
    if (system_.empty() || owner_.settings_.former_keys.empty()) return key_;
    return owner_.DefinitionOf(owner_.settings_.KeyAt(system_[0].Timestamp(row)));
  }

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
  }
  ARROW_RETURN_NOT_OK(rows->Define(identity));
  ARROW_RETURN_NOT_OK(
      rows->Collect(delta::FilesThatMayMatch(snapshot, condition), /*by_identity=*/false));
  if (rows->definitions_.size() > 1 && rows->keys() > 0)
    ARROW_RETURN_NOT_OK(rows->Collect(snapshot.files, /*by_identity=*/true));
  return rows;
}

Status ErasedRows::Define(Names identity) {
  const delta::Snapshot& snapshot = attempt_.table.snapshot();
  const auto is_system = [&](const std::string& name) {
    return has_history_ && IsReservedName(name);
  };
  Names read;
  for (const int input : where_.inputs()) read.push_back(snapshot.schema->field(input)->name());
  if (identity.empty()) identity = settings_.key.empty() ? read : settings_.key;
  if (identity.empty() || std::ranges::any_of(identity, is_system)) {
    return Fail(ErrorKind::kUsage,
                "later loads could not tell the erased rows; add --key, with columns of the source "
                "that do");
  }
  const std::string secret = EraseSecret();
  // A second secret would leave the table with none that opens all of its lists.
  ARROW_RETURN_NOT_OK(ErasedList::AllOf(snapshot.metadata.configuration, secret));
  std::vector<Names> all = {identity, settings_.key};
  for (const FormerKey& former : settings_.former_keys) all.push_back(former.key);
  Names needed = has_history_ ? arrow::Schema(SystemFields()).field_names() : Names();
  needed.insert(needed.end(), read.begin(), read.end());
  for (const Names& given : all) {
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr columns, delta::SelectFields(snapshot.schema, given));
    const Names names = columns->field_names();
    if (names.empty() || DefinitionOf(names) != kNoDefinition) continue;
    const bool only_key = std::ranges::all_of(
        read, [&](const std::string& name) { return is_system(name) || Contains(names, name); });
    definitions_.push_back(
        {ErasedList::For(snapshot.metadata.configuration, *columns, secret), only_key});
    needed.insert(needed.end(), names.begin(), names.end());
  }
  for (const std::string& name : definitions_.front().found.columns()) {
    if (!Contains(settings_.dropped_columns, name)) continue;
    return Fail(ErrorKind::kUsage,
                "'{}' is no longer loaded, so later loads could not tell the erased rows by it; "
                "give another --key",
                name);
  }
  return delta::SelectFields(snapshot.schema, needed).Value(&fields_);
}

size_t ErasedRows::DefinitionOf(const Names& columns) const {
  for (size_t i = 0; i < definitions_.size(); ++i) {
    if (std::ranges::is_permutation(definitions_[i].found.columns(), columns)) return i;
  }
  return kNoDefinition;
}

Status ErasedRows::Collect(const std::vector<delta::DataFile>& files, bool by_identity) {
  ARROW_ASSIGN_OR_RAISE(const RowSpace space, RowSpace::Make(attempt_.table, files));
  attempt_.workspace.context.progress().Begin("Finding the keys", space.rows());
  return space.Scan(attempt_.workspace, fields_, [&](int, const BatchPtr& rows, int64_t) {
    Batch batch(*this, *rows);
    ARROW_RETURN_NOT_OK(batch.Evaluate());
    const std::scoped_lock lock(mutex_);
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      if (!(by_identity ? batch.IsFound(0, row) : batch.Matches(row))) continue;
      for (const size_t definition : batch.DefinitionsOf(row)) {
        if (batch.Has(definition, row))
          ARROW_RETURN_NOT_OK(definitions_[definition].found.Add(batch.DigestOf(definition, row)));
      }
    }
    return Status::OK();
  });
}

Result<std::vector<bool>> ErasedRows::Choose(const arrow::RecordBatch& batch) const {
  Batch rows(*this, batch);
  ARROW_RETURN_NOT_OK(rows.Evaluate());
  std::vector<bool> goes(batch.num_rows());
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    goes[row] =
        rows.Matches(row) || std::ranges::any_of(rows.DefinitionsOf(row), [&](size_t definition) {
          return rows.IsFound(definition, row);
        });
  }
  return goes;
}

Status ErasedRows::SaveInto(StringMap& properties) const {
  ARROW_RETURN_NOT_OK(definitions_.front().found.SaveInto(properties));
  const size_t key = DefinitionOf(settings_.key);
  return key == 0 || key == kNoDefinition ? Status::OK()
                                          : definitions_[key].found.SaveInto(properties);
}

}  // namespace lakefeed::history
