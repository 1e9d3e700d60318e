#include "lakefeed/db/postgres/log/derivation.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <arrow/compute/api_vector.h>

#include "lakefeed/core/value_text.h"
#include "lakefeed/db/postgres/log/messages.h"
#include "lakefeed/db/postgres/streams.h"

namespace lakefeed::db::postgres {
namespace {

void AddElement(std::string& array, std::optional<std::string_view> element) {
  array += array.empty() ? '{' : ',';
  if (!element) {
    array += "NULL";
    return;
  }
  const std::string alone = ArrayText({std::string(*element)});
  array.append(alone, 1, alone.size() - 2);
}

std::string Closed(const std::string& array) { return array.empty() ? "{}" : array + "}"; }

/// A value as the server would read it.
std::string InputText(const arrow::Array& values, int64_t row) {
  if (values.type_id() != arrow::Type::LIST) return ValueText(values, row);
  const ArrayPtr elements = As<arrow::ListArray>(values).value_slice(row);
  std::string array;
  for (int64_t i = 0; i < elements->length(); ++i) {
    const std::string text = elements->IsValid(i) ? ValueText(*elements, i) : "";
    AddElement(array, elements->IsValid(i) ? std::optional<std::string_view>(text) : std::nullopt);
  }
  return Closed(array);
}

/// `values` at `rows`, and NULL where that is negative.
Result<ArrayPtr> Pick(const ArrayPtr& values, const std::vector<int64_t>& rows) {
  arrow::Int64Builder indexes;
  for (const int64_t row : rows)
    ARROW_RETURN_NOT_OK(row < 0 ? indexes.AppendNull() : indexes.Append(row));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr built, indexes.Finish());
  return arrow::compute::Take(*values, *built);
}

class Deriver {
 public:
  Deriver(const PublishedTable& table, ChangeBatch batch)
      : table_(table),
        derivation_(table.derivation),
        batch_(std::move(batch)),
        columns_(batch_.values.rows->columns()),
        packed_(columns_.back()),
        doubts_(batch_.changes.size(), Doubt::kNone) {
    columns_.pop_back();
    for (const int input : derivation_.inputs) {
      const auto& columns = table.request.columns;
      const auto twin = std::ranges::find_if(columns, [&](const LogColumn& column) {
        return column.scan.column == input && column.filled_exactly;
      });
      twins_.push_back(twin == columns.end() ? nullptr : columns_[twin - columns.begin()]);
    }
  }

  Result<ChangeBatch> Run(Connection& connection, const Cancellation& stop) {
    ARROW_ASSIGN_OR_RAISE(const Names parameters, Parameters());
    if (sent_.empty()) return Finish();
    RowLayout layout{.request = {.batch_bytes = INT32_MAX, .batch_rows = INT32_MAX}};
    for (const int output : derivation_.outputs) {
      layout.request.columns.push_back(table_.request.columns[output].scan);
      layout.selections.push_back(table_.selections[output]);
    }
    layout.request.columns.push_back({0, arrow::boolean()});
    layout.selections.push_back({.wire = Wire::kBool});
    ARROW_ASSIGN_OR_RAISE(const auto stream,
                          SelectStream(connection, layout, derivation_.sql, parameters));
    ARROW_ASSIGN_OR_RAISE(const SourceBatch derived, stream->Next(stop));
    if (!derived.rows || derived.rows->num_rows() != std::ssize(sent_)) return MalformedMessage();
    ARROW_RETURN_NOT_OK(Merge(derived));
    return Finish();
  }

 private:
  enum class Doubt : uint8_t { kNone, kOutputs, kFilter };

  bool IsKey(int column) const { return Contains(table_.request.key, column); }
  bool IsDelete(int64_t row) const { return batch_.changes[row].kind == ChangeKind::kDelete; }

