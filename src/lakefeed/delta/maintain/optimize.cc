#include "lakefeed/delta/maintain/optimize.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "lakefeed/delta/log/partition_values.h"
#include "lakefeed/delta/maintain/external_sort.h"
#include "lakefeed/delta/scan/row_ids.h"
#include "lakefeed/delta/scan/scan.h"

namespace lakefeed::delta {
namespace {

using Groups = std::map<std::pair<TextPairs, int>, std::vector<DataFile>>;

constexpr size_t kFilesPerMerge = 32;
constexpr int64_t kSmallestClassBytes = 64 * kKiB;

// Each class holds files eight times the size of the one before.
int SizeClass(int64_t bytes) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(bytes / kSmallestClassBytes)) + 2) /
         3;
}

void AddToGroup(const DataFile& file, int size_class, Groups& groups) {
  TextPairs partition = file.partition_values;
  std::ranges::sort(partition);
  groups[{std::move(partition), size_class}].push_back(file);
}

struct Order {
  std::vector<int> columns;
  bool z_order = false;
};

Result<Order> ChooseOrder(const Snapshot& table, const OptimizeOptions& options) {
  if (!options.sort_by.empty() && !options.z_order_by.empty())
    return Fail(ErrorKind::kUsage, "give sort_by or z_order_by, not both");
  Names names = options.sort_by.empty() ? options.z_order_by : options.sort_by;
  if (names.empty()) names = ClusteringNames(table);
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields, SelectFields(table.schema, names));
  Order order{.z_order = options.sort_by.empty()};
  for (const FieldPtr& field : fields->fields()) {
    if (arrow::is_nested(field->type()->id()) || IsPartitionColumn(table, *field)) {
      return Fail(ErrorKind::kUsage,
                  "rows cannot be ordered by '{}', which is nested or a partition column",
                  field->name());
    }
    order.columns.push_back(table.schema->GetFieldIndex(field->name()));
  }
  return order;
}

Result<Outcome> Rewrite(const Table& table, const Groups& groups, const Order& order,
                        FileOptions files, const ChangeOptions& options, Context& context) {
  Outcome outcome{table, !groups.empty(), {{"files_removed", 0}, {"files_added", 0}}};
  if (groups.empty()) return outcome;
  context.progress().Begin("Optimizing", 0);
  Transaction transaction(table);
  transaction.SetRearrangesOnly();
  files.encode_in_parallel = options.budget.workers() > 1;
  TableWriter writer(transaction, std::move(files), TableWriter::Content::kCopiedRows);
  const auto write = [&](const BatchPtr& batch) {
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    context.progress().Advance(batch->num_rows());
    return writer.Write(batch);
  };
  for (const auto& group : groups) {
    const auto open = [&] {
      return ScanFiles(table, group.second, SchemaWithRowIds(table.snapshot()), {}, options.budget);
    };
    ARROW_RETURN_NOT_OK(order.columns.empty() ? ForEachBatch(*open(), write)
                                              : SortRows(open, order.columns, order.z_order,
                                                         options.budget, context, write));
    ARROW_RETURN_NOT_OK(writer.Finish());
    for (const DataFile& file : group.second) transaction.Remove(file);
  }
  const int64_t removed = outcome.counts["files_removed"] =
      std::ssize(transaction.actions().removes);
  const int64_t added = outcome.counts["files_added"] = std::ssize(transaction.actions().adds);
  const Operation operation{
      "OPTIMIZE", {}, {{"numRemovedFiles", removed}, {"numAddedFiles", added}}};
  ARROW_ASSIGN_OR_RAISE(outcome.table, transaction.Commit(operation, context, options.commit));
  return outcome;
}

bool HasVector(const DataFile& file) { return file.deletion_vector.has_value(); }

Groups SmallFiles(const Table& table, const FileOptions& files) {
  Groups groups;
  for (const DataFile& file : table.snapshot().files) {
    if (file.size < files.target_file_bytes / 4) AddToGroup(file, SizeClass(file.size), groups);
  }
  std::erase_if(groups, [](const auto& group) { return group.second.size() < kFilesPerMerge; });
  return groups;
}

}  // namespace

OptimizeOptions ParseOptimizeOptions(Arguments& in) {
  return {in.List("sort_by").value_or(Names()), in.List("z_order_by").value_or(Names()),
          in.Text("where").value_or(""), ParseChangeOptions(in)};
}

Result<Outcome> Optimize(const Table& table, const OptimizeOptions& options, Context& context) {
  return WithRetries(
      table, options.change.commit, context, [&](const Table& latest) -> Result<Outcome> {
        const Snapshot& snapshot = latest.snapshot();
        ARROW_ASSIGN_OR_RAISE(const Order order, ChooseOrder(snapshot, options));
        ARROW_ASSIGN_OR_RAISE(const Filter filter, MakeFilter(snapshot, options.where));
        FileOptions files = options.change.FilesFor(snapshot);
        const bool ordered = !options.sort_by.empty() || !options.z_order_by.empty();
        const bool clusters = !ordered && !order.columns.empty();
        if (clusters) files.clustering_provider = "lakefeed";
        Groups groups;
        for (const DataFile& file : FilesThatMayMatch(snapshot, filter)) {
          // Files that another engine has clustered are its own to cluster again.
          if (clusters && file.clustering_provider.value_or("lakefeed") != "lakefeed") continue;
          const bool small = file.size < files.target_file_bytes * 3 / 4;
          if (ordered || small || HasVector(file) || (clusters && !file.clustering_provider))
            AddToGroup(file, 0, groups);
        }
        std::erase_if(groups, [&](const auto& group) {
          const DataFile& first = group.second.front();
          return !ordered && group.second.size() == 1 && !HasVector(first) &&
                 (!clusters || first.clustering_provider);
        });
        return Rewrite(latest, groups, order, std::move(files), options.change, context);
      });
}

bool HasSmallFilesToCompact(const Table& table, const FileOptions& files) {
  return !SmallFiles(table, files).empty();
}

Result<Outcome> CompactSmallFiles(const Table& table, const FileOptions& files,
                                  const Budget& budget, Context& context) {
  return Rewrite(table, SmallFiles(table, files), {}, files, {.budget = budget}, context);
}

Result<Outcome> Compact(const Table& table, const ChangeOptions& options, Context& context) {
  return WithRetries(table, options.commit, context, [&](const Table& latest) {
    const FileOptions files = options.FilesFor(latest.snapshot());
    return Rewrite(latest, SmallFiles(latest, files), {}, files, options, context);
  });
}

}  // namespace lakefeed::delta
