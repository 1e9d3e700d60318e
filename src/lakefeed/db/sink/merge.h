#pragma once

#include <string>

#include "lakefeed/db/sink/layout.h"

namespace lakefeed::db::sink {

/// The column of a stage that numbers its rows as they came.
StoredColumn OrdinalColumn();

/// "COUNT", or what stands for it where that has only 32 bits.
const char* CountFunction(Engine engine);

/// The statements that bring staged rows and keys into a table.
class Merge {
 public:
  Merge(Destination& destination, const TableName& table, const Layout& layout);

  Result<int64_t> Count(const std::string& condition = "");

  /// Leaves the last of the stage's rows with one key, or fails if `must_be_unique`.
  Status KeepLast(const std::string& stage, bool must_be_unique);
  /// Fails if the table takes one of the stage's keys for another.
  Status CheckKeys(const std::string& stage);

  /// Conditions for the table's rows.
  std::string IsIn(const std::string& stage) const;
  std::string IsLive(const std::string& column) const;

  /// Gives the number of rows.
  Result<int64_t> Delete(const std::string& condition);
  Result<int64_t> Stamp(const StoredColumn& column, int64_t micros, const std::string& condition);

  /// Deletes the rows of each staged key that the table has more than once.
  Status DeleteRepeated(const std::string& stage);
  /// With `resets`, the columns that are not written go back to their defaults.
  Status Update(const std::string& stage, bool resets);
  Status Insert(const std::string& stage, bool only_new_keys);

 private:
  std::string Matching(const std::string& a, const std::string& b) const;
  /// Assignments that keep an UPDATE from putting the present time into these columns.
  Names HeldStill(const Columns& columns, const std::string& but = "") const;
  Result<std::string> Repeats(const std::string& name, const std::string& from,
                              const std::string& ordinal);
  Status CheckKeys(const std::string& stage, const std::string& other, const std::string& alias);
  /// The key of some row of a FROM clause, for a message. Empty if it has no rows.
  Result<std::string> AnyKey(const std::string& alias, const std::string& from);

  Destination& destination_;
  const Layout& layout_;
  std::string table_;
  std::string own_;  ///< Qualifies the table's columns.
};

}  // namespace lakefeed::db::sink
