#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "lakefeed/delta/edit/merge.h"

// The options of the operations that write, and how front ends pass them: as an object with the
// keyword arguments of the Python call of the same name.
namespace lakefeed::delta {

/// Refuses an empty condition, which is more likely an unset variable than a wish for every row.
std::string TakeCondition(Arguments& in, const char* name);

/// What every operation that writes files takes.
struct ChangeOptions {
  CommitOptions commit;
  Budget budget;
  std::optional<int64_t> target_file_bytes;
  bool collect_stats = true;
  /// True turns deletion vectors on for the table. False rewrites files even where they are on.
  std::optional<bool> deletion_vectors;

  FileOptions FilesFor(const Snapshot& planned) const;
};

ChangeOptions ParseChangeOptions(Arguments& in);

enum class WriteMode : uint8_t { kAppend, kOverwrite, kUpsert, kIgnore, kError };

enum class SchemaMode : uint8_t { kStrict, kMerge, kOverwrite };

struct WriteOptions {
  WriteMode mode = WriteMode::kAppend;
  SchemaMode schema_mode = SchemaMode::kStrict;
  Names key;                  ///< For an upsert.
  std::string replace_where;  ///< For an overwrite of only these rows.
  std::optional<Names> partition_by;
  Names cluster_by;
  StringMap properties;
  std::optional<std::string> name;
  std::optional<std::string> description;
  bool commit = true;  ///< Otherwise the files are written and returned.
  ChangeOptions change;
};

WriteOptions ParseWriteOptions(Arguments& in);

/// `on`, `where` and the three lists of clauses. Without any clause, it is an upsert.
MergeSpec ParseMergeSpec(Arguments& in);

SchemaMode ParseSchemaMode(Arguments& in);

/// Updates rows whose key the table has, and inserts the others.
MergeSpec UpsertBy(const Names& key);

}  // namespace lakefeed::delta
