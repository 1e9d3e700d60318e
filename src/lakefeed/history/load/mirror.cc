#include "lakefeed/history/load/mirror.h"

#include <algorithm>
#include <utility>

#include "lakefeed/delta/edit/options.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/load/key_batches.h"

namespace lakefeed::history {

Result<bool> CanMergeIntoMirror(const Session& session, const KeyIndex& index,
                                const Changes& changes) {
  const Tally& tally = changes.differences.tally;
  if (changes.method == "compare" &&
      index.facts.live_rows + tally.inserted - tally.deleted != changes.rows_read) {
    return false;
  }
  bool whole_keys = std::ranges::none_of(
                        session.plan.key_schema->fields(),
                        [](const auto& field) { return arrow::is_nested(field->type()->id()); }) ||
                    !changes.any();
  ARROW_RETURN_NOT_OK(ForEachKeyBatch(*changes.differences.gone, session.plan.key_schema,
                                      session.workspace.budget, [&](const BatchPtr& keys) {
                                        for (const ArrayPtr& column : keys->columns())
                                          whole_keys &= column->null_count() == 0;
                                        return Status::OK();
                                      }));
  return whole_keys;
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
