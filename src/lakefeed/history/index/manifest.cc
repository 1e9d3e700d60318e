#include "lakefeed/history/index/manifest.h"

#include <algorithm>
#include <utility>

#include "lakefeed/delta/log/schema.h"
#include "lakefeed/history/format/history_table.h"
#include "lakefeed/history/index/sealed_text.h"

namespace lakefeed::history {
namespace {

// Raise this with any change to the entries, the key encoding or the hashes.
constexpr int64_t kIndexFormat = 2;

// Data files never change, so the set of them identifies a table's rows, whatever its log has
// been through. A sum lets a commit be taken off again.
uint64_t FilesDigest(const std::vector<delta::DataFile>& files) {
  uint64_t sum = 0;
  for (const delta::DataFile& file : files) sum += HashBytes(file.Key());
  return sum;
}

std::string Identity(const delta::Table& table, const Names& key) {
  std::string identity = table.snapshot().metadata.id + DumpJson(key);
  for (const auto& field : table.schema()->fields()) {
    identity += DumpJson({field->name(), delta::TypeName(*field->type())});
  }
  return Checksum(identity);
}

/// Whether the table's current rows are those it had at `version`, when its files had this digest.
bool HasSameRows(const delta::Table& table, int64_t version, uint64_t digest_then) {
  uint64_t digest = FilesDigest(table.snapshot().files);
  if (version > table.version()) return false;
  for (int64_t at = table.version(); at > version; --at) {
    const auto commit = table.ReadCommit(at);
    if (!commit.ok() || MayChangeCurrentRows(*commit)) return false;
    digest += FilesDigest(commit->removes) - FilesDigest(commit->adds);
  }
  return digest == digest_then;
}

uint64_t WordMember(const Json& object, const char* name) {
  return static_cast<uint64_t>(IntMember(object, name).value_or(0));
}

}  // namespace

Json ToJson(const SavedSet& set) {
  Json json = {{"name", set.name},
               {"checksum", set.checksum},
               {"size", set.size},
               {"from", set.buckets.begin},
               {"until", set.buckets.end}};
  if (!set.text.empty()) json["entries"] = set.text;
  return json;
}

Json ToJson(std::span<const SavedSet> sets) {
  Json list = Json::array();
  for (const SavedSet& set : sets) list.push_back(ToJson(set));
  return list;
}

SavedSet ParseSavedSet(const Json& json) {
  // The name becomes a local path, and comes from a file that others may be able to write.
  return {ReplaceAll(StringMember(json, "name").value_or(""), "/", ""),
          WordMember(json, "checksum"),
          IntMember(json, "size").value_or(0),
          {WordMember(json, "from"), std::min(WordMember(json, "until"), kBuckets)},
          StringMember(json, "entries").value_or("")};
}

std::vector<SavedSet> ParseSavedSets(const Json& list) {
  std::vector<SavedSet> sets;
  for (const Json& set : list) sets.push_back(ParseSavedSet(set));
  return sets;
}

Json ToJson(const Manifest& manifest) {
  const IndexFacts& facts = manifest.facts;
  return {{"version", manifest.version},
          {"liveRows", facts.live_rows},
          {"lastTimestamp", facts.last_timestamp_micros},
          {"fingerprint", facts.fingerprint},
          {"watermarkColumn", facts.watermark_column},
          {"watermark", facts.watermark},
          {"rangeDigests", facts.range_digests},
          {"segments", ToJson(manifest.segments)}};
}

Manifest ParseManifest(const Json& json) {
  return {{IntMember(json, "liveRows").value_or(0), IntMember(json, "lastTimestamp").value_or(0),
           StringMember(json, "fingerprint").value_or(""),
           StringMember(json, "watermarkColumn").value_or(""),
           StringMember(json, "watermark").value_or(""),
           StringMember(json, "rangeDigests").value_or("")},
          ParseSavedSets(Member(json, "segments")),
          IntMember(json, "version").value_or(0)};
}

std::optional<Manifest> ReadManifest(const delta::Table& table, const Names& key) {
  const Json json =
      ParseJson(Unsealed(table.storage()->Read(IndexPath(kManifestName)).ValueOr("")));
  Manifest manifest = ParseManifest(json);
  if (IntMember(json, "format") != kIndexFormat ||
      StringMember(json, "table") != Identity(table, key) ||
      !HasSameRows(table, manifest.version, WordMember(json, "files"))) {
    return std::nullopt;
  }
  return manifest;
}

Status WriteManifest(const delta::Table& table, const Names& key, Manifest manifest) {
  manifest.version = table.version();
  Json json = {{"format", kIndexFormat},
               {"table", Identity(table, key)},
               {"files", FilesDigest(table.snapshot().files)}};
  json.update(ToJson(manifest));
  return table.storage()->Put(IndexPath(kManifestName), Sealed(DumpJson(json)),
                              storage::Durability::kCache);
}

size_t FirstToMerge(std::span<const SavedSet> segments, int64_t new_entries) {
  // A segment of a few buckets counts as large as all those that were made with it.
  const auto weight = [](const SavedSet& set) {
    return set.size * static_cast<int64_t>(kBuckets) /
           std::max<int64_t>(1, static_cast<int64_t>(set.buckets.end - set.buckets.begin));
  };
  size_t first = segments.size();
  while (first > 0 && weight(segments[first - 1]) < 2 * new_entries)
    new_entries += segments[--first].size;
  return first;
}

}  // namespace lakefeed::history
