#include "lakefeed/history/index/join.h"

#include <algorithm>

#include "lakefeed/core/parallel.h"

namespace lakefeed::history {
namespace {

constexpr int64_t kTableBytesPerKey = sizeof(KeyTable::Slot) + (4 * sizeof(uint32_t));

Status LoadKnown(const Partition& partition, std::span<const EntrySetPtr> known) {
  for (const EntrySetPtr& set : known) {
    ARROW_RETURN_NOT_OK(partition.Probe(*set, [](const Entry& entry, KeyTable::Slot& slot) {
      slot.version = entry.version;
      slot.hash = entry.hash;
      slot.absent = entry.absent;
      slot.known = true;
      return Status::OK();
    }));
  }
  return Status::OK();
}

}  // namespace

Status ForEachPartition(const Workspace& workspace, const JoinInputs& inputs,
                        const std::function<Status(const Partition&)>& body) {
  std::vector<KeyTable> tables(workspace.budget.workers());
  const auto join_bucket = [&](int worker, size_t bucket) {
    int64_t keys = 0;
    int64_t bytes = 0;
    for (const EntrySetPtr& set : inputs.known) {
      keys += set->BucketSize(bucket);
      bytes += set->BucketBytes(bucket);
    }
    // The two sides mostly have the same keys.
    if (inputs.probed != nullptr) {
      keys = std::max(keys, inputs.probed->BucketSize(bucket));
      bytes = std::max(bytes, inputs.probed->BucketBytes(bucket));
    }
    if (keys == 0) return Status::OK();
    const int64_t parts =
        1 + (((keys * kTableBytesPerKey) + bytes) / workspace.budget.worker_table_bytes());
    for (int64_t part = 0; part < parts; ++part) {
      ARROW_RETURN_NOT_OK(workspace.context.cancellation().Check());
      tables[worker].Clear(keys / parts);
      const Partition partition(worker, bucket, part, parts, tables[worker]);
      ARROW_RETURN_NOT_OK(LoadKnown(partition, inputs.known));
      ARROW_RETURN_NOT_OK(body(partition));
    }
    for (EntrySetBuilder* output : inputs.outputs) {
      ARROW_RETURN_NOT_OK((*output)[worker].Release(bucket));
    }
    return Status::OK();
  };
  return RunTasks(inputs.buckets, workspace.budget.workers(), workspace.context.cancellation(),
                  join_bucket);
}

Result<EntrySetPtr> Without(const Workspace& workspace, const EntrySetPtr& gone,
                            const EntrySet& present) {
  EntrySetBuilder rest(workspace);
  ARROW_RETURN_NOT_OK(
      ForEachPartition(workspace, {{&gone, 1}, &present, {&rest}}, [&](const Partition& part) {
        ARROW_RETURN_NOT_OK(part.Probe(present, [](const Entry&, KeyTable::Slot& slot) {
          ++slot.seen;
          return Status::OK();
        }));
        for (const KeyTable::Slot& slot : part.table().slots()) {
          if (!slot.known || slot.seen > 0) continue;
          ARROW_RETURN_NOT_OK(rest[part.worker()].AddTo(
              part.bucket(), {.key = part.table().KeyOf(slot), .absent = true}));
        }
        return Status::OK();
      }));
  return rest.Finish();
}

Result<EntrySetPtr> Merge(const Workspace& workspace, std::span<const EntrySetPtr> sets,
                          bool keep_absent) {
  EntrySetBuilder merged(workspace);
  ARROW_RETURN_NOT_OK(ForEachPartition(
      workspace, {.known = sets, .outputs = {&merged}}, [&](const Partition& part) {
        for (const KeyTable::Slot& slot : part.table().slots()) {
          if (slot.absent && !keep_absent) continue;
          ARROW_RETURN_NOT_OK(
              merged[part.worker()].AddTo(part.bucket(), {.key = part.table().KeyOf(slot),
                                                          .version = slot.version,
                                                          .hash = slot.hash,
                                                          .absent = slot.absent}));
        }
        return Status::OK();
      }));
  return merged.Finish();
}

}  // namespace lakefeed::history
