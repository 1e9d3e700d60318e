#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakefeed/core/json.h"

// The actions of the transaction log, as "Actions" in the Delta protocol defines them.
namespace lakefeed::delta {

struct Protocol {
  int min_reader_version = 1;
  int min_writer_version = 2;
  Names reader_features;
  Names writer_features;

  bool operator==(const Protocol&) const = default;
};

struct Metadata {
  std::string id;
  std::optional<std::string> name;
  std::optional<std::string> description;
  std::string format = "parquet";
  std::string schema_string;
  Names partition_columns;
  std::optional<int64_t> created_time_ms;
  StringMap configuration;

  bool operator==(const Metadata&) const = default;
};

struct DeletionVector {
  std::string storage_type;
  std::string path_or_inline;
  std::optional<int64_t> offset;
  int64_t size_in_bytes = 0;
  int64_t cardinality = 0;
};

/// A path of the log as Storage takes it: relative to the table, or absolute.
std::string DecodePath(const std::string& uri);

using TextPairs = std::vector<std::pair<std::string, std::optional<std::string>>>;

/// The body of an `add`, `remove` or `cdc` action.
struct DataFile {
  std::string path;  ///< URI-encoded, as in the log.
  TextPairs partition_values;
  int64_t size = 0;     ///< Zero if a `remove` does not say.
  int64_t time_ms = 0;  ///< When it was written or, in a `remove`, removed.
  bool data_change = true;
  std::string stats;
  TextPairs tags;
  std::optional<DeletionVector> deletion_vector;
  std::optional<int64_t> base_row_id;
  std::optional<int64_t> default_row_commit_version;
  std::optional<std::string> clustering_provider;

  std::string DecodedPath() const { return DecodePath(path); }
  std::optional<int64_t> LoggedRows() const;
  /// Identifies the logical file: the path and its deletion vector.
  std::string Key() const;
};

struct Txn {
  std::string app_id;
  int64_t version = 0;
  std::optional<int64_t> last_updated_ms;
};

struct DomainMetadata {
  std::string domain;
  std::string configuration;
  bool removed = false;
};

/// The content of one commit or checkpoint.
struct Actions {
  Json commit_info;
  std::optional<Protocol> protocol;
  std::optional<Metadata> metadata;
  std::vector<Txn> txns;
  std::vector<DomainMetadata> domains;
  std::vector<DataFile> adds;
  std::vector<DataFile> removes;
  std::vector<DataFile> change_files;
  Names sidecars;

  bool ChangesData() const;
};

}  // namespace lakefeed::delta
