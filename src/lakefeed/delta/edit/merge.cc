#include "lakefeed/delta/edit/merge.h"

#include <algorithm>
#include <ranges>

#include "lakefeed/core/parallel.h"
#include "lakefeed/delta/edit/source_chunk.h"
#include "lakefeed/delta/edit/target_rows.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/delta/write/input.h"

namespace lakefeed::delta {
namespace {

constexpr int64_t kTableBytesPerRow = 64;

Result<JoinKey> ResolveKey(const arrow::Schema& target, const arrow::Schema& source,
                           const MergeSpec& spec) {
  if (spec.on.empty())
    return Fail(ErrorKind::kUsage, "give the key columns that rows are matched by");
  JoinKey key;
  arrow::FieldVector fields;
  for (const auto& [target_name, source_name] : spec.on) {
    const auto in_target = FindName(target.field_names(), target_name);
    const auto in_source = FindName(source.field_names(), source_name);
    if (!in_target || !in_source) {
      return Fail(ErrorKind::kUsage, "the {} has no column '{}' to match by; it has {}",
                  in_target ? "data" : "table", in_target ? source_name : target_name,
                  Join((in_target ? source : target).field_names()));
    }
    if (arrow::is_nested(target.field(*in_target)->type()->id())) {
      return Fail(ErrorKind::kUsage, "rows cannot be matched by '{}', which is nested",
                  target_name);
    }
    key.target_columns.push_back(*in_target);
    key.source_columns.push_back(*in_source);
    fields.push_back(target.field(*in_target));
  }
  key.fields = arrow::schema(std::move(fields));
  return key;
}

class Merger {
 public:
  Merger(RowEditor& editor, const MergeSpec& spec, JoinKey key, ClauseList matched,
         ClauseList inserts, ClauseList unmatched)
      : editor_(editor),
        spec_(spec),
        key_(std::move(key)),
        matched_(std::move(matched)),
        inserts_(std::move(inserts)),
        unmatched_(std::move(unmatched)),
        marks_(files_.size()) {}

  Status Run(const RowSpool& source) {
    if (!spec_.condition.empty()) {
      ARROW_ASSIGN_OR_RAISE(
          condition_, expr::Expression::Predicate(spec_.condition,
                                                  MergeScope(editor_.schema(), source.schema())));
    }
    ARROW_RETURN_NOT_OK(CheckNoColumnIsDropped(*source.schema()));
    const int64_t parts = 1 + ((source.bytes() + (source.rows() * kTableBytesPerRow)) /
                               editor_.budget().shared_table_bytes());
    for (int64_t part = 0; part < parts; ++part) {
      ARROW_ASSIGN_OR_RAISE(const SourceChunk chunk, SourceChunk::Read(source, key_, part, parts));
      ARROW_RETURN_NOT_OK(JoinChunk(chunk));
    }
    if (!unmatched_.empty()) editor_.transaction().NoteRead({});
    editor_.context().progress().Begin("Changing files", 0);
    return ForEachFile([&](int worker, size_t file) { return FinishFile(worker, file); });
  }

 private:
  struct Marks {
    RowSet matched;
    RowSet removed;
  };

  // Where columns are taken by name, one that goes nowhere is probably misspelt.
  Status CheckNoColumnIsDropped(const arrow::Schema& source) const {
    const auto takes_all = [](const Clause& clause) {
      return clause.values.empty() &&
             (clause.action == Clause::Action::kUpdate || clause.action == Clause::Action::kInsert);
    };
    if (std::ranges::none_of(spec_.matched, takes_all) &&
        std::ranges::none_of(spec_.not_matched, takes_all))
      return Status::OK();
    for (int i = 0; i < source.num_fields(); ++i) {
      if (Needs(editor_.schema()->num_fields() + i) || inserts_.Reads(i) ||
          Contains(key_.source_columns, i))
        continue;
      return Fail(ErrorKind::kData,
                  "the table has no column '{}', and no clause uses it; leave it out, or use the "
                  "schema mode 'merge' to add it",
                  source.field(i)->name());
    }
    return Status::OK();
  }

  Status ForEachFile(const std::function<Status(int, size_t)>& body) const {
    return RunTasks(files_.size(), editor_.budget().workers(), editor_.context().cancellation(),
                    body);
  }

  Result<Marks*> MarksOf(size_t file) {
    if (!marks_[file]) {
      ARROW_ASSIGN_OR_RAISE(const int64_t rows, CountRows(editor_.table(), files_[file]));
      marks_[file] = std::make_unique<Marks>(RowSet(rows), RowSet(rows));
    }
    return marks_[file].get();
  }

