#include "lakefeed/delta/edit/row_editor.h"

#include <utility>

#include "lakefeed/core/parallel.h"
#include "lakefeed/delta/scan/deletion_vector.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/delta/scan/row_ids.h"

namespace lakefeed::delta {
namespace {

// The bounds now cover rows that are gone, and the row count is required. The rest stays as text,
// since parsing would round long decimals.
std::string WidenedStats(const DataFile& file, int64_t rows) {
  const Json stats = ParseJson(file.stats);
  const auto tight = BoolMember(stats, "tightBounds");
  if (!file.LoggedRows()) return DumpJson({{"numRecords", rows}, {"tightBounds", false}});
  if (!tight) return file.stats.substr(0, file.stats.rfind('}')) + R"(,"tightBounds":false})";
  if (!*tight) return file.stats;
  const size_t name = file.stats.rfind(R"("tightBounds")");
  std::string text = file.stats;
  const size_t value = text.find("true", name);
  if (value != std::string::npos) text.replace(value, std::string_view("true").size(), "false");
  if (BoolMember(ParseJson(text), "tightBounds") == false) return text;
  return DumpJson({{"numRecords", rows}, {"tightBounds", false}});
}

}  // namespace

Table PlannedTable(const Transaction& transaction) {
  if (!transaction.actions().metadata) return transaction.base();
  Snapshot snapshot = transaction.planned();
  snapshot.files = transaction.base().snapshot().files;
  return {transaction.base().storage(), std::move(snapshot)};
}

RowEditor::RowEditor(Transaction& transaction, const FileOptions& files, const Budget& budget,
                     Context& context, std::optional<bool> use_vectors)
    : transaction_(transaction),
      budget_(budget),
      context_(context),
      table_(PlannedTable(transaction)),
      schema_(SchemaWithRowIds(table_.snapshot())),
      records_changes_(table_.snapshot().PropertyIsTrue("delta.enableChangeDataFeed")),
      use_vectors_(use_vectors.value_or(true) &&
                   table_.snapshot().PropertyIsTrue("delta.enableDeletionVectors") &&
                   Contains(table_.snapshot().protocol.writer_features, "deletionVectors")) {
  FileOptions shared = files;
  shared.row_group_bytes /= 2;
  FileOptions for_copies = shared;
  for_copies.on_file = [this](const DataFile& file) { copied_.NoteCopy(file); };
  using Content = TableWriter::Content;
  for (int worker = 0; worker < budget.workers(); ++worker) {
    writers_.push_back({TableWriter(transaction, shared),
                        TableWriter(transaction, for_copies, Content::kCopiedRows),
                        TableWriter(transaction, shared, Content::kChanges)});
  }
}

Status RowEditor::Record(int worker, const BatchPtr& rows, std::string_view change) {
  if (!records_changes_ || rows->num_rows() == 0) return Status::OK();
  arrow::FieldVector fields = table_.schema()->fields();
  arrow::ArrayVector columns = rows->columns();
  columns.resize(fields.size());
  fields.push_back(arrow::field("_change_type", arrow::utf8()));
  ARROW_ASSIGN_OR_RAISE(
      columns.emplace_back(),
      arrow::MakeArrayFromScalar(arrow::StringScalar(std::string(change)), rows->num_rows()));
  return writers_[worker].changes.Write(
      arrow::RecordBatch::Make(arrow::schema(fields), rows->num_rows(), std::move(columns)));
}

Status RowEditor::Insert(int worker, const BatchPtr& rows) {
  inserted_ += rows->num_rows();
  ARROW_RETURN_NOT_OK(writers_[worker].rows.Write(rows));
  return Record(worker, rows, "insert");
}

Status RowEditor::Update(int worker, const BatchPtr& before, const BatchPtr& after) {
  updated_ += after->num_rows();
  ARROW_RETURN_NOT_OK(writers_[worker].rows.Write(after));
  ARROW_RETURN_NOT_OK(Record(worker, before, "update_preimage"));
  return Record(worker, after, "update_postimage");
}

Status RowEditor::NoteDeleted(int worker, const BatchPtr& rows) {
  return Record(worker, rows, "delete");
}

Status RowEditor::RemoveRows(int worker, const DataFile& file, RowSet positions,
                             double max_vector_share) {
  const int64_t count = positions.Count();
  if (count == 0) return Status::OK();
  removed_ += count;
  transaction_.Remove(file);
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, CountRows(table_, file));
  ARROW_ASSIGN_OR_RAISE(const RowSet earlier, ReadDeletedRows(*table_.storage(), file, rows));
  positions.InsertAll(earlier);
  const int64_t deleted = positions.Count();
  if (deleted == rows) return Status::OK();
  const bool few = static_cast<double>(deleted) <= max_vector_share * static_cast<double>(rows);
  return use_vectors_ && few ? AddWithVector(file, positions, rows)
                             : CopyOthers(worker, file, positions);
}

Status RowEditor::AddWithVector(const DataFile& file, const RowSet& deleted, int64_t rows) {
  const EncodedVector vector = EncodeDeletionVector(deleted);
  ARROW_RETURN_NOT_OK(transaction_.PutFile(vector.path, vector.bytes));
  DataFile marked = file;
  marked.deletion_vector = vector.descriptor;
  marked.stats = WidenedStats(file, rows);
  transaction_.Add(std::move(marked));
  return Status::OK();
}

Status RowEditor::CopyOthers(int worker, const DataFile& file, const RowSet& removed) {
  copied_.NoteRewritten(file, removed);
  const int last = schema_->num_fields();
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields, schema_->AddField(last, PositionField()));
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, ReadFile(table_, file, fields, budget_));
  return ForEachBatch(*rows, [&](const BatchPtr& batch) {
    ARROW_RETURN_NOT_OK(context_.cancellation().Check());
    const auto& positions = As<arrow::Int64Array>(*batch->column(last));
    ARROW_ASSIGN_OR_RAISE(const BatchPtr all, batch->RemoveColumn(last));
    ARROW_ASSIGN_OR_RAISE(const BatchPtr kept, KeepRows(all, [&](int64_t row) {
                            return !removed.Contains(positions.Value(row));
                          }));
    context_.progress().Advance(kept->num_rows());
    return writers_[worker].copies.Write(kept);
  });
}

Result<std::map<std::string, int64_t>> RowEditor::Finish() {
  ARROW_RETURN_NOT_OK(RunTasks(writers_.size(), budget_.workers(), context_.cancellation(),
                               [&](int, size_t worker) {
                                 ARROW_RETURN_NOT_OK(writers_[worker].copies.Finish());
                                 ARROW_RETURN_NOT_OK(writers_[worker].rows.Finish());
                                 return writers_[worker].changes.Finish();
                               }));
  return std::map<std::string, int64_t>{
      {"inserted", inserted_}, {"updated", updated_}, {"deleted", removed_ - updated_}};
}

CommitOptions RowEditor::WithCopyNote(CommitOptions options) const {
  if (!records_changes_) copied_.AddTo(options.metadata);
  return options;
}

}  // namespace lakefeed::delta
