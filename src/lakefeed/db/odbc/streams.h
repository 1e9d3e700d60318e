#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "lakefeed/db/odbc/values.h"

namespace lakefeed::db::odbc {

struct RowLayout {
  ScanRequest request;
  std::vector<Selection> selections;  ///< One for each column of the request.

  /// The columns of the request in the order of the SELECT. Drivers want the long ones last.
  std::vector<int> Order() const;
  std::string SelectList() const;
};

using Connector = std::function<Result<Borrowed<Connection>>(const Cancellation&)>;

/// Streams that share `queries` out among them. The first reads on `connection`; each other opens
/// one of its own, and stays idle if the server turns it away.
Result<RowStreams> QueryStreams(Connection& connection, const RowLayout& layout,
                                std::vector<Query> queries, int count = 1,
                                const Connector& connect = nullptr);

}  // namespace lakefeed::db::odbc