  Status JoinChunk(const SourceChunk& chunk) {
    const int64_t count = chunk.rows()->num_rows();
    for (int32_t row = 0; row < count && spec_.unique_source; ++row) {
      if (chunk.NextWithSameKey(row) == SourceChunk::kNone) continue;
      return Fail(ErrorKind::kData, "the data has more than one row with the key {}",
                  DescribeKey(*chunk.key_values(), row));
    }
    for (int i = 0; i < key_.fields->num_fields() && spec_.unique_source; ++i) {
      if (chunk.rows()->column(key_.source_columns[i])->null_count() == 0) continue;
      return Fail(ErrorKind::kData,
                  "the key column '{}' is NULL in a row, which each upsert would add again",
                  key_.fields->field(i)->name());
    }
    const Snapshot& snapshot = editor_.table().snapshot();
    const Filter range = MakeFilter(snapshot, chunk.KeyRange()).ValueOr(Filter());
    editor_.transaction().NoteRead(range);
    editor_.context().progress().Begin("Matching rows", 0);
    RowSet found(count);
    ARROW_RETURN_NOT_OK(ForEachFile([&](int worker, size_t file) {
      return MayMatch(snapshot, files_[file], range) ? JoinFile(worker, file, chunk, range, found)
                                                     : Status::OK();
    }));
    return InsertTheRest(chunk, found);
  }

  bool Needs(int column) const {
    return matched_.Reads(column) || (condition_ && Contains(condition_->inputs(), column));
  }

  std::vector<int32_t> FindMatches(const SourceChunk& chunk, const Candidates& rows) const {
    arrow::ArrayVector columns;
    for (const int column : key_.target_columns) columns.push_back(rows.columns[column]);
    return chunk.Find(EncodedKeys(columns, rows.rows), rows.rows);
  }

  // If more than the key must be read, a look at the key alone first may spare the file.
  Status JoinFile(int worker, size_t file, const SourceChunk& chunk, const Filter& range,
                  RowSet& found) {
    const auto is_key = [&](int column) { return Contains(key_.target_columns, column); };
    const auto needed = [&](int column) { return is_key(column) || Needs(column); };
    const auto columns = std::views::iota(0, editor_.schema()->num_fields());
    if (std::ranges::count_if(columns, needed) > std::ranges::count_if(columns, is_key)) {
      bool any = false;
      const Status status = ForEachTargetBatch(
          editor_, files_[file], is_key, range, [&](const Candidates& rows, const auto&) {
            any = std::ranges::any_of(FindMatches(chunk, rows),
                                      [](int32_t row) { return row != SourceChunk::kNone; });
            return any ? Status::Cancelled("no need to look further") : Status::OK();
          });
      if (!any) return status;
    }
    ARROW_ASSIGN_OR_RAISE(Marks * marks, MarksOf(file));
    return ForEachTargetBatch(
        editor_, files_[file], needed, range,
        [&](const Candidates& rows, const arrow::Int64Array& positions) {
          const std::vector<int32_t> matches = FindMatches(chunk, rows);
          Pairs pairs;
          for (int64_t row = 0; row < rows.rows; ++row) {
            for (int32_t other = matches[row]; other != SourceChunk::kNone;
                 other = chunk.NextWithSameKey(other)) {
              pairs.target.push_back(row);
              pairs.source.push_back(other);
            }
            if (pairs.target.empty() ||
                (std::ssize(pairs.target) < kMaxBatchRows && row + 1 < rows.rows))
              continue;
            ARROW_RETURN_NOT_OK(ApplyToPairs(worker, chunk, rows, positions,
                                             std::exchange(pairs, {}), *marks, found));
          }
          return Status::OK();
        });
  }

  struct Pairs {
    std::vector<int64_t> target;
    std::vector<int64_t> source;
  };

  Result<Candidates> Joined(const SourceChunk& chunk, const Candidates& rows,
                            const Pairs& pairs) const {
    ARROW_ASSIGN_OR_RAISE(Candidates joined, rows.Take(pairs.target));
    Candidates source{chunk.rows()->columns(), chunk.rows()->num_rows()};
    for (int i = 0; i < std::ssize(source.columns); ++i) {
      if (!Needs(editor_.schema()->num_fields() + i)) source.columns[i] = nullptr;
    }
    ARROW_ASSIGN_OR_RAISE(source, source.Take(pairs.source));
    joined.columns.insert(joined.columns.end(), source.columns.begin(), source.columns.end());
    return joined;
  }

