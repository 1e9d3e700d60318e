#pragma once

#include <memory>
#include <string>

#include "lakefeed/core/budget.h"
#include "lakefeed/db/source.h"
#include "lakefeed/delta/log/table.h"

namespace lakefeed::sync {

/// One version of a Delta table as a source, under the name `name`. A history table gives its
/// current rows and its key. `context` must outlive the source.
Result<std::unique_ptr<db::Source>> LakeSource(const delta::Table& table, const std::string& name,
                                               const Budget& budget, Context& context);

}  // namespace lakefeed::sync
