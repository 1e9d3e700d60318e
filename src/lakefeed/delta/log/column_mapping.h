#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "lakefeed/delta/log/schema.h"
#include "lakefeed/delta/log/snapshot.h"

// "Column Mapping" in the protocol: the names and ids under which columns are in files and the log.
namespace lakefeed::delta {

inline const std::string kMappingProperty = "delta.columnMapping.mode";

enum class Mapping : uint8_t { kNone, kName, kId };

Mapping MappingOf(const Snapshot& snapshot);

std::string PhysicalName(const arrow::Field& field, Mapping mapping);

/// The position among a file's `stored` fields of the one that holds `field`.
std::optional<int> FindStored(const arrow::FieldVector& stored, const arrow::Field& field,
                              Mapping mapping);

/// The schema with physical names and Parquet field ids, and the same layout.
SchemaPtr PhysicalSchema(const arrow::Schema& schema, Mapping mapping);

/// Gives an id and a physical name to each field of `planned` that needs them. Fields that `before`
/// stored without mapping keep their name, so its files stay readable.
Status AssignMapping(const Snapshot& before, Snapshot& planned);

/// For a new field, whose name a dropped one may still have in the files.
FieldPtr WithNewPhysicalName(const FieldPtr& field);

/// The field without its id and physical name, at any depth.
FieldPtr WithoutMapping(const FieldPtr& field);

}  // namespace lakefeed::delta
