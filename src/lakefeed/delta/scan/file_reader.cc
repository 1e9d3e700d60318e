#include "lakefeed/delta/scan/file_reader.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/parquet_rows.h"
#include "lakefeed/core/remote_input.h"
#include "lakefeed/delta/log/partition_values.h"
#include "lakefeed/delta/scan/conform.h"
#include "lakefeed/delta/scan/deletion_vector.h"
#include "lakefeed/delta/scan/row_groups.h"
#include "lakefeed/delta/scan/row_ids.h"

namespace lakefeed::delta {
namespace {

Status AboutFile(const Table& table, const DataFile& file, const Status& status) {
  if (status.ok()) return status;
  if (IsKind(status, ErrorKind::kNotFound)) {
    return Fail(ErrorKind::kFailed, "{}; it may have been vacuumed", status.message());
  }
  return Fail(ErrorKind::kFailed, "the data file {}/{} is damaged: {}", table.location(),
              file.DecodedPath(), status.message());
}

/// The shortest range that has all of `rows` that are in `range`.
RowRange Narrowed(RowRange range, const RowSet& rows) {
  const auto word_of = [&](int64_t row) { return rows.words()[row / 64]; };
  range.end = std::min(range.end, 64 * std::ssize(rows.words()));
  while (range.begin < range.end && !rows.Contains(range.begin))
    range.begin += word_of(range.begin) == 0 ? 64 - (range.begin % 64) : 1;
  while (range.begin < range.end && !rows.Contains(range.end - 1))
    range.end -= word_of(range.end - 1) == 0 ? 1 + ((range.end - 1) % 64) : 1;
  return range;
}

/// What all row groups of a file share. Immutable once opened.
class OpenFile {
 public:
  OpenFile(Table table, DataFile file, SchemaPtr fields, std::optional<RowSet> wanted = {})
      : table_(std::move(table)),
        file_(std::move(file)),
        fields_(std::move(fields)),
        wanted_(std::move(wanted)) {}

  Status Open() {
    const Status opened = table_.storage()->Open(file_.DecodedPath(), file_.size).Value(&input_);
    if (!IsKind(opened, ErrorKind::kNotFound)) ARROW_RETURN_NOT_OK(opened);
    ARROW_RETURN_NOT_OK(Named(opened));
    ARROW_RETURN_NOT_OK(Named(CatchExceptions([&] { return OpenFooter(); })));
    if (file_.deletion_vector) {
      ARROW_ASSIGN_OR_RAISE(deleted_,
                            ReadDeletedRows(*table_.storage(), file_, footer_->num_rows()));
    }
    for (const FieldPtr& field : fields_->fields()) {
      Origin& origin = origins_.emplace_back(Origin{.fact = FactOf(*field)});
      if (origin.fact == RowFact::kNone && IsPartitionColumn(table_.snapshot(), *field)) {
        ARROW_ASSIGN_OR_RAISE(origin.constant, PartitionValue(file_, *field, mapping_));
      } else if (origin.fact != RowFact::kPosition) {
        origin.stored = FindStored(stored_, *field, mapping_).value_or(-1);
        if (origin.stored < 0) ARROW_RETURN_NOT_OK(Named(CheckNeverStored(*field)));
        if (origin.stored >= 0 && !Contains(read_, origin.stored)) read_.push_back(origin.stored);
      }
    }
    std::ranges::sort(read_);
    return Status::OK();
  }

  Status Named(const Status& status) const {
    if (!status.ok()) ARROW_RETURN_NOT_OK(TransferFailure(input_.get()));
    return AboutFile(table_, file_, status);
  }

  const parquet::FileMetaData& footer() const { return *footer_; }

  expr::ColumnRange RangeOf(int group, const std::vector<int>& path) const {
    const FieldPtr& field = table_.schema()->field(path[0]);
    const auto stored = FindStored(stored_, *field, mapping_);
    if (!stored || IsPartitionColumn(table_.snapshot(), *field) ||
        arrow::is_nested(field->type()->id()) || arrow::is_floating(field->type()->id()) ||
        !stored_[*stored]->type()->Equals(field->type())) {
      return {};
    }
    const auto chunk = footer_->RowGroup(group)->ColumnChunk(leaves_[*stored][0]);
    const auto stats = chunk->statistics();
    expr::ColumnRange range;
    if (!stats) return range;
    range.may_have_nulls = !stats->HasNullCount() || stats->null_count() > 0;
    range.may_have_values = !stats->HasNullCount() || stats->null_count() < chunk->num_values();
    const bool bounded = stats->HasMinMax() &&
                         parquet::arrow::StatisticsAsScalars(*stats, &range.min, &range.max).ok() &&
                         range.min->type->Equals(field->type());
    if (!bounded) range.min = range.max = nullptr;
    return range;
  }

