#pragma once

#include <span>
#include <string>

#include "lakefeed/db/postgres/log/published_table.h"

namespace lakefeed::db::postgres {

/// The publication that says which tables a slot's stream carries.
class Publication {
 public:
  Publication(Connection& connection, std::string name, const Cancellation& stop)
      : connection_(connection), name_(std::move(name)), stop_(stop) {}

  /// Creates it or adds to it as needed, and refuses one that leaves some changes out. True if it
  /// was created.
  Result<bool> Include(std::span<const LoggedTablePtr> tables);

  /// See SlotState::coverage. A text is empty for a table that is not published as itself.
  Result<Names> Coverage(std::span<const LoggedTablePtr> tables);

  Result<Names> OtherTables(std::span<const LoggedTablePtr> tables);

  /// Each is false if there was nothing to do.
  Result<bool> Exclude(const std::string& table, std::chrono::seconds patience);
  Result<bool> Drop();

  Result<std::string> Comment();
  Status SetComment(const std::string& text);

 private:
  Status CheckSettings(std::span<const LoggedTablePtr> tables, const Json& settings) const;
  Status Alter(const std::string& statement, std::chrono::seconds patience = kLockPatience);

  Connection& connection_;
  std::string name_;
  const Cancellation& stop_;
};

}  // namespace lakefeed::db::postgres
