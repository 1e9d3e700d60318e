#pragma once

#include "lakefeed/history/options.h"

namespace lakefeed::sync {

/// A table's columns under the names that a transform gave them, and those that are left out.
SchemaPtr BeforeShaping(const arrow::Schema& stored, const db::Relation& relation,
                        const history::ShapeOptions& shape);

}  // namespace lakefeed::sync
