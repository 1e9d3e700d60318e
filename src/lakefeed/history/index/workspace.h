#pragma once

#include <memory>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/context.h"
#include "lakefeed/core/spill.h"

namespace lakefeed::history {

/// The memory, threads and scratch space of one command.
struct Workspace {
  Workspace(const Budget& limits, Context& caller)
      : budget(limits), context(caller), spill(std::make_shared<Spill>(limits.spill_bytes())) {}

  Budget budget;
  Context& context;
  std::shared_ptr<Spill> spill;
};

}  // namespace lakefeed::history
