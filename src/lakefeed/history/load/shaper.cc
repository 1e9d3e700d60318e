#include "lakefeed/history/load/shaper.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/convert.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/history/index/row_hash.h"

namespace lakefeed::history {
namespace {

/// Each value cut down to the part of it that `keep` gives.
Result<ArrayPtr> Shortened(const arrow::Array& values, std::string_view (*keep)(std::string_view)) {
  const auto& text = As<arrow::StringArray>(values);
  arrow::StringBuilder out;
  ARROW_RETURN_NOT_OK(out.Reserve(text.length()));
  ARROW_RETURN_NOT_OK(out.ReserveData(text.total_values_length()));
  for (int64_t row = 0; row < text.length(); ++row) {
    if (text.IsNull(row)) {
      out.UnsafeAppendNull();
    } else {
      out.UnsafeAppend(keep(text.GetView(row)));
    }
  }
  return out.Finish();
}

std::string_view WithoutSpaces(std::string_view text) { return Strip(text, " "); }

std::string_view WithoutTrailingZeros(std::string_view number) {
  if (!Contains(number, '.')) return number;
  const size_t last = number.find_last_not_of('0');
  return number.substr(0, number[last] == '.' ? last : last + 1);
}

}  // namespace

Shaper::Shaper(const Plan& plan, Input input)
    : plan_(plan), input_(input), schema_(plan.data_schema), key_(plan.key) {
  if (input == Input::kSourceKeys) {
    schema_ = plan.key_schema;
    for (int& position : key_) {
      outputs_.push_back({&plan.columns[position]});
      position = static_cast<int>(outputs_.size()) - 1;
    }
  } else {
    for (const ColumnPlan& column : plan.columns) {
      if (column.is_content) content_.push_back(static_cast<int>(outputs_.size()));
      outputs_.push_back({&column});
    }
  }
  if (input == Input::kStoredRows) return;
  for (Output& output : outputs_) {
    const std::optional<db::ScanColumn>& source = output.plan->source;
    if (!source) continue;
    output.input = static_cast<int>(scan_columns_.size());
    scan_columns_.push_back(*source);
  }
  if (plan.version && !key_.empty()) {
    version_input_ = static_cast<int>(scan_columns_.size());
    scan_columns_.push_back(plan.version->column);
  }
}

Result<ArrayPtr> Shaper::ShapeColumn(size_t output, const db::SourceBatch& input,
                                     std::vector<Unfit>& unfit, int64_t& rounded) const {
  const auto& [column, position] = outputs_[output];
  ArrayPtr values;
  if (input_ == Input::kStoredRows) values = input.rows->GetColumnByName(column->field->name());
  if (position >= 0) values = input.rows->column(position);
  if (!values) return arrow::MakeArrayOfNull(column->field->type(), input.rows->num_rows());
  const bool masks = column->mask && position >= 0;
  if (masks && column->mask == Mask::kNull)
    return arrow::MakeArrayOfNull(column->field->type(), input.rows->num_rows());
  for (const db::Misfit& misfit : input.misfits) {
    if (misfit.column == position)
      unfit.push_back({output, misfit.row, column->mask ? misfit.WithoutValue() : misfit.what});
  }
  if (column->trim && position >= 0) {
    ARROW_ASSIGN_OR_RAISE(values, Shortened(*values, WithoutSpaces));
  }
  if (masks) return ApplyMask(values, Mask::kHash, plan_.mask_key);
  ARROW_ASSIGN_OR_RAISE(const Converted converted, Convert(values, column->field->type()));
  for (const int64_t row : converted.misfit_rows) {
    unfit.push_back(
        {output, row, column->mask ? "a value" : "the value " + ValueExcerpt(*values, row)});
  }
  rounded += converted.rounded;
  if (input_ == Input::kStoredRows && column->drop_trailing_zeros) {
    return Shortened(*converted.values, WithoutTrailingZeros);
  }
  return converted.values;
}

Status Shaper::Judge(const std::vector<Unfit>& unfit, const arrow::RecordBatch& keys) {
  for (const Unfit& value : unfit) {
    const bool in_key = Contains(key_, static_cast<int>(value.output));
    if (plan_.settings.shape.misfits_as_null && !in_key) continue;
    const ColumnPlan& column = *outputs_[value.output].plan;
    const bool is_hashed = column.mask && column.source && input_ != Input::kStoredRows;
    const arrow::DataType& type = is_hashed ? *column.source->type : *column.field->type();
    return Fail(ErrorKind::kData,
                "column '{}' has {}{}{}, which does not fit the type {}; add --type {}={}{}{}",
                column.source_name, value.what,
                input_ == Input::kStoredRows ? " in its history" : "",
                in_key || key_.empty() ? "" : " at " + DescribeKey(keys, value.row),
                delta::TypeName(type), column.source_name,
                type.id() == arrow::Type::STRING || value.what == "a blob" ? "binary" : "string",
                plan_.continues_history ? " --accept-changes" : "",
                in_key ? "" : " to keep it, or --on-misfit null to store NULL instead");
  }
  misfits_ += std::ssize(unfit);
  return Status::OK();
}

Status Shaper::RefuseNullKeys(const arrow::RecordBatch& keys) const {
  for (int i = 0; i < keys.num_columns() && input_ != Input::kStoredRows; ++i) {
    const ArrayPtr values = keys.column(i);
    if (values->null_count() == 0) continue;
    int64_t row = 0;
    while (values->IsValid(row)) ++row;
    return Fail(
        ErrorKind::kData,
        "the key column '{}' is NULL in the row with {}; give another --key ('' for none), or "
        "leave such rows out with --where",
        outputs_[key_[i]].plan->source_name, DescribeKey(keys, row));
  }
  return Status::OK();
}

EncodedKeys Shaper::RawKeys(const arrow::RecordBatch& input) const {
  if (plan_.KeyIs(&ColumnPlan::stored_as_read)) return {};
  arrow::ArrayVector columns;
  for (const Output& output : outputs_) columns.push_back(input.column(output.input));
  return {columns, input.num_rows()};
}

std::vector<uint64_t> Shaper::Versions(const arrow::RecordBatch& input) const {
  if (!version_input_) return {};
  const ArrayPtr values = input.column(*version_input_);
  if (scan_columns_.back().column != db::kRowVersion) return HashValues(*values);
  const auto& numbers = As<arrow::Int64Array>(*values);
  std::vector<uint64_t> versions(numbers.length());
  for (int64_t row = 0; row < numbers.length(); ++row) {
    versions[row] = numbers.IsValid(row) ? numbers.Value(row) : kUnknownVersion;
  }
  return versions;
}

Status Shaper::MarkErased(const ErasedList& list, const db::SourceBatch& input,
                          std::vector<bool>& erased) const {
  const Names names = schema_->field_names();
  arrow::ArrayVector values;
  std::vector<Unfit> unfit;
  int64_t rounded = 0;
  for (const std::string& name : list.columns()) {
    const auto output = FindName(names, name);
    // Only keys were asked for. The row is left out when it is fetched.
    if (!output) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(values.emplace_back(), ShapeColumn(*output, input, unfit, rounded));
  }
  ARROW_ASSIGN_OR_RAISE(const auto digests, list.DigestsOf(values));
  for (size_t row = 0; row < digests.size(); ++row) {
    if (list.Has(digests[row])) erased[row] = true;
  }
  return Status::OK();
}

Result<std::optional<std::vector<int64_t>>> Shaper::DropErased(db::SourceBatch& input) const {
  if (!plan_.erased) return std::nullopt;
  std::vector<bool> erased(input.rows->num_rows());
  for (const ErasedList& list : *plan_.erased) ARROW_RETURN_NOT_OK(MarkErased(list, input, erased));
  std::vector<int64_t> kept;
  for (int64_t row = 0; row < std::ssize(erased); ++row) {
    if (!erased[row]) kept.push_back(row);
  }
  if (kept.size() == erased.size()) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(input.rows, TakeRows(input.rows, kept));
  std::erase_if(input.misfits, [&](const db::Misfit& misfit) { return erased[misfit.row]; });
  for (db::Misfit& misfit : input.misfits)
    misfit.row = std::ranges::lower_bound(kept, misfit.row) - kept.begin();
  return kept;
}

Result<ShapedRows> Shaper::Shape(const db::SourceBatch& input) {
  const int64_t count = input.rows->num_rows();
  arrow::ArrayVector columns;
  std::vector<Unfit> unfit;
  int64_t rounded = 0;
  for (size_t output = 0; output < outputs_.size(); ++output) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), ShapeColumn(output, input, unfit, rounded));
  }
  rounded_ += rounded;
  ShapedRows rows{.batch = arrow::RecordBatch::Make(schema_, count, std::move(columns))};
  ARROW_ASSIGN_OR_RAISE(const BatchPtr keys, rows.batch->SelectColumns(key_));
  ARROW_RETURN_NOT_OK(Judge(unfit, *keys));
  ARROW_RETURN_NOT_OK(RefuseNullKeys(*keys));
  if (!key_.empty()) rows.keys = EncodedKeys(keys->columns(), count);
  rows.versions = Versions(*input.rows);
  if (input_ == Input::kSourceKeys) {
    rows.raw_keys = RawKeys(*input.rows);
  } else {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr content, rows.batch->SelectColumns(content_));
    rows.hashes = HashRows(*content);
  }
  return rows;
}

}  // namespace lakefeed::history
