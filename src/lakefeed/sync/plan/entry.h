#pragma once

#include <string>

#include "lakefeed/sync/job.h"
#include "lakefeed/sync/plan/names.h"

namespace lakefeed::sync {

/// The names in one entry of a job: which tables it takes, and where each goes.
class Entry {
 public:
  /// `source_default` is the source's own default schema. `job` and `spec` must outlive this.
  Entry(const Job& job, const TableSpec& spec, const std::string& source_default);

  const TableSpec& spec() const { return spec_; }
  bool is_pattern() const { return is_pattern_; }
  /// With the default schema, if it was written without one.
  const db::TableName& source() const { return source_; }

  /// Whether the pattern matches a source table, and `exclude` does not.
  bool Takes(const db::TableName& table) const;
  /// Whether the other's pattern matches this one as a name, and not the reverse.
  bool IsNarrowerThan(const Entry& other) const;
  db::TableName DestinationOf(const db::TableName& table) const;

  /// Whether a table that the pattern takes could go to this schema, and to this table unless its
  /// name is empty. `target_default` is the schema that an empty one stands for.
  bool CouldFill(const db::TableName& destination, const std::string& target_default) const;

 private:
  std::string SchemaFor(const std::string& source_schema) const;

  const Job& job_;
  const TableSpec& spec_;
  std::string source_default_;
  db::TableName source_;
  bool is_pattern_ = false;
  db::TableName destination_;  ///< Parts are empty where they follow the source.
};

/// Equal for two names of one table of the job's destination.
std::string PlaceOf(const Job& job, const db::TableName& table, const std::string& target_default);

}  // namespace lakefeed::sync
