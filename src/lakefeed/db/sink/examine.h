#pragma once

#include "lakefeed/db/sink/layout.h"

namespace lakefeed::db::sink {

Result<Findings> Examine(Destination& destination, const TableName& table, const SinkPlan& plan,
                         const Layout& layout, const Expectations& expectations);

}  // namespace lakefeed::db::sink
