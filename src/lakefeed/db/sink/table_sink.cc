#include "lakefeed/db/sink/table_sink.h"

#include <numeric>

#include "lakefeed/db/sink/examine.h"
#include "lakefeed/db/sink/fit.h"
#include "lakefeed/db/sink/merge.h"
#include "lakefeed/db/sink/watermarks.h"

namespace lakefeed::db::sink {
namespace {

// The server may need a moment to end the session of a run that was killed.
constexpr int kLockAttempts = 30;
constexpr std::chrono::milliseconds kLockPause(100);

/// A time of our own making may be as coarse as its column.
int64_t OnTick(int64_t micros, const Capacity& holds) {
  const int64_t tick = holds.tick_micros == kThirdsOfTenMillis ? 10'000 : holds.tick_micros;
  return FloorDivide(micros, tick) * tick;
}

Result<ArrayPtr> Coarsened(const ArrayPtr& values, const SinkColumn& given, const Capacity& holds) {
  if (holds.tick_micros == 1 || given.name != "_synced_at" || !given.source_type.empty() ||
      values->type_id() != arrow::Type::TIMESTAMP || values->null_count() > 0) {
    return values;
  }
  std::vector<int64_t> times(values->length());
  for (int64_t row = 0; row < values->length(); ++row)
    times[row] = OnTick(As<arrow::TimestampArray>(*values).Value(row), holds);
  return std::make_shared<arrow::TimestampArray>(values->type(), values->length(),
                                                 arrow::Buffer::FromVector(std::move(times)));
}

class TableSink : public Sink {
 public:
  TableSink(DestinationPtr destination, bool dry_run, Context& context)
      : destination_(std::move(destination)), dry_run_(dry_run), context_(context) {}

  Status Open(const TableName& table) {
    ARROW_RETURN_NOT_OK(CheckName(destination_->engine(), "table", table.name));
    if (!table.schema.empty())
      ARROW_RETURN_NOT_OK(CheckName(destination_->engine(), "schema", table.schema));
    ARROW_ASSIGN_OR_RAISE(table_, destination_->Locate(table));
    if (table_.schema.empty()) {
      return Fail(ErrorKind::kUsage,
                  "the target has no default schema or database; write the destination as "
                  "SCHEMA.{}",
                  table.name);
    }
    if (!dry_run_) ARROW_RETURN_NOT_OK(Lock());
    return destination_->Describe(table_).Value(&stored_);
  }

  bool exists() const override { return stored_.has_value(); }

  Names columns() const override {
    Names names;
    if (!stored_) return names;
    for (const StoredColumn& column : stored_->columns) {
      if (!column.is_generated) names.push_back(column.name);
    }
    return names;
  }

  // A watermark is void without its table, which on MySQL may land after it.
  Result<std::optional<std::string>> ReadWatermark(const std::string& key) override {
    if (!exists()) return std::nullopt;
    return sink::ReadWatermark(*destination_, table_.schema, key);
  }

  Result<SchemaChanges> Prepare(const SinkPlan& plan) override {
    plan_ = plan;
    ARROW_ASSIGN_OR_RAISE(const Names key, ChooseKey());
    ARROW_ASSIGN_OR_RAISE(layout_, LayOut(*destination_, plan_, stored_, key));
    SchemaChanges changes{.table_created = !exists(),
                          .columns_added = NamesOf(layout_.added),
                          .columns_dropped = NamesOf(layout_.dropped)};
    if (!exists()) {
      ARROW_ASSIGN_OR_RAISE(changes.schema_created, ProvideSchema());
    }
    if (dry_run_) return changes;
    if (!exists()) {
      ARROW_ASSIGN_OR_RAISE(table_, destination_->Create(table_, layout_.written, layout_.key));
    }
    ARROW_ASSIGN_OR_RAISE(const bool fills_now, CanFillNow());
    if (fills_now) {
      ARROW_RETURN_NOT_OK(ReadyTable());
      rows_ = destination_->OpenWriter(destination_->Table(table_), layout_.written);
      return changes;
    }
    Columns columns = layout_.written;
    columns.push_back(OrdinalColumn());
    ARROW_ASSIGN_OR_RAISE(stage_, destination_->CreateStage("lakefeed_rows", columns, layout_.key));
    rows_ = destination_->OpenWriter(stage_, columns);
    return changes;
  }

  Status Write(const BatchPtr& rows) override {
    if (rows->num_rows() == 0) return Status::OK();
    if (keys_) ARROW_RETURN_NOT_OK(keys_->Finish());
    arrow::ArrayVector values;
    for (size_t i = 0; i < layout_.written.size(); ++i) {
      const int position = layout_.positions[i];
      ARROW_ASSIGN_OR_RAISE(
          const ArrayPtr given,
          Coarsened(rows->column(position), plan_.columns[position], layout_.written[i].holds));
      ARROW_ASSIGN_OR_RAISE(values.emplace_back(), Fit(given, layout_.written[i]));
    }
    if (!stage_.empty()) {
      std::vector<int64_t> ordinals(rows->num_rows());
      std::iota(ordinals.begin(), ordinals.end(), rows_written_);
      values.push_back(std::make_shared<arrow::Int64Array>(
          rows->num_rows(), arrow::Buffer::FromVector(std::move(ordinals))));
    }
    rows_written_ += rows->num_rows();
    return rows_->Write(values);
  }

