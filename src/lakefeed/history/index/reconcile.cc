#include "lakefeed/history/index/reconcile.h"

#include <algorithm>
#include <mutex>
#include <string>
#include <utility>

#include "lakefeed/core/key_codec.h"
#include "lakefeed/history/index/join.h"

namespace lakefeed::history {
namespace {

using Slot = KeyTable::Slot;

Status RepeatedKey(std::string_view key, const SchemaPtr& fields) {
  const std::string bytes(key);
  ARROW_ASSIGN_OR_RAISE(const BatchPtr decoded, DecodeKeys({&bytes, 1}, fields));
  return Fail(ErrorKind::kData,
              "more than one row has the key {}, as it would be stored; give a --key that is "
              "unique, also after --trim and --type",
              DescribeKey(*decoded, 0));
}

/// The comparison of one partition.
class Matcher {
 public:
  Matcher(const Partition& partition, const Comparison& comparison, RowSet& changed_rows,
          EntryAppender& updates, EntryAppender& gone, EntryAppender& to_fetch)
      : partition_(partition),
        comparison_(comparison),
        changed_rows_(changed_rows),
        updates_(updates),
        gone_(gone),
        to_fetch_(to_fetch) {}

  Result<Tally> Match(const EntrySet& rows) {
    if (comparison_.key_fields->num_fields() > 0) return MatchByKey(rows);
    return comparison_.unread == Unread::kExpected ? PickByCount(rows) : MatchByCount(rows);
  }

 private:
  Result<Tally> MatchByKey(const EntrySet& rows) {
    const bool only_known =
        comparison_.unread == Unread::kExpected || comparison_.unread == Unread::kAskedFor;
    ARROW_RETURN_NOT_OK(partition_.Probe(rows, [&](const Entry& row, Slot& slot) {
      if (only_known && !slot.known) return Status::OK();
      if (++slot.seen > 1) return RepeatedKey(row.key, comparison_.key_fields);
      const bool changed = slot.absent || slot.hash != row.hash;
      if (changed) ARROW_RETURN_NOT_OK(NoteChange(row, slot, slot.absent));
      if (comparison_.skip_updates || (changed && comparison_.fetch_later)) return Status::OK();
      if (!changed && slot.version == row.version && !comparison_.replace_index)
        return Status::OK();
      return updates_.AddTo(partition_.bucket(), {row.key, row.version, row.hash});
    }));
    for (const Slot& slot : partition_.table().slots()) {
      if (slot.known && slot.seen == 0) ARROW_RETURN_NOT_OK(NoteUnread(slot));
    }
    return tally_;
  }

  // Without a key, rows are a multiset: only the copies beyond those already stored are new.
  Result<Tally> MatchByCount(const EntrySet& rows) {
    ARROW_RETURN_NOT_OK(partition_.Probe(rows, [&](const Entry& row, Slot& slot) {
      if (std::cmp_greater(++slot.seen, slot.version)) return NoteChange(row, slot, true);
      return Status::OK();
    }));
    for (const Slot& slot : partition_.table().slots()) {
      const auto stored = static_cast<int64_t>(slot.version);
      if (comparison_.unread == Unread::kDeleted) {
        tally_.deleted += std::max<int64_t>(0, stored - slot.seen);
      }
      if (slot.seen > (comparison_.replace_index ? 0 : stored)) {
        ARROW_RETURN_NOT_OK(
            updates_.AddTo(partition_.bucket(),
                           {partition_.table().KeyOf(slot), static_cast<uint64_t>(slot.seen)}));
      }
    }
    return tally_;
  }

  // Here the known counts are of the copies that were asked for.
  Result<Tally> PickByCount(const EntrySet& rows) {
    ARROW_RETURN_NOT_OK(partition_.Probe(rows, [&](const Entry& row, Slot& slot) {
      if (std::cmp_greater(++slot.seen, slot.version)) return Status::OK();
      return NoteChange(row, slot, true);
    }));
    for (const Slot& slot : partition_.table().slots())
      tally_.missed += std::max<int64_t>(0, static_cast<int64_t>(slot.version) - slot.seen);
    return tally_;
  }

  Status NoteChange(const Entry& row, const Slot& slot, bool is_new) {
    ++(is_new ? tally_.inserted : tally_.updated);
    if (row.row != kNoRow && row.row < comparison_.row_bound) {
      changed_rows_.Insert(row.row);
      return Status::OK();
    }
    if (row.row == kNoRow) ++tally_.missed;
    if (!comparison_.list_missed && !comparison_.fetch_later) return Status::OK();
    return to_fetch_.AddTo(partition_.bucket(), {row.key, kUnknownVersion, slot.hash, row.row,
                                                 row.raw_key, slot.absent});
  }

