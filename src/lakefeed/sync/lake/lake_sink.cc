#include "lakefeed/sync/lake/lake_sink.h"

#include <algorithm>
#include <utility>

#include "lakefeed/db/sink/digits.h"
#include "lakefeed/db/sink/fit.h"
#include "lakefeed/delta/edit/definition.h"
#include "lakefeed/delta/log/features.h"
#include "lakefeed/delta/log/schema.h"
#include "lakefeed/delta/maintain/optimize.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/delta/write/input.h"
#include "lakefeed/delta/write/pending.h"
#include "lakefeed/history/format/erased_keys.h"
#include "lakefeed/history/format/row_key.h"
#include "lakefeed/history/format/settings.h"
#include "lakefeed/sync/lake/definition.h"
#include "lakefeed/sync/lake/findings.h"
#include "lakefeed/sync/lake/keyed_rows.h"

namespace lakefeed::sync {
namespace {

// Not a `txn`, which holds only a number, and would outlast a restore of the rows.
constexpr const char* kWatermarksProperty = "lakefeed.watermarks";

/// As in the databases, '007' is not taken for 7.
Status CheckDigits(const arrow::Array& values, const arrow::Field& field) {
  const arrow::Type::type id = field.type()->id();
  if (values.type_id() != arrow::Type::STRING || (!arrow::is_numeric(id) && !arrow::is_decimal(id)))
    return Status::OK();
  const auto& texts = As<arrow::StringArray>(values);
  for (int64_t row = 0; row < texts.length(); ++row) {
    if (texts.IsNull(row) || !db::sink::HasPadding(texts.GetView(row))) continue;
    return db::sink::Refusal({.name = field.name(), .sql_type = delta::TypeName(*field.type())},
                             values, row);
  }
  return Status::OK();
}

class TableSink : public db::Sink {
 public:
  TableSink(const delta::Table& table, const Budget& budget, std::optional<int64_t>& version,
            Context& context)
      : transaction_(table),
        budget_(budget),
        version_(version),
        context_(context),
        watermarks_(
            StringMapOf(ParseJson(table.snapshot().Property(kWatermarksProperty).value_or("")))) {}

  bool exists() const override { return base().snapshot().exists(); }

  Names columns() const override {
    return exists() ? base().snapshot().schema->field_names() : Names();
  }

  Result<std::optional<std::string>> ReadWatermark(const std::string& key) override {
    if (!watermarks_.contains(key)) return std::nullopt;
    return watermarks_[key];
  }

  Result<db::SchemaChanges> Prepare(const db::SinkPlan& plan) override {
    plan_ = plan;
    ARROW_ASSIGN_OR_RAISE(db::SchemaChanges changes, Define(transaction_, plan_, context_));
    const delta::Snapshot& planned = transaction_.planned();
    ARROW_ASSIGN_OR_RAISE(rules_, delta::RowRules::Of(planned));
    for (const db::SinkColumn& column : plan_.columns) names_.push_back(column.name);
    ARROW_RETURN_NOT_OK(FindErased());
    files_ = delta::ChangeOptions{.budget = budget_}.FilesFor(planned);
    const bool by_key = plan_.merging != db::Merging::kInsert && !ReplacesAll(plan_);
    if (by_key) transaction_.NoteRead({});
    schema_ = planned.schema;
    if (!by_key || (plan_.key_is_unique && base().snapshot().files.empty())) {
      delta::FileOptions files = files_;
      files.encode_in_parallel = budget_.workers() > 1;
      writer_ = std::make_unique<delta::TableWriter>(transaction_, std::move(files));
      return changes;
    }
    if (plan_.merging == db::Merging::kUpdateByKey) {
      ARROW_ASSIGN_OR_RAISE(schema_, delta::SelectFields(planned.schema, names_));
    }
    keyed_ = std::make_unique<KeyedRows>(plan_, schema_, budget_);
    return changes;
  }

