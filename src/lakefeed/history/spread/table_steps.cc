#include <utility>

#include "lakefeed/delta/edit/merge.h"
#include "lakefeed/delta/maintain/optimize.h"
#include "lakefeed/history/load/history_writer.h"
#include "lakefeed/history/load/key_batches.h"
#include "lakefeed/history/load/mirror.h"
#include "lakefeed/history/spread/steps.h"
#include "lakefeed/history/views/current.h"

namespace lakefeed::history {
namespace {

Result<HistoryTable> HistoryOf(const Step& step) {
  const std::optional<HistoryTable>& history = step.session().history;
  return history ? Result<HistoryTable>(*history) : Status::Invalid("the task has no table");
}

/// Gives entries for the rows of a history since its last full load, as ChooseNewest takes them.
class FileHasher {
 public:
  FileHasher(const Step& step, const HistoryTable& history)
      : history_(history),
        ties_(history),
        shaper_(step.session().plan, Shaper::Input::kStoredRows),
        entries_(step.workspace()),
        from_(step.task().Number("from_micros")),
        keyed_(step.task().Flag("keyed")),
        only_counts_(step.task().Flag("only_counts")) {}

  Result<SchemaPtr> Fields() const {
    if (history_.settings.mirror) return history_.data_schema;
    return SystemAnd(history_, ties_.With(only_counts_ ? history_.settings.key
                                                       : history_.data_schema->field_names()));
  }

  Status Add(const BatchPtr& stored) {
    if (history_.settings.mirror) return AddMirrored(stored);
    const SystemValues all(*stored);
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, KeepRows(stored, [&](int64_t row) {
                            return all.Timestamp(row) >= from_ && (keyed_ || !all.IsDeleted(row));
                          }));
    ARROW_ASSIGN_OR_RAISE(const ShapedRows rows, Shape(batch));
    const SystemValues system(*batch);
    const std::vector<uint64_t> ranks = ties_.Ranks(*batch);
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      const Entry shaped = rows.EntryAt(row);
      ARROW_RETURN_NOT_OK(
          entries_[0].Add({.key = shaped.key,
                           .version = static_cast<uint64_t>(system.Timestamp(row) - from_),
                           .hash = shaped.hash,
                           .row = static_cast<int64_t>(ranks[row]),
                           .absent = system.IsDeleted(row)}));
    }
    return Status::OK();
  }

  Result<EntrySetPtr> Finish() { return entries_.Finish(); }

 private:
  // Where rows are only counted, the plan may have another key and other columns than the table.
  Result<ShapedRows> Shape(const BatchPtr& batch) {
    if (!only_counts_) return shaper_.Shape({batch});
    ShapedRows rows{batch,
                    EncodedKeys(ColumnsNamed(*batch, history_.settings.key), batch->num_rows())};
    rows.hashes.resize(batch->num_rows());
    // Any that spread evenly will do.
    for (uint64_t& hash : rows.hashes) hash = keyed_ ? 0 : ++counted_;
    return rows;
  }

  Status AddMirrored(const BatchPtr& batch) {
    ARROW_ASSIGN_OR_RAISE(const ShapedRows rows, Shape(batch));
    for (int64_t row = 0; row < rows.size(); ++row) {
      Entry entry = rows.EntryAt(row);
      entry.row = 0;
      ARROW_RETURN_NOT_OK(entries_[0].Add(entry));
    }
    return Status::OK();
  }

  const HistoryTable& history_;
  TieBreak ties_;
  Shaper shaper_;
  EntrySetBuilder entries_;
  int64_t from_;
  bool keyed_;
  bool only_counts_;
  uint64_t counted_ = 0;
};

}  // namespace

Result<Json> FindFullLoad(Step& step) {
  ARROW_ASSIGN_OR_RAISE(const HistoryTable history, HistoryOf(step));
  ARROW_ASSIGN_OR_RAISE(const Era era, FindEra(step.workspace(), history, kMaxMicros));
  Names paths;
  for (const delta::DataFile& file : era.files) paths.push_back(file.path);
  return Json{{"from", era.from}, {"until", era.until}, {"paths", paths}};
}

Result<Json> HashFiles(Step& step) {
  ARROW_ASSIGN_OR_RAISE(const HistoryTable history, HistoryOf(step));
  FileHasher hasher(step, history);
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields, hasher.Fields());
  ARROW_ASSIGN_OR_RAISE(const RowSpace space,
                        RowSpace::Make(history.table, history.table.snapshot().files));
  ARROW_RETURN_NOT_OK(
      space.Scan(step.workspace(), fields,
                 [&](int, const BatchPtr& batch, int64_t) { return hasher.Add(batch); }));
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr entries, hasher.Finish());
  Json answer = {{"rows", entries->size()}};
  ARROW_ASSIGN_OR_RAISE(answer["hashed"], step.Save(entries));
  return answer;
}

Result<Json> WriteMarkers(Step& step) {
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr gone, step.TakeAsOne("gone"));
  return step.Writing([&](delta::Transaction& transaction) -> Result<Json> {
    HistoryWriter writer(step.session(), transaction, step.task().Number("timestamp"));
    ARROW_RETURN_NOT_OK(writer.WriteMarkers(*gone));
    if (step.task().Flag("empty_marker")) ARROW_RETURN_NOT_OK(writer.WriteEmptyFullLoad());
    ARROW_RETURN_NOT_OK(writer.Finish());
    return Json::object();
  });
}

Result<Json> RewriteFiles(Step& step) {
  return step.Writing([&](delta::Transaction& transaction) -> Result<Json> {
    HistoryWriter writer(step.session(), transaction, step.task().Number("timestamp"));
    Shaper shaper(step.session().plan, Shaper::Input::kStoredRows);
    ARROW_RETURN_NOT_OK(writer.RewriteHistory(shaper));
    ARROW_RETURN_NOT_OK(writer.Finish());
    return Json{{"misfits", shaper.misfits()}, {"rounded", shaper.rounded()}};
  });
}

Result<Json> RemoveFromMirror(Step& step) {
  const Session& session = step.session();
  const Workspace& workspace = step.workspace();
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr keys, step.TakeAsOne("keys"));
  ARROW_ASSIGN_OR_RAISE(const bool can_merge, CanMergeBy(session, *keys));
  if (!can_merge) return Json{{"unfit", 1}};
  RowSpool source(workspace.spill, session.plan.key_schema);
  ARROW_RETURN_NOT_OK(
      ForEachKeyBatch(*keys, session.plan.key_schema, workspace.budget,
                      [&](const BatchPtr& batch) { return source.Put(*batch).status(); }));
  delta::MergeSpec spec{.matched = {{delta::Clause::Action::kDelete}}};
  for (const std::string& name : session.plan.settings.key) spec.on.emplace_back(name, name);
  return step.Writing([&](delta::Transaction& transaction) -> Result<Json> {
    delta::RowEditor editor(transaction, FileOptionsOf(session), workspace.budget,
                            workspace.context, std::nullopt);
    ARROW_RETURN_NOT_OK(delta::MergeInto(editor, source, spec));
    ARROW_RETURN_NOT_OK(editor.Finish());
    return Json::object();
  });
}

Result<Json> CompactFiles(Step& step) {
  ARROW_ASSIGN_OR_RAISE(const delta::Table table, delta::Table::Open(step.task().storage));
  ARROW_RETURN_NOT_OK(delta::CompactSmallFiles(table, FileOptionsOf(step.session()),
                                               step.workspace().budget, step.task().context));
  return Json::object();
}

}  // namespace lakefeed::history