  Status NoteUnread(const Slot& slot) {
    const std::string_view key = partition_.table().KeyOf(slot);
    if (comparison_.unread == Unread::kExpected) ++tally_.missed;
    if (slot.absent) return Status::OK();
    if (comparison_.unread == Unread::kDeleted || comparison_.unread == Unread::kAskedFor) {
      ++tally_.deleted;
      return gone_.AddTo(partition_.bucket(), {.key = key, .absent = true});
    }
    if (comparison_.unread == Unread::kKeptWithoutVersion && slot.version != kUnknownVersion) {
      return updates_.AddTo(partition_.bucket(), {.key = key, .hash = slot.hash});
    }
    return Status::OK();
  }

  const Partition& partition_;
  const Comparison& comparison_;
  RowSet& changed_rows_;
  EntryAppender& updates_;
  EntryAppender& gone_;
  EntryAppender& to_fetch_;
  Tally tally_;
};

}  // namespace

Result<Differences> Reconcile(const Workspace& workspace, std::span<const EntrySetPtr> known,
                              const EntrySet& rows, const Comparison& comparison) {
  Differences differences{.changed_rows = RowSet(comparison.row_bound)};
  EntrySetBuilder updates(workspace);
  EntrySetBuilder gone(workspace);
  EntrySetBuilder to_fetch(workspace);
  std::mutex mutex;
  ARROW_RETURN_NOT_OK(ForEachPartition(
      workspace, {known, &rows, {&updates, &gone, &to_fetch}}, [&](const Partition& part) {
        Matcher matcher(part, comparison, differences.changed_rows, updates[part.worker()],
                        gone[part.worker()], to_fetch[part.worker()]);
        ARROW_ASSIGN_OR_RAISE(const Tally tally, matcher.Match(rows));
        const std::scoped_lock lock(mutex);
        differences.tally.inserted += tally.inserted;
        differences.tally.updated += tally.updated;
        differences.tally.deleted += tally.deleted;
        differences.tally.missed += tally.missed;
        return Status::OK();
      }));
  ARROW_ASSIGN_OR_RAISE(differences.updates, updates.Finish());
  ARROW_ASSIGN_OR_RAISE(differences.gone, gone.Finish());
  ARROW_ASSIGN_OR_RAISE(differences.to_fetch, to_fetch.Finish());
  return differences;
}

Result<EntrySetPtr> CountCopies(const Workspace& workspace, const EntrySet& rows) {
  ARROW_ASSIGN_OR_RAISE(
      const Differences counted,
      Reconcile(workspace, {}, rows, {.key_fields = arrow::schema(arrow::FieldVector())}));
  return counted.updates;
}

Result<Candidates> FindCandidates(const Workspace& workspace, std::span<const EntrySetPtr> index,
                                  const EntrySet& keys, const SchemaPtr& key_fields,
                                  const std::function<bool(std::string_view)>& was_listed) {
  EntrySetBuilder to_fetch(workspace);
  EntrySetBuilder gone(workspace);
  ARROW_RETURN_NOT_OK(
      ForEachPartition(workspace, {index, &keys, {&to_fetch, &gone}}, [&](const Partition& part) {
        ARROW_RETURN_NOT_OK(part.Probe(keys, [&](const Entry& entry, Slot& slot) {
          if (++slot.seen > 1) return RepeatedKey(entry.key, key_fields);
          if (!slot.absent && slot.version == entry.version && entry.version != kUnknownVersion) {
            return Status::OK();
          }
          return to_fetch[part.worker()].AddTo(
              part.bucket(),
              {entry.key, slot.version, slot.hash, entry.row, entry.raw_key, slot.absent});
        }));
        for (const Slot& slot : part.table().slots()) {
          if (slot.absent || slot.seen > 0) continue;
          if (was_listed && !was_listed(part.table().KeyOf(slot))) continue;
          ARROW_RETURN_NOT_OK(gone[part.worker()].AddTo(
              part.bucket(), {.key = part.table().KeyOf(slot), .absent = true}));
        }
        return Status::OK();
      }));
  Candidates candidates;
  ARROW_ASSIGN_OR_RAISE(candidates.to_fetch, to_fetch.Finish());
  ARROW_ASSIGN_OR_RAISE(candidates.gone, gone.Finish());
  return candidates;
}

}  // namespace lakefeed::history
