#include "lakefeed/sync/copy/projection.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <arrow/compute/api_scalar.h>

#include "lakefeed/core/convert.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/delta/log/schema.h"
#include "lakefeed/expr/kernels.h"
#include "lakefeed/history/format/stored_masks.h"
#include "lakefeed/sync/rows/columns.h"

namespace lakefeed::sync {

std::string OptionFor(const StringMap& map, const std::string& column, const TableSpec& spec) {
  const std::string value = ValueFor(map, column);
  return value.empty() ? ValueFor(map, ValueFor(spec.load.shape.renames, column)) : value;
}

Result<std::vector<int>> SelectColumns(const db::Relation& relation, const TableSpec& spec,
                                       Context& context) {
  const history::ShapeOptions& shape = spec.load.shape;
  std::vector<int> selected;
  for (const std::string& name : shape.columns.value_or(Names())) {
    ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(relation, spec, name, "columns"));
    if (!Contains(selected, column)) selected.push_back(column);
  }
  if (selected.empty()) {
    selected.resize(relation.columns.size());
    std::iota(selected.begin(), selected.end(), 0);
  }
  // A misspelt name here would let through what was meant to be kept out.
  for (const std::string& name : shape.exclude.value_or(Names())) {
    ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(relation, spec, name, "exclude_columns"));
    std::erase(selected, column);
  }
  for (const auto& mask : shape.masks)
    ARROW_RETURN_NOT_OK(FindColumn(relation, spec, mask.first, "mask"));
  for (const auto& [map, key] :
       {std::pair(&shape.renames, "rename"), std::pair(&shape.types, "types"),
        std::pair(&spec.type_overrides, "type_overrides")}) {
    for (const auto& entry : *map) {
      const Status found = FindColumn(relation, spec, entry.first, key).status();
      if (!found.ok()) context.Notice(found.message());
    }
  }
  if (selected.empty()) return Fail(ErrorKind::kUsage, "there is no column left to copy");
  return selected;
}

Result<std::unique_ptr<Projection>> Projection::Make(const db::Relation& relation,
                                                     const std::vector<db::ScanColumn>& scanned,
                                                     const TableSpec& spec) {
  auto projection = std::make_unique<Projection>();
  projection->misfits_as_null_ = spec.load.shape.misfits_as_null == true;
  for (const auto& [column, type] : scanned)
    ARROW_RETURN_NOT_OK(projection->Plan(relation.columns[column], type, spec));
  return projection;
}

Status Projection::Plan(const db::Column& column, const TypePtr& read_as, const TableSpec& spec) {
  const history::ShapeOptions& shape = spec.load.shape;
  Step step{.source = column,
            .type = read_as,
            .trim = shape.trim == true && column.is_character && read_as->Equals(arrow::utf8()),
            .mask = history::ParseMask(OptionFor(shape.masks, column.name, spec))};
  if (shape.naive_timestamps_as_utc == true && IsWallClock(*read_as)) step.type = InstantType();
  const std::string asked = OptionFor(shape.types, column.name, spec);
  step.converts = !asked.empty() && Lower(asked) != "auto";
  if (step.converts) {
    ARROW_ASSIGN_OR_RAISE(step.type, delta::ParseTypeName(asked));
  }
  const bool hashed = step.mask == history::Mask::kHash;
  std::string mask = step.mask ? "null" : "";
  if (hashed) {
    ARROW_ASSIGN_OR_RAISE(mask_key_, history::MaskKey(spec.load.mask_key));
    mask = "hash " + history::MaskKeyId(mask_key_);
  }
  const std::string renamed = ValueFor(shape.renames, column.name);
  const std::string name = renamed.empty() ? column.name : renamed;
  for (size_t other = 0; other < columns_.size(); ++other) {
    if (FoldCase(columns_[other].name) != FoldCase(name)) continue;
    return Fail(ErrorKind::kUsage,
                "the columns '{}' and '{}' would both be written as '{}'; rename or exclude one",
                steps_[other].source.name, column.name, name);
  }
  const bool is_own = !hashed && !step.converts && step.type->Equals(read_as);
  const std::string sql_type = ValueFor(spec.type_overrides, name);
  columns_.push_back({name, hashed ? arrow::utf8() : step.type, is_own ? column.source_type : "",
                      sql_type.empty() ? ValueFor(spec.type_overrides, column.name) : sql_type,
                      mask});
  steps_.push_back(std::move(step));
  return Status::OK();
}

bool Projection::KeepsApart(size_t column) const {
  const Step& step = steps_[column];
  return !step.trim && !step.converts && step.mask != history::Mask::kNull &&
         !step.source.is_rounded && !step.source.type_follows_data &&
         columns_[column].sql_type.empty();
}

void Projection::AddTime(const std::string& name, std::optional<int64_t> micros) {
  columns_.push_back({name, InstantType()});
  times_.push_back(micros ? std::make_shared<arrow::TimestampScalar>(*micros, InstantType())
                          : arrow::MakeNullScalar(InstantType()));
}

Result<ArrayPtr> Projection::Shape(const Step& step, ArrayPtr values) {
  if (step.mask == history::Mask::kNull) return arrow::MakeArrayOfNull(step.type, values->length());
  if (step.trim) {
    const arrow::compute::TrimOptions spaces(" ");
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum trimmed,
                          expr::Compute("ascii_trim", {values}, &spaces));
    values = trimmed.make_array();
  }
  ARROW_ASSIGN_OR_RAISE(const Converted converted, Convert(values, step.type));
  if (!converted.misfit_rows.empty() && !misfits_as_null_) {
    return MisfitError(
        step.source,
        step.mask ? "a value" : "the value " + ValueExcerpt(*values, converted.misfit_rows[0]));
  }
  misfits_ += std::ssize(converted.misfit_rows);
  rounded_ += converted.rounded;
  return step.mask ? history::ApplyMask(converted.values, *step.mask, mask_key_) : converted.values;
}

Result<BatchPtr> Projection::Apply(const db::SourceBatch& input) {
  for (const db::Misfit& misfit : input.misfits) {
    const Step& step = steps_[misfit.column];
    if (step.mask == history::Mask::kNull) continue;
    if (!misfits_as_null_) return MisfitError(step.source, step.mask ? "a value" : misfit.what);
    ++misfits_;
  }
  const int64_t rows = input.rows->num_rows();
  arrow::ArrayVector arrays;
  for (int i = 0; i < std::ssize(steps_); ++i) {
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), Shape(steps_[i], input.rows->column(i)));
  }
  for (const auto& time : times_) {
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), arrow::MakeArrayFromScalar(*time, rows));
  }
  arrow::FieldVector fields;
  for (const db::SinkColumn& column : columns_)
    fields.push_back(arrow::field(column.name, column.type));
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(arrays));
}

void Projection::Report(Context& context) const {
  if (misfits_ > 0) context.Notice(Counted(misfits_, "value") + " did not fit and became NULL");
  if (rounded_ > 0) context.Notice("types rounded " + Counted(rounded_, "value"));
}

}  // namespace lakefeed::sync
