#pragma once

#include <functional>
#include <string>

#include "lakefeed/history/load/session.h"

namespace lakefeed::history {

struct Attempt {
  std::string id;              ///< For the files it writes.
  bool index_damaged = false;  ///< An earlier attempt found the saved key index unreadable.
};

/// Takes the target's lease, unless this is a dry run, and calls `body` with a new session: again,
/// a few times, while it fails in a way that starting over can mend.
Status RunSession(const LoadOptions& options, Context& context,
                  const std::function<Status(Session&, const Attempt&)>& body);

}  // namespace lakefeed::history