  Result<Names> Parameters() {
    const bool derives_key =
        std::ranges::any_of(derivation_.outputs, [&](int column) { return IsKey(column); });
    Names arrays(derivation_.inputs.size() + 1);
    Tuple inputs;
    for (int64_t row = 0; row < packed_->length(); ++row) {
      if (IsDelete(row) && !derives_key) continue;
      WireReader in(As<arrow::BinaryArray>(*packed_).GetView(row));
      ARROW_RETURN_NOT_OK(ParseTuple(in, inputs));
      sent_.push_back(row);
      AddElement(arrays[0], std::to_string(row));
      for (size_t i = 0; i < inputs.size(); ++i) AddInput(row, i, inputs[i], arrays[i + 1]);
    }
    for (std::string& array : arrays) array = Closed(array);
    return arrays;
  }

  void AddInput(int64_t row, size_t input, const Cell& cell, std::string& array) {
    const ArrayPtr& twin = twins_[input];
    const bool unchanged = cell.form == Cell::Form::kUnchanged;
    if (unchanged && twin && twin->IsValid(row)) {
      AddElement(array, InputText(*twin, row));
      return;
    }
    AddElement(array, cell.has_value() ? std::optional(cell.bytes) : std::nullopt);
    if (!unchanged) return;
    const bool filters = Contains(derivation_.filter_inputs, derivation_.inputs[input]);
    doubts_[row] = std::max(doubts_[row], filters ? Doubt::kFilter : Doubt::kOutputs);
  }

  Status Merge(const SourceBatch& derived) {
    const ArrayPtr matches = derived.rows->columns().back();
    std::vector<int64_t> results(batch_.changes.size(), -1);
    for (int64_t i = 0; i < std::ssize(sent_); ++i) {
      const int64_t row = sent_[i];
      results[row] = i;
      if (doubts_[row] != Doubt::kFilter && !IsTrue(*matches, i))
        batch_.changes[row].kind = ChangeKind::kDelete;
      if (doubts_[row] != Doubt::kNone) batch_.omissions.push_back({static_cast<int32_t>(row), 0});
    }
    for (int i = 0; i < std::ssize(derivation_.outputs); ++i) {
      ARROW_ASSIGN_OR_RAISE(columns_[derivation_.outputs[i]],
                            Pick(derived.rows->column(i), results));
    }
    std::vector<Misfit>& misfits = batch_.values.misfits;
    std::erase_if(misfits,
                  [&](const Misfit& old) { return Contains(derivation_.outputs, old.column); });
    for (const Misfit& misfit : derived.misfits)
      misfits.push_back({derivation_.outputs[misfit.column], sent_[misfit.row], misfit.what});
    return Status::OK();
  }

  // A row that the filter turned into a delete keeps only its key.
  Result<ChangeBatch> Finish() {
    std::vector<int64_t> live(batch_.changes.size());
    for (int64_t row = 0; row < std::ssize(live); ++row) live[row] = IsDelete(row) ? -1 : row;
    for (int i = 0; i < std::ssize(columns_); ++i) {
      if (IsKey(i)) continue;
      ARROW_ASSIGN_OR_RAISE(columns_[i], Pick(columns_[i], live));
    }
    std::erase_if(batch_.values.misfits, [&](const Misfit& misfit) {
      return IsDelete(misfit.row) && !IsKey(misfit.column);
    });
    std::erase_if(batch_.omissions, [&](const Omission& cell) { return IsDelete(cell.row); });
    std::ranges::sort(batch_.omissions, {}, &Omission::row);
    BatchPtr& rows = batch_.values.rows;
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema,
                          rows->schema()->RemoveField(rows->num_columns() - 1));
    rows = arrow::RecordBatch::Make(schema, std::ssize(live), std::move(columns_));
    return std::move(batch_);
  }

  const PublishedTable& table_;
  const Derivation& derivation_;
  ChangeBatch batch_;
  arrow::ArrayVector columns_;
  ArrayPtr packed_;
  std::vector<int64_t> sent_;
  arrow::ArrayVector twins_;  ///< For each input, the column that has it where the log does not.
  std::vector<Doubt> doubts_;
};

}  // namespace

Result<ChangeBatch> Derive(Connection& connection, const PublishedTable& table, ChangeBatch batch,
                           const Cancellation& stop) {
  return Deriver(table, std::move(batch)).Run(connection, stop);
}

}  // namespace lakefeed::db::postgres
