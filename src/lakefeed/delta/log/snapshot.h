#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/core/batch.h"
#include "lakefeed/delta/log/actions.h"

namespace lakefeed::delta {

/// The state of a table at one version.
struct Snapshot {
  int64_t version = -1;  ///< -1 before the first commit.
  Protocol protocol;
  Metadata metadata;
  SchemaPtr schema;
  std::vector<DataFile> files;  ///< Roughly in the order they were added.
  std::vector<DataFile> tombstones;
  std::vector<Txn> txns;
  std::vector<DomainMetadata> domains;

  bool exists() const { return version >= 0; }
  std::optional<std::string> Property(const std::string& name) const;
  bool PropertyIsTrue(const std::string& name) const;
  /// A property such as `interval 7 days`, in milliseconds.
  Result<std::optional<int64_t>> DurationProperty(const std::string& name) const;
  std::optional<int64_t> TxnVersion(std::string_view app_id) const;
  std::optional<std::string> Domain(std::string_view name) const;
  /// This without its files, which is all that writing new ones needs.
  Snapshot Header() const { return {version, protocol, metadata, schema, {}, {}, txns, domains}; }
  /// The whole state, as a checkpoint would hold it.
  Actions ToActions() const;
};

/// Reconciles `commits`, oldest first, with the state before them.
Result<Snapshot> Replay(Actions base, std::vector<Actions> commits, int64_t version);

}  // namespace lakefeed::delta
