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
  const Workspace& workspace = session.workspace;
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, WithDeletedFlag(*session.plan.data_schema));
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
  return MergeMarkedRows(workspace, source, session.plan.settings.key, transaction, files);
}

Result<SchemaPtr> WithDeletedFlag(const arrow::Schema& data) {
  return data.AddField(data.num_fields(), arrow::field(kDeletedColumn, arrow::boolean()));
}

Result<delta::CommitOptions> MergeMarkedRows(const Workspace& workspace, const RowSpool& source,
                                             const Names& key, delta::Transaction& transaction,
                                             const delta::FileOptions& files) {
  using Action = delta::Clause::Action;
  const std::string is_marker = "source." + kDeletedColumn;
  delta::MergeSpec spec = delta::UpsertBy(key);
  spec.matched.insert(spec.matched.begin(), {Action::kDelete, is_marker});
  // A key may have come and gone since the table was last merged into.
  spec.not_matched.insert(spec.not_matched.begin(), {Action::kSkip, is_marker});
  delta::RowEditor editor(transaction, files, workspace.budget, workspace.context, std::nullopt);
  ARROW_RETURN_NOT_OK(delta::MergeInto(editor, source, spec));
  ARROW_RETURN_NOT_OK(editor.Finish());
  return editor.WithCopyNote({});
}

}  // namespace lakefeed::history
