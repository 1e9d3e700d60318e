#include "lakefeed/history/load/mirror.h"

#include <algorithm>
#include <utility>

#include "lakefeed/delta/edit/options.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/load/key_batches.h"

namespace lakefeed::history {

namespace {

bool HasNestedKey(const Plan& plan) {
  return std::ranges::any_of(plan.key_schema->fields(), [](const auto& field) {
    return arrow::is_nested(field->type()->id());
  });
}

}  // namespace

bool CountsAddUp(const IndexFacts& index, const Changes& changes) {
  const Tally& tally = changes.differences.tally;
  return changes.method != "compare" ||
         index.live_rows + tally.inserted - tally.deleted == changes.rows_read;
}

Result<bool> CanMergeBy(const Session& session, const EntrySet& keys) {
  bool whole_keys = !HasNestedKey(session.plan);
  ARROW_RETURN_NOT_OK(ForEachKeyBatch(keys, session.plan.key_schema, session.workspace.budget,
                                      [&](const BatchPtr& batch) {
                                        for (const ArrayPtr& column : batch->columns())
                                          whole_keys &= column->null_count() == 0;
                                        return Status::OK();
                                      }));
  return whole_keys;
}

Result<bool> CanMergeIntoMirror(const Session& session, const IndexFacts& index,
                                const Changes& changes) {
  if (!CountsAddUp(index, changes)) return false;
  return changes.any() ? CanMergeBy(session, *changes.differences.gone) : true;
}

Result<delta::CommitOptions> MergeIntoMirror(const Session& session, const Changes& changes,
                                             delta::Transaction& transaction,
                                             const delta::FileOptions& files) {
  using Action = delta::Clause::Action;
  const Workspace& workspace = session.workspace;
  const arrow::Schema& data = *session.plan.data_schema;
  ARROW_ASSIGN_OR_RAISE(
      const SchemaPtr schema,
      data.AddField(data.num_fields(), arrow::field(kDeletedColumn, arrow::boolean())));
  RowSpool source(workspace.spill, schema);
  const auto put = [&](const arrow::RecordBatch& rows, bool is_deleted) -> Status {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr stamped,
                          Stamped(rows, {.is_deleted = is_deleted}, schema));
    return source.Put(*stamped).status();
  };
  ARROW_RETURN_NOT_OK(
      changes.spool->Replay(changes.differences.changed_rows, 1, workspace.context.cancellation(),
                            [&](int, const BatchPtr& rows) { return put(*rows, false); }));
  ARROW_RETURN_NOT_OK(ForEachKeyBatch(*changes.differences.gone, session.plan.key_schema,
                                      workspace.budget,
                                      [&](const BatchPtr& keys) { return put(*keys, true); }));
  delta::MergeSpec spec = delta::UpsertBy(session.plan.settings.key);
  spec.matched.insert(spec.matched.begin(), {Action::kDelete, "source." + kDeletedColumn});
  delta::RowEditor editor(transaction, files, workspace.budget, workspace.context, std::nullopt);
  ARROW_RETURN_NOT_OK(delta::MergeInto(editor, source, spec));
  ARROW_RETURN_NOT_OK(editor.Finish());
  return editor.WithCopyNote({});
}

}  // namespace lakefeed::history
