#include "lakefeed/sync/lake/keyed_rows.h"

#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/edit/options.h"
#include "lakefeed/sync/lake/repeats.h"

namespace lakefeed::sync {
namespace {

const std::string kOnlyKey = "__lakefeed_only_key";

SchemaPtr Flagged(const arrow::Schema& schema) {
  arrow::FieldVector fields;
  for (const auto& field : schema.fields()) fields.push_back(field->WithNullable(true));
  fields.push_back(arrow::field(kOnlyKey, arrow::boolean()));
  return arrow::schema(std::move(fields));
}

}  // namespace

KeyedRows::KeyedRows(const db::SinkPlan& plan, const SchemaPtr& schema, const Budget& budget)
    : plan_(plan),
      budget_(budget),
      spill_(std::make_shared<Spill>(budget.spill_bytes())),
      keys_(spill_, Flagged(*schema)),
      rows_(spill_, keys_.schema()) {
  for (const std::string& name : plan.key)
    key_.push_back(FindName(schema->field_names(), name).value_or(0));
}

Status KeyedRows::Put(const BatchPtr& rows, bool only_key) {
  arrow::ArrayVector columns = rows->columns();
  for (const int column : key_) {
    if (columns[column]->null_count() == 0) continue;
    return Fail(
        ErrorKind::kData,
        "the key column '{}' is NULL in a row; give another primary_key, or leave such rows "
        "out with a filter",
        rows_.schema()->field(column)->name());
  }
  ARROW_ASSIGN_OR_RAISE(
      columns.emplace_back(),
      arrow::MakeArrayFromScalar(arrow::BooleanScalar(only_key), rows->num_rows()));
  return (only_key ? keys_ : rows_)
      .Put(*arrow::RecordBatch::Make(rows_.schema(), rows->num_rows(), std::move(columns)))
      .status();
}

Result<std::unique_ptr<RowSpool>> KeyedRows::LastOfEachKey(Context& context) const {
  const auto open = [&] {
    return MakeReader(rows_.schema(), [keys = keys_.Read(), rows = rows_.Read()] {
      const Result<BatchPtr> batch = keys->Next();
      return batch.ok() && !*batch ? rows->Next() : batch;
    });
  };
  ARROW_ASSIGN_OR_RAISE(const RowSet repeated, FindRepeated(open, keys_.rows() + rows_.rows(), key_,
                                                            budget_, context.cancellation()));
  auto last = std::make_unique<RowSpool>(spill_, rows_.schema());
  int64_t first = 0;
  ARROW_RETURN_NOT_OK(ForEachBatch(*open(), [&](const BatchPtr& batch) -> Status {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr kept, KeepRows(batch, [&](int64_t row) {
                            return !repeated.Contains(first + row);
                          }));
    first += batch->num_rows();
    return kept->num_rows() > 0 ? last->Put(*kept).status() : Status::OK();
  }));
  return last;
}

Status KeyedRows::MergeInto(delta::RowEditor& editor) const {
  using Action = delta::Clause::Action;
  delta::MergeSpec spec = delta::UpsertBy(plan_.key);
  spec.matched = {{Action::kSkip, "source." + kOnlyKey},
                  {.action = Action::kSkip, .if_same = true},
                  {Action::kUpdate}};
  spec.not_matched = {{Action::kInsert, "NOT source." + kOnlyKey}};
  if (const auto& soft = plan_.soft_delete) {
    spec.not_matched_by_source = {{Action::kUpdate,
                                   Quote(soft->column, '`') + " IS NULL",
                                   {{soft->column, SoftDeleteTime(*soft)}}}};
  }
  if (plan_.key_is_unique && keys_.rows() == 0) return delta::MergeInto(editor, rows_, spec);
  ARROW_ASSIGN_OR_RAISE(const auto last, LastOfEachKey(editor.context()));
  return delta::MergeInto(editor, *last, spec);
}

std::string SoftDeleteTime(const db::SoftDelete& soft_delete) {
  return Quote(FormatTimestamp(soft_delete.micros), '\'');
}

}  // namespace lakefeed::sync
