#pragma once

#include <string>
#include <vector>

#include "lakefeed/db/odbc/streams.h"
#include "lakefeed/db/sqlserver/catalog.h"

namespace lakefeed::db::sqlserver {

/// Writes the queries on one subject. Both arguments must outlive it.
class Selects {
 public:
  Selects(const Subject& subject, const Description& description)
      : subject_(subject), description_(description) {}

  /// The position of the column, or of the one that is the row version. Negative if there is none.
  int Resolve(int column) const;
  std::string Name(int column) const;
  const SqlType& TypeOf(int column) const { return description_.types[Resolve(column)]; }

  odbc::RowLayout Layout(const ScanRequest& request) const;

  std::string Select(const std::string& list, const Names& conditions) const;
  /// In the order of the clustered key, so that no row can move past the scan.
  std::string SelectInKeyOrder(const std::string& list, const Names& conditions) const;

  /// Conditions that together select the rows of `keys`.
  std::vector<odbc::Query> KeyConditions(const std::vector<ScanColumn>& key,
                                         const arrow::RecordBatch& keys) const;

  /// About `count` conditions on the key's first column, of which each row meets one.
  Result<std::vector<odbc::Query>> Slices(odbc::Connection& connection, int64_t count,
                                          const Cancellation& stop) const;
  /// The same with the bounds written out, for other processes.
  Result<Names> SliceConditions(odbc::Connection& connection, int64_t count,
                                const Cancellation& stop) const;

 private:
  std::string RowHash() const;
  std::vector<odbc::Query> Between(const Names& bounds, bool binds) const;
  Result<Names> SliceBounds(odbc::Connection& connection, int64_t count,
                            const Cancellation& stop) const;

  const Subject& subject_;
  const Description& description_;
};

}  // namespace lakefeed::db::sqlserver
