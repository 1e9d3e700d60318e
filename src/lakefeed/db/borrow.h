#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "lakefeed/core/json.h"
#include "lakefeed/db/pool.h"
#include "lakefeed/db/time_limit.h"

namespace lakefeed::db {

/// A connection that goes back to its pool when it is dropped, or closes if it has none. Its
/// statements must be dropped first.
template <typename Connection>
using Borrowed = std::unique_ptr<Connection, std::function<void(Connection*)>>;

/// For a server's answer to a ping or a reset.
constexpr std::chrono::seconds kPoolPatience(10);

inline std::string PoolAddress(std::string_view driver, const StringMap& options) {
  std::string address(driver);
  for (const auto& [name, value] : options) address += Quote(name) + "=" + Quote(value);
  return address;
}

/// An idle connection that answers `Ping(stop)`, or else what `open()` gives. It is kept afterwards
/// if `Reset(stop)` succeeds. `pool` may be null.
template <typename Connection, typename Open>
Result<Borrowed<Connection>> BorrowOrOpen(const std::shared_ptr<Pool>& pool,
                                          const std::string& address, const Open& open,
                                          const Cancellation& stop) {
  if (!pool) {
    ARROW_ASSIGN_OR_RAISE(auto connection, open());
    return Borrowed<Connection>(std::move(connection));
  }
  const auto give_back = [pool, address](Connection* connection) {
    Pool::Idle idle(connection, [](void* kept) {
      std::default_delete<Connection>()(static_cast<Connection*>(kept));
    });
    if (connection->Reset(TimeLimit(kPoolPatience).stop()).ok())
      pool->Keep(address, std::move(idle));
  };
  while (Pool::Idle idle = stop.requested() ? Pool::Idle(nullptr, nullptr) : pool->Take(address)) {
    if (static_cast<Connection*>(idle.get())->Ping(TimeLimit(kPoolPatience, &stop).stop()).ok())
      return Borrowed<Connection>(static_cast<Connection*>(idle.release()), give_back);
  }
  ARROW_RETURN_NOT_OK(stop.Check());
  ARROW_ASSIGN_OR_RAISE(auto connection, open());
  return Borrowed<Connection>(connection.release(), give_back);
}

}  // namespace lakefeed::db