  Status WriteKeys(const BatchPtr& keys) override {
    if (keys->num_rows() == 0) return Status::OK();
    ARROW_RETURN_NOT_OK(rows_->Finish());
    ARROW_RETURN_NOT_OK(OpenKeys());
    arrow::ArrayVector values;
    for (int i = 0; i < std::ssize(layout_.key); ++i) {
      ARROW_ASSIGN_OR_RAISE(values.emplace_back(), Fit(keys->column(i), layout_.key[i]));
    }
    return keys_->Write(values);
  }

  Result<Applied> Apply() override {
    ARROW_RETURN_NOT_OK(rows_->Finish());
    const bool needs_keys = plan_.soft_delete && !plan_.soft_delete->keys_are_written;
    if (needs_keys) ARROW_RETURN_NOT_OK(OpenKeys());
    if (keys_) {
      ARROW_RETURN_NOT_OK(keys_->Finish());
      ARROW_RETURN_NOT_OK(destination_->FinishStage(key_stage_, layout_.key));
    }
    Merge merge(*destination_, table_, layout_);
    if (!stage_.empty()) ARROW_RETURN_NOT_OK(ApplyStage(merge));
    if (!exists()) ARROW_RETURN_NOT_OK(destination_->FinishTable(table_, layout_.key));
    if (replaces()) applied_.deleted = std::max<int64_t>(applied_.rows_before - rows_written_, 0);
    if (plan_.soft_delete && (exists() || needs_keys)) {
      ARROW_ASSIGN_OR_RAISE(const StoredColumn column, layout_.Find(plan_.soft_delete->column));
      if (needs_keys) ARROW_RETURN_NOT_OK(merge.CheckKeys(key_stage_));
      ARROW_ASSIGN_OR_RAISE(applied_.soft_deleted,
                            merge.Stamp(column, OnTick(plan_.soft_delete->micros, column.holds),
                                        merge.IsLive(column.name) + " AND NOT " +
                                            merge.IsIn(needs_keys ? key_stage_ : stage_)));
    }
    return applied_;
  }

  Result<Findings> Examine(const Expectations& expectations) override {
    return sink::Examine(*destination_, table_, plan_, layout_, expectations);
  }

  Status Commit(const StringMap& watermarks) override {
    ARROW_RETURN_NOT_OK(WriteWatermarks(*destination_, table_.schema, watermarks));
    ARROW_RETURN_NOT_OK(destination_->stop().Check());
    return destination_->Commit(context_);
  }

 private:
  bool replaces() const {
    return plan_.merging == Merging::kReplaceAll || plan_.merging == Merging::kReplaceAllStaged;
  }
  bool goes_by_key() const { return plan_.merging != Merging::kInsert && !replaces(); }
  /// Rows that others refer to stay in place, even when all are replaced.
  bool matches_rows() const { return exists() && !layout_.key.empty(); }
  bool may_repeat() const { return !plan_.key_is_unique || layout_.converts_key; }

  Status Lock() {
    for (int attempt = 0; attempt < kLockAttempts; ++attempt) {
      ARROW_ASSIGN_OR_RAISE(const bool locked, destination_->TryLock(table_));
      if (locked) return Status::OK();
      ARROW_RETURN_NOT_OK(destination_->stop().Sleep(kLockPause));
    }
    return Fail(ErrorKind::kUnavailable, "another run is writing {}.{}; run again when it is done",
                table_.schema, table_.name);
  }

  /// In the plan's spelling. Empty if one of them is not written.
  Names Respelled(const Names& key) const {
    Names names;
    for (const SinkColumn& column : plan_.columns) names.push_back(column.name);
    Names respelled;
    for (const std::string& name : key) {
      const auto position = FindName(names, name);
      if (!position) return {};
      respelled.push_back(names[*position]);
    }
    return respelled;
  }

  Result<Names> ChooseKey() {
    if (const Names key = Respelled(plan_.key); !key.empty()) plan_.key = key;
    if ((goes_by_key() || plan_.soft_delete) && plan_.key.empty())
      return Fail(ErrorKind::kUsage, "this mode needs a key; give primary_key");
    if (!stored_ || goes_by_key()) return plan_.key;
    if (!replaces()) return Names();
    ARROW_ASSIGN_OR_RAISE(const bool is_referenced, destination_->IsReferenced(table_));
    if (!is_referenced) return Names();
    const Names own = Respelled(stored_->primary_key);
    if (!own.empty()) plan_.key_is_unique &= own == plan_.key;
    if (!own.empty() || !plan_.key.empty()) return own.empty() ? plan_.key : own;
    context_.Notice(fmt::format(
        "foreign keys refer to {}, whose rows cannot be matched without a primary_key; replacing "
        "them deletes them all, which those keys may refuse or follow",
        table_.name));
    return Names();
  }