  Status ApplyToPairs(int worker, const SourceChunk& chunk, const Candidates& rows,
                      const arrow::Int64Array& positions, const Pairs& pairs, Marks& marks,
                      RowSet& found) const {
    ARROW_ASSIGN_OR_RAISE(Candidates joined, Joined(chunk, rows, pairs));
    ARROW_ASSIGN_OR_RAISE(const std::vector<int64_t> real, RowsThatPass(joined, condition_));
    for (const int64_t pair : real) {
      const int64_t position = positions.Value(pairs.target[pair]);
      if (marks.matched.Contains(position) && !matched_.empty()) {
        return Fail(
            ErrorKind::kData,
            "more than one source row matches the table's row with {}; remove the duplicates",
            DescribeKey(*chunk.key_values(), pairs.source[pair]));
      }
      marks.matched.Insert(position);
      found.Insert(pairs.source[pair]);
    }
    ARROW_ASSIGN_OR_RAISE(joined, joined.Take(real));
    return matched_.Apply(worker, joined, [&](int64_t row) {
      marks.removed.Insert(positions.Value(pairs.target[real[row]]));
    });
  }

  Status InsertTheRest(const SourceChunk& chunk, const RowSet& found) const {
    const Candidates all{chunk.rows()->columns(), chunk.rows()->num_rows()};
    std::vector<int64_t> rows;
    for (int64_t row = 0; row < all.rows && !inserts_.empty(); ++row) {
      if (!found.Contains(row)) rows.push_back(row);
      if (rows.empty() || (std::ssize(rows) < kMaxBatchRows && row + 1 < all.rows)) continue;
      ARROW_RETURN_NOT_OK(editor_.context().cancellation().Check());
      ARROW_ASSIGN_OR_RAISE(const Candidates batch, all.Take(std::exchange(rows, {})));
      ARROW_RETURN_NOT_OK(inserts_.Apply(0, batch, [](int64_t) {}));
    }
    return Status::OK();
  }

  Status FinishFile(int worker, size_t file) {
    if (!marks_[file] && unmatched_.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(Marks * marks, MarksOf(file));
    if (!unmatched_.empty()) {
      ARROW_RETURN_NOT_OK(ApplyToFile(worker, editor_, files_[file], unmatched_, {},
                                      &marks->matched, marks->removed));
    }
    const std::unique_ptr<Marks> done = std::move(marks_[file]);
    return editor_.RemoveRows(worker, files_[file], std::move(done->removed));
  }

  RowEditor& editor_;
  const MergeSpec& spec_;
  const std::vector<DataFile>& files_ = editor_.table().snapshot().files;
  JoinKey key_;
  ClauseList matched_;
  ClauseList inserts_;
  ClauseList unmatched_;
  Filter condition_;
  std::vector<std::unique_ptr<Marks>> marks_;  ///< For each file that has been read.
};

}  // namespace

Result<std::shared_ptr<RowSpool>> SpoolInput(const ReaderPtr& data, const Budget& budget,
                                             Context& context) {
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, SchemaFor(*data->schema()));
  auto spool = std::make_shared<RowSpool>(std::make_shared<Spill>(budget.spill_bytes()), schema);
  context.progress().Begin("Reading", 0);
  ARROW_RETURN_NOT_OK(
      ForEachBatch(*InBatchesOf(budget.batch_bytes(), data), [&](const BatchPtr& batch) {
        ARROW_RETURN_NOT_OK(context.cancellation().Check());
        context.progress().Advance(batch->num_rows());
        arrow::ArrayVector columns;
        for (int i = 0; i < schema->num_fields(); ++i) {
          ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                                ConformColumn(batch->column(i), *schema->field(i)));
        }
        return spool->Put(*arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns)))
            .status();
      }));
  return spool;
}

Status MergeInto(RowEditor& editor, const RowSpool& source, const MergeSpec& spec) {
  const SchemaPtr& target = editor.schema();
  ARROW_ASSIGN_OR_RAISE(JoinKey key, ResolveKey(*editor.table().schema(), *source.schema(), spec));
  ARROW_ASSIGN_OR_RAISE(ClauseList matched,
                        ClauseList::Bind(spec.matched, editor, target, source.schema()));
  ARROW_ASSIGN_OR_RAISE(ClauseList inserts,
                        ClauseList::Bind(spec.not_matched, editor, nullptr, source.schema()));
  ARROW_ASSIGN_OR_RAISE(ClauseList unmatched,
                        ClauseList::Bind(spec.not_matched_by_source, editor, target, nullptr));
  return Merger(editor, spec, std::move(key), std::move(matched), std::move(inserts),
                std::move(unmatched))
      .Run(source);
}

}  // namespace lakefeed::delta