  /// The rows to decode of a group that begins at `first_row`, if any is wanted.
  std::optional<RowRange> RowsToRead(int group, int64_t first_row) const {
    const int64_t rows = footer_->RowGroup(group)->num_rows();
    if (!wanted_) return RowRange{0, rows};
    const RowRange range = Narrowed({first_row, first_row + rows}, *wanted_);
    if (range.begin >= range.end) return std::nullopt;
    return RowRange{range.begin - first_row, range.end - first_row};
  }

  /// The stored columns of one row group.
  Result<ReaderPtr> ReadStored(int group, RowRange rows, int64_t batch_bytes) const {
    std::vector<int> leaves;
    for (const int stored : read_)
      leaves.insert(leaves.end(), leaves_[stored].begin(), leaves_[stored].end());
    return ReadRowRange(input_, footer_, group, leaves, rows, batch_bytes);
  }

  Result<BatchPtr> Assemble(const arrow::RecordBatch& stored, int64_t first_row) const {
    arrow::ArrayVector columns;
    for (int i = 0; i < fields_->num_fields(); ++i) {
      auto column = Column(*fields_->field(i), origins_[i], stored, first_row);
      ARROW_RETURN_NOT_OK(
          About(fmt::format("column '{}'", fields_->field(i)->name()), column.status()));
      columns.push_back(std::move(*column));
    }
    const BatchPtr batch = arrow::RecordBatch::Make(fields_, stored.num_rows(), std::move(columns));
    if (wanted_)
      return KeepRows(batch, [&](int64_t row) { return wanted_->Contains(first_row + row); });
    if (!deleted_) return batch;
    return KeepRows(batch, [&](int64_t row) { return !deleted_->Contains(first_row + row); });
  }

 private:
  struct Origin {
    RowFact fact = RowFact::kNone;
    int stored = -1;  ///< Among the file's fields.
    std::shared_ptr<arrow::Scalar> constant;
  };

  Status OpenFooter() {
    ARROW_ASSIGN_OR_RAISE(const auto reader, OpenParquet(input_));
    footer_ = reader->parquet_reader()->metadata();
    for (const auto& field : reader->manifest().schema_fields) {
      stored_.push_back(field.field);
      leaves_.push_back(LeavesOf(field));
    }
    const int64_t rows = footer_->num_rows();
    if (file_.LoggedRows().value_or(rows) == rows) return Status::OK();
    return Fail(ErrorKind::kFailed, "it does not have the number of rows recorded for it");
  }

  // A column that a file lacks is NULL, unless the log has values for it and the file has a
  // stray column, which is then this one under a damaged name.
  Status CheckNeverStored(const arrow::Field& field) const {
    const auto stored_fields = std::ranges::count_if(
        table_.schema()->fields(),
        [&](const FieldPtr& own) { return FindStored(stored_, *own, mapping_).has_value(); });
    if (mapping_ == Mapping::kId || stored_fields == std::ssize(stored_)) return Status::OK();
    const Json stats = ParseJson(file_.stats);
    const std::string name = PhysicalName(field, mapping_);
    const Json& least = Member(Member(stats, "minValues"), name.c_str());
    if (least.is_null() || least.is_object()) return Status::OK();
    return Fail(ErrorKind::kFailed, "it lacks the column '{}', which the log has values for",
                field.name());
  }

  Result<ArrayPtr> Column(const arrow::Field& field, const Origin& origin,
                          const arrow::RecordBatch& stored, int64_t first_row) const {
    if (origin.constant) return arrow::MakeArrayFromScalar(*origin.constant, stored.num_rows());
    ArrayPtr values = std::make_shared<arrow::NullArray>(stored.num_rows());
    if (origin.stored >= 0) {
      values =
          stored.column(static_cast<int>(std::ranges::find(read_, origin.stored) - read_.begin()));
    }
    ARROW_ASSIGN_OR_RAISE(values, ConformStored(values, field.type(), mapping_));
    if (origin.fact == RowFact::kNone) return values;
    return Facts(origin.fact, As<arrow::Int64Array>(*values), first_row);
  }

  // A fact that the file does not store for a row follows from the log.
  Result<ArrayPtr> Facts(RowFact fact, const arrow::Int64Array& stored, int64_t first_row) const {
    std::optional<int64_t> base = 0;
    if (fact == RowFact::kRowId) base = file_.base_row_id;
    if (fact == RowFact::kCommitVersion) base = file_.default_row_commit_version;
    if (!base) return Fail(ErrorKind::kFailed, "the log has no row ids for it");
    const int64_t step = fact == RowFact::kCommitVersion ? 0 : 1;
    arrow::Int64Builder facts;
    ARROW_RETURN_NOT_OK(facts.Reserve(stored.length()));
    for (int64_t row = 0; row < stored.length(); ++row) {
      facts.UnsafeAppend(stored.IsValid(row) ? stored.Value(row)
                                             : *base + (step * (first_row + row)));
    }
    return facts.Finish();
  }

