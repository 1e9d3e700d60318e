#include "lakefeed/delta/changes/retractions.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "lakefeed/core/key_codec.h"
#include "lakefeed/core/parallel.h"
#include "lakefeed/delta/changes/row_counter.h"
#include "lakefeed/delta/changes/row_identity.h"
#include "lakefeed/delta/changes/value_ranges.h"
#include "lakefeed/delta/log/partition_values.h"
#include "lakefeed/delta/scan/row_groups.h"
#include "lakefeed/delta/scan/row_ids.h"

namespace lakefeed::delta {
namespace {

// Past this, readers would decode too many dead rows, and a rewrite copies three for each.
constexpr double kMaxVectorShare = 0.25;

/// The stored column that tells the rows apart best, judged by a sample.
Result<std::optional<int>> MostTellingColumn(const Snapshot& table, const BatchPtr& rows) {
  constexpr int64_t kSampleRows = 1024;
  std::optional<int> best;
  std::pair<int64_t, bool> best_score;
  for (int column = 0; column < rows->num_columns(); ++column) {
    const arrow::Field& field = *table.schema->field(column);
    const arrow::Type::type id = field.type()->id();
    if (arrow::is_nested(id) || id == arrow::Type::NA || IsPartitionColumn(table, field)) continue;
    ARROW_ASSIGN_OR_RAISE(const BatchPtr one, rows->Slice(0, kSampleRows)->SelectColumns({column}));
    std::vector<uint64_t> hashes = HashRows(*one);
    std::ranges::sort(hashes);
    // Among equals, integers are the likeliest keys and the quickest to read.
    const std::pair<int64_t, bool> score = {std::ranges::unique(hashes).begin() - hashes.begin(),
                                            arrow::is_integer(id)};
    if (score <= best_score) continue;
    best = column;
    best_score = score;
  }
  return best;
}

/// Looks for retractions, as many at a time as memory holds. Statistics choose the files and row
/// groups, one column narrows those down to candidates, and only these are read whole.
class Search {
 public:
  explicit Search(RowEditor& editor)
      : editor_(editor), table_(editor.table()), removed_(table_.snapshot().files.size()) {}

  const Unmatched& unmatched() const { return unmatched_; }

  Status Add(const BatchPtr& rows, std::span<const int64_t> counts) {
    for (const int64_t count : counts) left_ += count;
    ARROW_RETURN_NOT_OK(wanted_.Add(rows, counts));
    return wanted_.bytes() < editor_.budget().shared_table_bytes() / 2 ? Status::OK() : Run();
  }

  /// Finds the retractions that were added since the last run.
  Status Run() {
    if (wanted_.size() == 0) return Status::OK();
    const Snapshot& snapshot = table_.snapshot();
    ARROW_ASSIGN_OR_RAISE(
        filter_,
        MakeFilter(snapshot, RangesAround(wanted_.batches(), snapshot.metadata.partition_columns)));
    ARROW_RETURN_NOT_OK(ChooseLead());
    // Rows that change tend to be recent, and the search ends with the last match.
    std::vector<size_t> files;
    for (size_t i = snapshot.files.size(); i > 0; --i) {
      if (MayMatch(snapshot, snapshot.files[i - 1], filter_)) files.push_back(i - 1);
    }
    ARROW_RETURN_NOT_OK(
        RunTasks(files.size(), editor_.budget().workers(), editor_.context().cancellation(),
                 [&](int worker, size_t task) { return SearchFile(worker, files[task]); }));
    for (int64_t entry = 0; left_ > 0 && unmatched_.first_row.empty(); ++entry) {
      if (wanted_.count(entry) > 0) unmatched_.first_row = DescribeKey(*wanted_.RowOf(entry), 0);
    }
    unmatched_.count += left_.exchange(0);
    wanted_ = {};
    leads_ = {};
    return Status::OK();
  }

  Status RemoveFound() {
    return RunTasks(removed_.size(), editor_.budget().workers(), editor_.context().cancellation(),
                    [&](int worker, size_t file) {
                      return editor_.RemoveRows(worker, table_.snapshot().files[file],
                                                std::move(removed_[file]), kMaxVectorShare);
                    });
  }

 private:
  using Visit = std::function<Status(const BatchPtr& rows, const arrow::Int64Array& positions)>;

  Status ChooseLead() {
    ARROW_ASSIGN_OR_RAISE(lead_, MostTellingColumn(table_.snapshot(), wanted_.batches().front()));
    if (!lead_) return Status::OK();
    const int column = *lead_;
    for (const BatchPtr& rows : wanted_.batches()) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr values, rows->SelectColumns({column}));
      ARROW_RETURN_NOT_OK(leads_.Add(values, std::vector<int64_t>(values->num_rows(), 1)));
    }
    return Status::OK();
  }

