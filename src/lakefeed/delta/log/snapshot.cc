#include "lakefeed/delta/log/snapshot.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/log/schema.h"

namespace lakefeed::delta {
namespace {

template <typename T>
void Upsert(std::vector<T>& items, T item, std::string T::* key) {
  const auto found = std::ranges::find(items, item.*key, key);
  if (found == items.end()) {
    items.push_back(std::move(item));
  } else {
    *found = std::move(item);
  }
}

void MoveAppend(std::vector<DataFile>& from, std::vector<DataFile>& to) {
  std::ranges::move(from, std::back_inserter(to));
}

// Only the newest mention of each logical file counts, so the commits are walked backwards.
void DropSupersededFiles(Actions& base, std::vector<Actions>& commits) {
  std::unordered_set<std::string> seen;
  size_t mentions = 0;
  for (const Actions& commit : commits) mentions += commit.adds.size() + commit.removes.size();
  seen.reserve(mentions);
  base.adds.reserve(base.adds.size() + mentions);
  for (Actions& commit : std::views::reverse(commits)) {
    const auto seen_before = [&](const DataFile& file) { return !seen.insert(file.Key()).second; };
    std::erase_if(commit.adds, seen_before);
    std::erase_if(commit.removes, seen_before);
  }
  if (seen.empty()) return;
  const auto superseded = [&](const DataFile& file) { return seen.contains(file.Key()); };
  std::erase_if(base.adds, superseded);
  std::erase_if(base.removes, superseded);
}

}  // namespace

std::optional<std::string> Snapshot::Property(const std::string& name) const {
  const auto found = metadata.configuration.find(name);
  return found == metadata.configuration.end() ? std::nullopt : std::optional(found->second);
}

bool Snapshot::PropertyIsTrue(const std::string& name) const {
  return Lower(Property(name).value_or("")) == "true";
}

Result<std::optional<int64_t>> Snapshot::DurationProperty(const std::string& name) const {
  const auto text = Property(name);
  if (!text) return std::nullopt;
  if (const auto duration = ParseDurationMs(*text)) return duration;
  return Fail(ErrorKind::kUsage, "the property {} is '{}'; write it like 'interval 7 days'", name,
              *text);
}

std::optional<int64_t> Snapshot::TxnVersion(std::string_view app_id) const {
  const auto found = std::ranges::find(txns, app_id, &Txn::app_id);
  return found == txns.end() ? std::nullopt : std::optional(found->version);
}

std::optional<std::string> Snapshot::Domain(std::string_view name) const {
  const auto found = std::ranges::find(domains, name, &DomainMetadata::domain);
  return found == domains.end() ? std::nullopt : std::optional(found->configuration);
}

Actions Snapshot::ToActions() const {
  if (!exists()) return {};
  return {.protocol = protocol,
          .metadata = metadata,
          .txns = txns,
          .domains = domains,
          .adds = files,
          .removes = tombstones};
}

Result<Snapshot> Replay(Actions base, std::vector<Actions> commits, int64_t version) {
  DropSupersededFiles(base, commits);
  for (Actions& commit : commits) {
    if (commit.protocol) base.protocol = std::move(commit.protocol);
    if (commit.metadata) base.metadata = std::move(commit.metadata);
    for (Txn& txn : commit.txns) Upsert(base.txns, std::move(txn), &Txn::app_id);
    for (DomainMetadata& domain : commit.domains) {
      Upsert(base.domains, std::move(domain), &DomainMetadata::domain);
    }
    MoveAppend(commit.adds, base.adds);
    MoveAppend(commit.removes, base.removes);
  }
  std::erase_if(base.domains, [](const DomainMetadata& domain) { return domain.removed; });
  if (!base.protocol || !base.metadata) {
    return Fail(ErrorKind::kFailed, "the log has no {} action up to version {}",
                base.protocol ? "metaData" : "protocol", version);
  }
  ARROW_ASSIGN_OR_RAISE(SchemaPtr schema, ParseSchema(base.metadata->schema_string));
  return Snapshot{version,
                  std::move(*base.protocol),
                  std::move(*base.metadata),
                  std::move(schema),
                  std::move(base.adds),
                  std::move(base.removes),
                  std::move(base.txns),
                  std::move(base.domains)};
}

}  // namespace lakefeed::delta
