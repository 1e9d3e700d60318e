#include "lakefeed/db/postgres/opening.h"

#include <optional>
#include <string>
#include <utility>

namespace lakefeed::db::postgres {
namespace {

class Opener {
 public:
  Opener(Connection& connection, const Selector& selector, const Subject& subject,
         const Cancellation& stop)
      : connection_(connection), selector_(selector), subject_(subject), stop_(stop) {}

  Result<Opening> Under(const std::function<std::string()>& exported) {
    ARROW_ASSIGN_OR_RAISE(Snapshot snapshot, BeginSnapshot(connection_, subject_, exported, stop_));
    ARROW_ASSIGN_OR_RAISE(Description description,
                          DescribeSubject(connection_, selector_, subject_, snapshot, stop_));
    return Opening{std::move(snapshot), std::move(description)};
  }

  Result<Opening> Sharing(const std::shared_ptr<SnapshotHolder>& holder) {
    // A snapshot can be let go, or be lost with its connection, before it is imported.
    constexpr int kAttempts = 2;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      held_.reset();
      Result<Opening> opening = Under([&] { return Choose(*holder); });
      if (!held_) return Explained(std::move(opening));
      const HeldSnapshot held = *held_;
      const Status status = opening.ok() ? Adopt(held, *opening) : opening.status();
      if (status.ok()) {
        opening->holder = holder;
        return opening;
      }
      if (IsKind(status, ErrorKind::kUnavailable) || !connection_.Reset(stop_).ok()) return status;
      reason_ = ReplaceAll(status.message(), " as the load began; run again",
                           " after the shared one was taken");
      if (CanImport(held.id)) break;
      holder->Discard(held.id);
    }
    return Explained(Under([] { return std::string(); }));
  }

 private:
  /// The snapshot to import, or none.
  std::string Choose(SnapshotHolder& holder) {
    auto held = holder.Get(stop_);
    if (!held.ok()) {
      reason_ = "none could be shared: " + held.status().message();
    } else if (selector_.position_held(held->snapshot.moment.lineage) > held->covers) {
      reason_ = "its target may already hold a later state than the shared one";
    } else if (holder.Avoids(subject_.from)) {
      reason_ = "a table that it reads was altered after the shared one was taken";
    } else {
      held_ = *held;
      return held->id;
    }
    return "";
  }

  Status Adopt(const HeldSnapshot& held, Opening& opening) {
    if (opening.snapshot.incarnation != held.snapshot.incarnation)
      return Fail(ErrorKind::kInterrupted, "the shared one is of another server");
    opening.snapshot.moment = held.snapshot.moment;
    return CheckDefinitionsMatchSnapshot(connection_, opening.snapshot.xids, stop_);
  }

  // Servers differ in the code and the words of the refusal.
  bool CanImport(const std::string& id) {
    const bool can = BeginSnapshot(connection_, {}, [&] { return id; }, stop_).ok();
    return connection_.Reset(stop_).ok() && (can || stop_.requested());
  }

  Result<Opening> Explained(Result<Opening> opening) const {
    if (opening.ok()) {
      opening->snapshot.moment.notice = fmt::format("{} was read under a snapshot of its own: {}",
                                                    opening->description.relation.label, reason_);
    }
    return opening;
  }

  Connection& connection_;
  const Selector& selector_;
  const Subject& subject_;
  const Cancellation& stop_;
  std::optional<HeldSnapshot> held_;
  std::string reason_;
};

}  // namespace

Result<Opening> OpenSubject(Connection& connection, const StringMap& parameters,
                            const Selector& selector, const Subject& subject,
                            const Cancellation& stop) {
  Opener opener(connection, selector, subject, stop);
  const auto age = selector.pool ? selector.pool->snapshot_age() : std::nullopt;
  if (!age || age->count() <= 0 || !selector.position_held || !selector.snapshot.empty())
    return opener.Under([&] { return selector.snapshot; });
  return opener.Sharing(selector.pool->Share<SnapshotHolder>(PoolAddress("postgresql", parameters),
                                                             parameters, *age));
}

}  // namespace lakefeed::db::postgres