  /// True if it was missing.
  Result<bool> ProvideSchema() {
    ARROW_ASSIGN_OR_RAISE(const bool was_there, destination_->HasSchema(table_.schema));
    if (was_there || dry_run_) return !was_there;
    const Status made =
        destination_->DefineShared("CREATE SCHEMA " + destination_->Name(table_.schema));
    if (made.ok()) return true;
    // Another sink may have been first.
    ARROW_ASSIGN_OR_RAISE(const bool is_there, destination_->HasSchema(table_.schema));
    if (!is_there) return made;
    return false;
  }

  Result<bool> CanFillNow() {
    // Altering the table would lock it, even against the source.
    const bool alters = !layout_.added.empty() || !layout_.dropped.empty();
    const bool waits = exists()
                           ? alters || matches_rows() || plan_.merging == Merging::kReplaceAllStaged
                           : goes_by_key() && !plan_.key_is_unique;
    if (waits) return false;
    return destination_->CanFillNow(table_, plan_, exists());
  }

  Status OpenKeys() {
    if (keys_) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(key_stage_,
                          destination_->CreateStage("lakefeed_keys", layout_.key, layout_.key));
    keys_ = destination_->OpenWriter(key_stage_, layout_.key);
    return Status::OK();
  }

  /// All that is done to the table before the first row goes in.
  Status ReadyTable() {
    if (!stored_) return Status::OK();
    ARROW_RETURN_NOT_OK(destination_->Alter(table_, layout_.added, layout_.dropped));
    if (plan_.counts_rows) {
      Merge merge(*destination_, table_, layout_);
      std::string live;
      if (plan_.soft_delete) {
        ARROW_ASSIGN_OR_RAISE(const StoredColumn column, layout_.Find(plan_.soft_delete->column));
        live = merge.IsLive(column.name);
      }
      ARROW_ASSIGN_OR_RAISE(applied_.rows_before, merge.Count(live));
    }
    if (replaces() && !matches_rows()) ARROW_RETURN_NOT_OK(destination_->Empty(table_));
    for (const StoredColumn& column : layout_.written) {
      if (column.is_identity) ARROW_RETURN_NOT_OK(destination_->AllowIdentity(table_, column));
    }
    return Status::OK();
  }

  bool KeyIsUniqueInTable() const {
    return stored_ && !stored_->primary_key.empty() &&
           std::ranges::all_of(stored_->primary_key, [&](const std::string& name) {
             return Contains(NamesOf(layout_.key), name);
           });
  }

  Status ApplyStage(Merge& merge) {
    if (matches_rows() || goes_by_key()) {
      ARROW_RETURN_NOT_OK(destination_->FinishStage(stage_, layout_.key));
      if (may_repeat())
        ARROW_RETURN_NOT_OK(merge.KeepLast(stage_, replaces() || plan_.key_is_unique));
    }
    ARROW_RETURN_NOT_OK(ReadyTable());
    if (!matches_rows()) return merge.Insert(stage_, /*only_new_keys=*/false);
    if (plan_.merging == Merging::kDeleteByKey && keys_) {
      ARROW_RETURN_NOT_OK(merge.CheckKeys(key_stage_));
      ARROW_ASSIGN_OR_RAISE(applied_.deleted, merge.Delete(merge.IsIn(key_stage_)));
    }
    if (replaces()) ARROW_RETURN_NOT_OK(merge.Delete("NOT " + merge.IsIn(stage_)));
    if (rows_written_ == 0) return Status::OK();
    ARROW_RETURN_NOT_OK(merge.CheckKeys(stage_));
    const bool resets = replaces() || plan_.merging == Merging::kReplaceByKey;
    if (resets && !KeyIsUniqueInTable()) ARROW_RETURN_NOT_OK(merge.DeleteRepeated(stage_));
    ARROW_RETURN_NOT_OK(merge.Update(stage_, resets));
    return merge.Insert(stage_, /*only_new_keys=*/true);
  }

  DestinationPtr destination_;
  bool dry_run_;
  Context& context_;
  TableName table_;
  std::optional<StoredTable> stored_;
  SinkPlan plan_;
  Layout layout_;
  std::string stage_;  ///< Empty if rows go straight into the table.
  std::string key_stage_;
  std::unique_ptr<RowWriter> rows_;
  std::unique_ptr<RowWriter> keys_;
  int64_t rows_written_ = 0;
  Applied applied_;
};

}  // namespace

Result<std::unique_ptr<Sink>> OpenTableSink(DestinationPtr destination, const TableName& table,
                                            bool dry_run, Context& context) {
  auto sink = std::make_unique<TableSink>(std::move(destination), dry_run, context);
  ARROW_RETURN_NOT_OK(sink->Open(table));
  return sink;
}

}  // namespace lakefeed::db::sink
