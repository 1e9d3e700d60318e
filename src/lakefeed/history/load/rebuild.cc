#include "lakefeed/history/load/rebuild.h"

#include <utility>

#include "lakefeed/history/index/reconcile.h"

namespace lakefeed::history {

Result<EntrySetPtr> HashCurrentRows(const Session& session, const SchemaPtr& stored_fields,
                                    const CurrentRows& current) {
  const Workspace& workspace = session.workspace;
  workspace.context.progress().Begin("Hashing current rows", current.space.rows());
  Shaper shaper(session.plan, Shaper::Input::kStoredRows);
  EntrySetBuilder builder(workspace);
  ARROW_RETURN_NOT_OK(current.space.Scan(
      workspace, stored_fields, [&](int worker, const BatchPtr& batch, int64_t first_row) {
        ARROW_ASSIGN_OR_RAISE(const BatchPtr live, current.KeepLive(batch, first_row));
        ARROW_ASSIGN_OR_RAISE(const ShapedRows rows, shaper.Shape({live}));
        for (int64_t row = 0; row < rows.size(); ++row) {
          ARROW_RETURN_NOT_OK(builder[worker].Add(rows.EntryAt(row)));
        }
        return Status::OK();
      }));
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr entries, builder.Finish());
  return session.plan.key.empty() ? CountCopies(workspace, *entries) : entries;
}

IndexNeed IndexNeedOf(const Session& session, bool use_saved) {
  const Plan& plan = session.plan;
  if (!session.history || (!plan.continues_history && !session.options.max_deletes))
    return IndexNeed::kNone;
  if (!plan.continues_history || plan.key_changed) return IndexNeed::kFacts;
  return use_saved && !plan.retyped && !session.history->inherited ? IndexNeed::kSavedOrRebuilt
                                                                   : IndexNeed::kRebuilt;
}

Result<KeyIndex> ObtainKeyIndex(const Session& session, bool use_saved) {
  const IndexNeed need = IndexNeedOf(session, use_saved);
  if (need == IndexNeed::kNone || !session.history) return KeyIndex();
  if (need == IndexNeed::kSavedOrRebuilt) {
    if (auto saved = OpenKeyIndex(session.table, session.plan.settings.key))
      return std::move(*saved);
    session.workspace.context.Notice(kRebuiltNotice);
  }
  ARROW_ASSIGN_OR_RAISE(const CurrentRows current,
                        FindCurrentRows(session.workspace, *session.history));
  KeyIndex index{.facts = {current.live.Count(), current.last_timestamp_micros}};
  if (need == IndexNeed::kFacts) return index;
  ARROW_ASSIGN_OR_RAISE(EntrySetPtr entries,
                        HashCurrentRows(session, session.history->data_schema, current));
  index.Add(std::move(entries));
  return index;
}

}  // namespace lakefeed::history
