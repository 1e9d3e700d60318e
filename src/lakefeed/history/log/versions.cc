#include "lakefeed/history/log/versions.h"

#include <algorithm>
#include <mutex>
#include <ranges>
#include <utility>

#include "lakefeed/history/index/join.h"
#include "lakefeed/history/log/lookup_file.h"

namespace lakefeed::history {
namespace {

using db::ChangeKind;
using Slot = KeyTable::Slot;

constexpr unsigned kKindBits = 3;

struct Content {
  bool live = false;
  uint64_t hash = 0;  ///< Zero unless live.

  bool operator==(const Content&) const = default;
};

struct KeyState {
  Content stored;   ///< As the index has it.
  Content settled;  ///< After the last transaction that has ended.
  Content latest;
  int64_t timestamp_micros = 0;  ///< Of the change that made `latest`, like the next.
  int64_t row = kNoRow;
  size_t next_truncation = 0;
};

/// Follows the keys of one partition through their changes.
class Tracker {
 public:
  Tracker(const Partition& partition, const LoggedChanges& changes,
          std::span<const LookupFile> lookups, bool mirror, RowSet& chosen,
          EntryAppender& truncated)
      : partition_(partition),
        changes_(changes),
        lookups_(lookups),
        mirror_(mirror),
        chosen_(chosen),
        truncated_(truncated) {}

  Status Run(EntryAppender& updates) {
    ARROW_RETURN_NOT_OK(partition_.Probe(
        *changes_.entries, [&](const Entry& entry, Slot& slot) { return Apply(entry, slot); }));
    for (const Slot& slot : partition_.table().slots()) {
      if (slot.seen == 0 && (slot.absent || changes_.truncations.empty())) continue;
      const std::string_view key = partition_.table().KeyOf(slot);
      KeyState state = slot.seen > 0 ? states_[slot.seen - 1] : StateOf(slot.absent, slot.hash);
      ARROW_RETURN_NOT_OK(Truncate(key, state, changes_.rows));
      ARROW_RETURN_NOT_OK(Settle(key, state));
      if (state.settled == state.stored) continue;
      ARROW_RETURN_NOT_OK(
          updates.AddTo(partition_.bucket(),
                        {.key = key, .hash = state.settled.hash, .absent = !state.settled.live}));
    }
    return Status::OK();
  }

  void AddTo(Versions& versions) const {
    versions.differences.tally.inserted += tally_.inserted;
    versions.differences.tally.updated += tally_.updated;
    versions.differences.tally.deleted += tally_.deleted;
    versions.last_timestamp_micros = std::max(versions.last_timestamp_micros, last_micros_);
    versions.inserted_live_key |= inserted_live_key_;
    versions.changed_absent_key |= changed_absent_key_;
  }

 private:
  static KeyState StateOf(bool absent, uint64_t hash) {
    const Content content{!absent, absent ? 0 : hash};
    return {content, content, content};
  }

  Result<KeyState> StoredState(std::string_view key, const Slot& slot) const {
    if (slot.known) return StateOf(slot.absent, slot.hash);
    for (const LookupFile& lookup : std::views::reverse(lookups_)) {
      ARROW_ASSIGN_OR_RAISE(const auto found, lookup.Find(key));
      if (found) return StateOf(found->absent, found->hash);
    }
    return KeyState();
  }

  Status Apply(const Entry& entry, Slot& slot) {
    const auto timestamp = static_cast<int64_t>(entry.version >> kKindBits);
    const auto kind = static_cast<ChangeKind>(entry.version % (1U << kKindBits));
    if (timestamp >= changes_.end_micros) return Status::OK();
    if (slot.seen == 0) {
      ARROW_ASSIGN_OR_RAISE(states_.emplace_back(), StoredState(entry.key, slot));
      slot.seen = std::ssize(states_);
    }
    KeyState& state = states_[slot.seen - 1];
    ARROW_RETURN_NOT_OK(Truncate(entry.key, state, entry.row));
    const bool inserts = kind == ChangeKind::kInsert || kind == ChangeKind::kMove;
    inserted_live_key_ |= inserts && state.latest.live;
    changed_absent_key_ |= !inserts && !state.latest.live;
    const Content content = kind == ChangeKind::kDelete ? Content() : Content{true, entry.hash};
    return Change(entry.key, state, content, timestamp, entry.row);
  }