  Status Write(const BatchPtr& given) override {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr rows, WithoutErased(given));
    ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector columns, Arranged(*rows, names_));
    BatchPtr whole;
    if (schema_ == transaction_.planned().schema) {
      ARROW_ASSIGN_OR_RAISE(whole, rules_.Complete(schema_, std::move(columns), rows->num_rows()));
    } else {
      whole = arrow::RecordBatch::Make(schema_, rows->num_rows(), std::move(columns));
    }
    if (keyed_) return keyed_->Put(whole, /*only_key=*/false);
    counts_["inserted"] += rows->num_rows();
    return writer_->Write(whole);
  }

  Status WriteKeys(const BatchPtr& keys) override {
    if (!keyed_) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector columns, Arranged(*keys, plan_.key));
    for (int i = 0; i < schema_->num_fields(); ++i) {
      if (columns[i]) continue;
      ARROW_ASSIGN_OR_RAISE(columns[i],
                            arrow::MakeArrayOfNull(schema_->field(i)->type(), keys->num_rows()));
    }
    return keyed_->Put(arrow::RecordBatch::Make(schema_, keys->num_rows(), std::move(columns)),
                       /*only_key=*/true);
  }

  Result<db::Applied> Apply() override {
    db::Applied applied;
    const auto& soft = plan_.soft_delete;
    if (exists() && (plan_.counts_rows || ReplacesAll(plan_))) {
      ARROW_ASSIGN_OR_RAISE(applied.rows_before,
                            CountWhere(delta::PlannedTable(transaction_),
                                       soft ? Quote(soft->column, '`') + " IS NULL" : "", budget_));
    }
    if (ReplacesAll(plan_)) {
      transaction_.SetReplacesAll();
      counts_["deleted"] = applied.rows_before;
      applied.deleted = std::max<int64_t>(0, applied.rows_before - counts_["inserted"]);
    }
    if (writer_) {
      ARROW_RETURN_NOT_OK(writer_->Finish());
      return applied;
    }
    delta::RowEditor editor(transaction_, files_, budget_, context_, std::nullopt);
    ARROW_RETURN_NOT_OK(keyed_->MergeInto(editor));
    ARROW_ASSIGN_OR_RAISE(counts_, editor.Finish());
    commit_options_ = editor.WithCopyNote({});
    if (!soft || counts_["updated"] == 0) return applied;
    ARROW_ASSIGN_OR_RAISE(const delta::Table pending, delta::PendingTable(transaction_));
    ARROW_ASSIGN_OR_RAISE(
        applied.soft_deleted,
        CountWhere(pending, Quote(soft->column, '`') + " = " + SoftDeleteTime(*soft), budget_));
    return applied;
  }

  Result<db::Findings> Examine(const db::Expectations& expectations) override {
    ARROW_ASSIGN_OR_RAISE(const delta::Table pending,
                          delta::PendingTable(transaction_, ReplacesAll(plan_)));
    return sync::Examine(pending, expectations, budget_, context_);
  }

  Status Commit(const StringMap& watermarks) override {
    if (!watermarks.empty()) {
      for (const auto& [key, value] : watermarks) watermarks_[key] = value;
      delta::Snapshot wanted = transaction_.planned();
      wanted.metadata.configuration[kWatermarksProperty] = DumpJson(watermarks_);
      ARROW_RETURN_NOT_OK(transaction_.SetMetadata(std::move(wanted)));
    }
    if (transaction_.empty() && counts_["deleted"] == 0) return Status::OK();
    delta::Operation operation{keyed_ ? "MERGE" : "WRITE",
                               {},
                               {{"numInsertedRows", counts_["inserted"]},
                                {"numUpdatedRows", counts_["updated"]},
                                {"numDeletedRows", counts_["deleted"]}}};
    if (!keyed_) operation.parameters["mode"] = ReplacesAll(plan_) ? "Overwrite" : "Append";
    ARROW_ASSIGN_OR_RAISE(const delta::Table table,
                          transaction_.Commit(operation, context_, commit_options_));
    version_ = table.version();
    const Status compacted = CatchExceptions(
        [&] { return delta::CompactSmallFiles(table, files_, budget_, context_).status(); });
    if (!compacted.ok()) context_.Notice("small files were not compacted: " + compacted.message());
    return Status::OK();
  }

 private:
  const delta::Table& base() const { return transaction_.base(); }

  Status FindErased() {
    ARROW_ASSIGN_OR_RAISE(erased_,
                          history::ErasedList::AllOf(base().snapshot().metadata.configuration,
                                                     history::EraseSecret()));
    StringMap masks_before = history::RowMasksOf(base().snapshot());
    StringMap masks_now = history::RowMasksOf(transaction_.planned());
    for (const history::ErasedList& list : erased_) {
      for (const std::string& name : list.columns()) {
        if (masks_before[name] != masks_now[name])
          return history::CannotRecognise(list, name, "is now masked otherwise");
        if (!FindName(names_, name))
          return history::CannotRecognise(list, name, "is no longer copied");
      }
    }
    return Status::OK();
  }

  Result<BatchPtr> WithoutErased(BatchPtr rows) const {
    for (const history::ErasedList& list : erased_) {
      arrow::ArrayVector values;
      for (const std::string& name : list.columns())
        values.push_back(rows->column(FindName(names_, name).value_or(0)));
      ARROW_ASSIGN_OR_RAISE(const auto digests, list.DigestsOf(values));
      ARROW_ASSIGN_OR_RAISE(rows,
                            KeepRows(rows, [&](int64_t row) { return !list.Has(digests[row]); }));
    }
    return rows;
  }

  /// The columns of `rows` at their places in `schema_`, with null pointers at the others.
  Result<arrow::ArrayVector> Arranged(const arrow::RecordBatch& rows, const Names& names) const {
    arrow::ArrayVector columns(schema_->num_fields());
    const Names places = schema_->field_names();
    for (int i = 0; i < rows.num_columns(); ++i) {
      const int place = FindName(places, names[i]).value_or(0);
      ARROW_RETURN_NOT_OK(CheckDigits(*rows.column(i), *schema_->field(place)));
      auto conformed = delta::ConformColumn(rows.column(i), *schema_->field(place));
      if (!conformed.ok()) {
        return Fail(KindOf(conformed.status()),
                    "{}; a sync keeps the table's types, so widen the column with lakefeed alter",
                    conformed.status().message());
      }
      columns[place] = std::move(*conformed);
    }
    return columns;
  }

  delta::Transaction transaction_;
  Budget budget_;
  std::optional<int64_t>& version_;
  Context& context_;
  StringMap watermarks_;
  db::SinkPlan plan_;
  Names names_;
  SchemaPtr schema_;  ///< The columns that are written: the table's, unless others keep values.
  std::vector<history::ErasedList> erased_;
  delta::RowRules rules_;
  delta::FileOptions files_;
  std::unique_ptr<delta::TableWriter> writer_;  ///< One of these two is set.
  std::unique_ptr<KeyedRows> keyed_;
  std::map<std::string, int64_t> counts_;
  delta::CommitOptions commit_options_;
};

}  // namespace

Result<std::unique_ptr<db::Sink>> LakeSink(const delta::Table& table, const Budget& budget,
                                           std::optional<int64_t>& version, Context& context) {
  const delta::Snapshot& snapshot = table.snapshot();
  if (history::HasSettings(snapshot.metadata.configuration)) {
    return Fail(ErrorKind::kUsage,
                "{} was made by the mode history or mirror, which another mode would damage; keep "
                "that mode, or choose another destination",
                table.location());
  }
  ARROW_RETURN_NOT_OK(snapshot.exists() ? About(table.location(), delta::CheckWritable(snapshot))
                                        : delta::CheckFolderIsFree(table));
  if (snapshot.exists()) version = table.version();
  return std::make_unique<TableSink>(table, budget, version, context);
}

}  // namespace lakefeed::sync
