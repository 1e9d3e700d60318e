#include "lakefeed/delta/edit/source_chunk.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "lakefeed/core/convert.h"
#include "lakefeed/core/hash.h"
#include "lakefeed/core/text.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/expr/text_literal.h"

namespace lakefeed::delta {
namespace {

using arrow::Type;

constexpr uint64_t kRowBits = 0xFFFFFFFF;

/// The key in the target's types. A value that they cannot hold becomes NULL, as it equals none.
Result<BatchPtr> KeyValues(const arrow::RecordBatch& rows, const JoinKey& key) {
  arrow::ArrayVector columns;
  for (int i = 0; i < key.fields->num_fields(); ++i) {
    const ArrayPtr values = rows.column(key.source_columns[i]);
    const TypePtr& type = key.fields->field(i)->type();
    if (values->type_id() == Type::NA) {
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), arrow::MakeArrayOfNull(type, values->length()));
      continue;
    }
    const auto converted = Convert(values, type);
    ARROW_RETURN_NOT_OK(About(fmt::format("the key column '{}'", key.fields->field(i)->name()),
                              converted.status()));
    if (converted->rounded > 0) {
      return Fail(ErrorKind::kData,
                  "the key column '{}' has values that the table's type would round; cast it first",
                  key.fields->field(i)->name());
    }
    columns.push_back(converted->values);
  }
  return arrow::RecordBatch::Make(key.fields, rows.num_rows(), std::move(columns));
}

template <typename Values>
std::pair<int64_t, int64_t> LeastAndGreatest(const arrow::Array& array) {
  const auto& values = As<Values>(array);
  std::pair<int64_t, int64_t> rows = {-1, -1};
  for (int64_t row = 0; row < values.length(); ++row) {
    if (values.IsNull(row)) continue;
    if (rows.first < 0 || values.GetView(row) < values.GetView(rows.first)) rows.first = row;
    if (rows.second < 0 || values.GetView(row) > values.GetView(rows.second)) rows.second = row;
  }
  return rows;
}

std::pair<int64_t, int64_t> RowsOfRange(const arrow::Array& values) {
  switch (values.type_id()) {
    case Type::INT8:
      return LeastAndGreatest<arrow::Int8Array>(values);
    case Type::INT16:
      return LeastAndGreatest<arrow::Int16Array>(values);
    case Type::INT32:
      return LeastAndGreatest<arrow::Int32Array>(values);
    case Type::INT64:
      return LeastAndGreatest<arrow::Int64Array>(values);
    case Type::DATE32:
      return LeastAndGreatest<arrow::Date32Array>(values);
    case Type::TIMESTAMP:
      return LeastAndGreatest<arrow::TimestampArray>(values);
    case Type::STRING:
      return LeastAndGreatest<arrow::StringArray>(values);
    default:
      return {-1, -1};
  }
}

std::string Literal(const arrow::Array& values, int64_t row) {
  const std::string text = ValueText(values, row);
  return arrow::is_integer(values.type_id()) ? text : expr::TextLiteral(text);
}

}  // namespace

Result<SourceChunk> SourceChunk::Read(const RowSpool& source, const JoinKey& key, uint64_t part,
                                      uint64_t parts) {
  arrow::RecordBatchVector batches;
  ARROW_RETURN_NOT_OK(ForEachBatch(*source.Read(), [&](const BatchPtr& batch) {
    batches.push_back(batch);
    if (parts == 1) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const BatchPtr values, KeyValues(*batch, key));
    const EncodedKeys keys(values->columns(), batch->num_rows());
    return KeepRows(batch, [&](int64_t row) { return HashBytes(keys[row], parts) % parts == part; })
        .Value(&batches.back());
  }));
  SourceChunk chunk;
  ARROW_ASSIGN_OR_RAISE(chunk.rows_, batches.empty()
                                         ? arrow::RecordBatch::MakeEmpty(source.schema())
                                         : arrow::ConcatenateRecordBatches(batches));
  batches.clear();
  if (chunk.rows_->num_rows() >= INT32_MAX)
    return Fail(ErrorKind::kFailed, "too many source rows have one key");
  ARROW_ASSIGN_OR_RAISE(chunk.key_values_, KeyValues(*chunk.rows_, key));
  chunk.Index();
  return chunk;
}

void SourceChunk::Index() {
  const auto count = static_cast<int32_t>(rows_->num_rows());
  const arrow::ArrayVector& columns = key_values_->columns();
  keys_ = EncodedKeys(columns, count);
  slots_.assign(std::bit_ceil((2 * static_cast<size_t>(count)) + 1), 0);
  next_.assign(count, kNone);
  const size_t mask = slots_.size() - 1;
  for (int32_t row = count - 1; row >= 0; --row) {
    if (std::ranges::any_of(columns, [&](const ArrayPtr& column) { return column->IsNull(row); }))
      continue;
    const uint64_t hash = HashBytes(keys_[row]);
    size_t at = hash & mask;
    while (slots_[at] != 0 && keys_[static_cast<int64_t>(slots_[at] & kRowBits) - 1] != keys_[row])
      at = (at + 1) & mask;
    next_[row] = static_cast<int32_t>(slots_[at] & kRowBits) - 1;
    slots_[at] = (hash & ~kRowBits) | static_cast<uint64_t>(row + 1);
  }
}

std::vector<int32_t> SourceChunk::Find(const EncodedKeys& keys, int64_t count) const {
  constexpr int64_t kLookAhead = 16;
  const size_t mask = slots_.size() - 1;
  std::vector<uint64_t> hashes(count + kLookAhead);
  for (int64_t row = 0; row < count; ++row) hashes[row] = HashBytes(keys[row]);
  std::vector<int32_t> found(count, kNone);
  for (int64_t row = 0; row < count; ++row) {
    __builtin_prefetch(&slots_[hashes[row + kLookAhead] & mask]);
    for (size_t at = hashes[row] & mask; slots_[at] != 0 && found[row] == kNone;
         at = (at + 1) & mask) {
      const int32_t candidate = static_cast<int32_t>(slots_[at] & kRowBits) - 1;
      if (((slots_[at] ^ hashes[row]) & ~kRowBits) == 0 && keys_[candidate] == keys[row])
        found[row] = candidate;
    }
  }
  return found;
}

std::string SourceChunk::KeyRange() const {
  Names conditions;
  for (int i = 0; i < key_values_->num_columns(); ++i) {
    const ArrayPtr values = key_values_->column(i);
    if (values->null_count() == values->length()) return "false";
    const auto [least, greatest] = RowsOfRange(*values);
    if (least < 0) continue;
    conditions.push_back(fmt::format("{} BETWEEN {} AND {}",
                                     Quote(key_values_->column_name(i), '`'),
                                     Literal(*values, least), Literal(*values, greatest)));
  }
  return Join(conditions, " AND ");
}

}  // namespace lakefeed::delta