  /// Applies the truncations before `row`, of which only the first can find the key.
  Status Truncate(std::string_view key, KeyState& state, int64_t row) {
    const auto rest = std::span(changes_.truncations).subspan(state.next_truncation);
    if (rest.empty() || rest[0].row > row) return Status::OK();
    state.next_truncation +=
        std::ranges::upper_bound(rest, row, {}, &Truncation::row) - rest.begin();
    return state.latest.live ? Change(key, state, {}, rest[0].timestamp_micros, kNoRow)
                             : Status::OK();
  }

  Status Change(std::string_view key, KeyState& state, Content content, int64_t timestamp,
                int64_t row) {
    if (timestamp != state.timestamp_micros && !mirror_) ARROW_RETURN_NOT_OK(Settle(key, state));
    state.latest = content;
    state.timestamp_micros = timestamp;
    state.row = row;
    return Status::OK();
  }

  Status Settle(std::string_view key, KeyState& state) {
    if (state.latest == state.settled) return Status::OK();
    int64_t& written = state.settled.live ? tally_.updated : tally_.inserted;
    ++(state.latest.live ? written : tally_.deleted);
    state.settled = state.latest;
    last_micros_ = std::max(last_micros_, state.timestamp_micros);
    if (state.row == kNoRow) {
      return truncated_.AddTo(partition_.bucket(),
                              {key, static_cast<uint64_t>(state.timestamp_micros)});
    }
    chosen_.Insert(state.row);
    return Status::OK();
  }

  const Partition& partition_;
  const LoggedChanges& changes_;
  std::span<const LookupFile> lookups_;
  bool mirror_;
  RowSet& chosen_;
  EntryAppender& truncated_;
  std::vector<KeyState> states_;  ///< A slot's `seen` is its place here, plus one.
  Tally tally_;
  int64_t last_micros_ = 0;
  bool inserted_live_key_ = false;
  bool changed_absent_key_ = false;
};

/// For the oldest segments, as far as they are large. One that cannot be had is read instead.
std::vector<LookupFile> OpenLookups(const Session& session, const KeyIndex& index, int64_t keys) {
  std::vector<LookupFile> lookups;
  for (const KeyIndex::Segment& segment : index.segments) {
    if (session.options.dry_run || !LookupFile::IsWorthwhile(segment, keys)) break;
    auto lookup = LookupFile::Obtain(session.workspace, *session.table.storage(), segment);
    if (!lookup.ok()) break;
    lookups.push_back(std::move(*lookup));
  }
  return lookups;
}

}  // namespace

uint64_t PackChange(int64_t timestamp_micros, ChangeKind kind) {
  return (static_cast<uint64_t>(timestamp_micros) << kKindBits) + static_cast<uint64_t>(kind);
}

Result<Versions> ChooseVersions(const Session& session, const KeyIndex& index,
                                const LoggedChanges& changes) {
  const Workspace& workspace = session.workspace;
  const std::vector<LookupFile> lookups = changes.truncations.empty()
                                              ? OpenLookups(session, index, changes.rows)
                                              : std::vector<LookupFile>();
  const std::vector<EntrySetPtr> sets = index.Sets();
  Versions versions{.differences = {.changed_rows = RowSet(changes.rows),
                                    .gone = std::make_shared<EntrySet>(workspace.spill)}};
  EntrySetBuilder updates(workspace);
  EntrySetBuilder truncated(workspace);
  std::mutex mutex;
  const auto track = [&](const Partition& partition) {
    Tracker tracker(partition, changes, lookups, session.plan.settings.mirror,
                    versions.differences.changed_rows, truncated[partition.worker()]);
    ARROW_RETURN_NOT_OK(tracker.Run(updates[partition.worker()]));
    const std::scoped_lock lock(mutex);
    tracker.AddTo(versions);
    return Status::OK();
  };
  if (changes.rows > 0 || !changes.truncations.empty()) {
    ARROW_RETURN_NOT_OK(ForEachPartition(workspace,
                                         {.known = std::span(sets).subspan(lookups.size()),
                                          .probed = changes.entries.get(),
                                          .outputs = {&updates, &truncated}},
                                         track));
  }
  ARROW_ASSIGN_OR_RAISE(versions.differences.updates, updates.Finish());
  ARROW_ASSIGN_OR_RAISE(versions.truncated, truncated.Finish());
  return versions;
}

}  // namespace lakefeed::history