  /// Reads `fields` of the file's live rows, or of those `at` some positions.
  Status Read(const DataFile& file, arrow::FieldVector fields, std::optional<RowSet> at,
              const Visit& visit) const {
    const int count = static_cast<int>(fields.size());
    fields.push_back(PositionField());
    const SchemaPtr schema = arrow::schema(std::move(fields));
    ARROW_ASSIGN_OR_RAISE(
        NextStream groups,
        at ? RowGroupsAt(table_, file, schema, std::move(*at), editor_.budget(), filter_)
           : RowGroupsOf(table_, file, schema, editor_.budget(), filter_));
    const ReaderPtr batches = OneAfterAnother(schema, std::move(groups));
    while (left_ > 0) {
      ARROW_RETURN_NOT_OK(editor_.context().cancellation().Check());
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, batches->Next());
      if (!batch) break;
      editor_.context().progress().Advance(batch->num_rows());
      ARROW_ASSIGN_OR_RAISE(const BatchPtr rows, batch->RemoveColumn(count));
      ARROW_RETURN_NOT_OK(visit(rows, As<arrow::Int64Array>(*batch->column(count))));
    }
    return Status::OK();
  }

  Result<RowSet> Candidates(const DataFile& file, int64_t rows, int column) const {
    RowSet candidates(rows);
    ARROW_RETURN_NOT_OK(Read(file, {table_.schema()->field(column)}, std::nullopt,
                             [&](const BatchPtr& values, const arrow::Int64Array& positions) {
                               const std::vector<int64_t> entries = leads_.Find(*values);
                               for (int64_t row = 0; row < values->num_rows(); ++row) {
                                 if (entries[row] != RowCounter::kNone)
                                   candidates.Insert(positions.Value(row));
                               }
                               return Status::OK();
                             }));
    return candidates;
  }

  Status SearchFile(int worker, size_t index) {
    if (left_ == 0) return Status::OK();
    const DataFile& file = table_.snapshot().files[index];
    ARROW_ASSIGN_OR_RAISE(const int64_t stored, CountRows(table_, file));
    std::optional<RowSet> candidates;
    if (lead_) {
      ARROW_ASSIGN_OR_RAISE(RowSet found, Candidates(file, stored, *lead_));
      if (found.Count() == 0) return Status::OK();
      candidates = std::move(found);
    }
    RowSet& removed = removed_[index];
    if (removed.words().empty()) removed = RowSet(stored);
    return Read(file, table_.schema()->fields(), std::move(candidates),
                [&](const BatchPtr& rows, const arrow::Int64Array& positions) {
                  return Match(worker, rows, positions, removed);
                });
  }

  Status Match(int worker, const BatchPtr& rows, const arrow::Int64Array& positions,
               RowSet& removed) {
    const std::vector<int64_t> entries = wanted_.Find(*rows);
    std::vector<int64_t> matched;
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      if (entries[row] == RowCounter::kNone || removed.Contains(positions.Value(row)) ||
          wanted_.Take(entries[row], 1) == 0) {
        continue;
      }
      removed.Insert(positions.Value(row));
      matched.push_back(row);
    }
    left_ -= std::ssize(matched);
    if (matched.empty() || !editor_.records_changes()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const BatchPtr deleted, TakeRows(rows, matched));
    return editor_.NoteDeleted(worker, deleted);
  }

  RowEditor& editor_;
  const Table& table_;
  std::vector<RowSet> removed_;  ///< For each file of the table.
  Unmatched unmatched_;
  RowCounter wanted_;
  std::atomic<int64_t> left_ = 0;  ///< The sum of its counts.
  Filter filter_;
  std::optional<int> lead_;
  RowCounter leads_;  ///< The wanted rows' values in that column.
};

}  // namespace

Result<Unmatched> Retract(const Netter& changes, RowEditor& editor, bool all_must_match) {
  editor.context().progress().Begin("Finding rows", 0);
  Search search(editor);
  ARROW_RETURN_NOT_OK(changes.ForEachCounted(
      Sign::kMinus, [&](const BatchPtr& rows, std::span<const int64_t> counts) {
        return search.Add(rows, counts);
      }));
  ARROW_RETURN_NOT_OK(search.Run());
  if (!all_must_match || search.unmatched().count == 0) ARROW_RETURN_NOT_OK(search.RemoveFound());
  return search.unmatched();
}

}  // namespace lakefeed::delta