  Table table_;
  DataFile file_;
  SchemaPtr fields_;
  std::optional<RowSet> wanted_;
  Mapping mapping_ = MappingOf(table_.snapshot());
  std::shared_ptr<arrow::io::RandomAccessFile> input_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  arrow::FieldVector stored_;
  std::vector<std::vector<int>> leaves_;  ///< Of each stored field.
  std::vector<int> read_;                 ///< The stored fields that are needed, ascending.
  std::vector<Origin> origins_;
  std::optional<RowSet> deleted_;
};

ReaderPtr ReadGroup(const std::shared_ptr<const OpenFile>& file, const SchemaPtr& fields, int group,
                    int64_t first_row, RowRange rows, int64_t batch_bytes) {
  auto next = [=, row = first_row + rows.begin,
               stored = ReaderPtr()]() mutable -> Result<BatchPtr> {
    if (!stored) {
      ARROW_ASSIGN_OR_RAISE(stored, file->ReadStored(group, rows, batch_bytes));
    }
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, stored->Next());
    return batch ? file->Assemble(*batch, std::exchange(row, row + batch->num_rows())) : nullptr;
  };
  return MakeReader(fields, [file, next = std::move(next)]() mutable -> Result<BatchPtr> {
    auto batch = CatchExceptions([&] { return next(); });
    ARROW_RETURN_NOT_OK(file->Named(batch.status()));
    return batch;
  });
}

Result<NextStream> GroupsOf(const std::shared_ptr<OpenFile>& open, const SchemaPtr& fields,
                            const Budget& budget, const Filter& skip_by) {
  ARROW_RETURN_NOT_OK(open->Open());
  return NextStream([open, fields, skip_by, bytes = budget.batch_bytes(), next = 0,
                     row = int64_t{0}]() mutable -> Result<ReaderPtr> {
    while (next < open->footer().num_row_groups()) {
      const int group = next++;
      const int64_t first_row =
          std::exchange(row, row + open->footer().RowGroup(group)->num_rows());
      const auto rows = open->RowsToRead(group, first_row);
      if (!rows) continue;
      const Result<bool> wanted = CatchExceptions([&]() -> Result<bool> {
        return !skip_by ||
               skip_by->MayBeTrue([&](const auto& path) { return open->RangeOf(group, path); });
      });
      ARROW_RETURN_NOT_OK(open->Named(wanted.status()));
      if (*wanted) return ReadGroup(open, fields, group, first_row, *rows, bytes);
    }
    return nullptr;
  });
}

}  // namespace

Result<NextStream> RowGroupsOf(const Table& table, const DataFile& file, const SchemaPtr& fields,
                               const Budget& budget, const Filter& skip_by) {
  return GroupsOf(std::make_shared<OpenFile>(table, file, fields), fields, budget, skip_by);
}

Result<NextStream> RowGroupsAt(const Table& table, DataFile file, const SchemaPtr& fields,
                               RowSet positions, const Budget& budget, const Filter& skip_by) {
  file.deletion_vector.reset();
  return GroupsOf(std::make_shared<OpenFile>(table, std::move(file), fields, std::move(positions)),
                  fields, budget, skip_by);
}

Result<ReaderPtr> ReadFile(const Table& table, const DataFile& file, const SchemaPtr& fields,
                           const Budget& budget, const Filter& skip_by) {
  ARROW_ASSIGN_OR_RAISE(NextStream groups, RowGroupsOf(table, file, fields, budget, skip_by));
  return OneAfterAnother(fields, std::move(groups));
}

Result<int64_t> CountRows(const Table& table, const DataFile& file) {
  if (const auto rows = file.LoggedRows()) return *rows;
  OpenFile open(table, file, arrow::schema(arrow::FieldVector()));
  ARROW_RETURN_NOT_OK(open.Open());
  return open.footer().num_rows();
}

Result<int64_t> CountLiveRows(const Table& table) {
  int64_t rows = 0;
  for (const DataFile& file : table.snapshot().files) {
    ARROW_ASSIGN_OR_RAISE(const int64_t stored, CountRows(table, file));
    rows += stored - (file.deletion_vector ? file.deletion_vector->cardinality : 0);
  }
  return rows;
}

Result<SchemaPtr> SelectFields(const SchemaPtr& schema, const Names& names) {
  const Names known = schema->field_names();
  arrow::FieldVector fields;
  for (const std::string& name : names) {
    const auto index = FindName(known, name);
    if (!index) {
      return Fail(ErrorKind::kUsage, "there is no column '{}'; the columns are {}", name,
                  Join(known));
    }
    if (!Contains(fields, schema->field(*index))) fields.push_back(schema->field(*index));
  }
  return arrow::schema(std::move(fields));
}

}  // namespace lakefeed::delta
