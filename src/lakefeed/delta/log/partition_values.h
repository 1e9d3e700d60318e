#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/delta/log/column_mapping.h"

// "Partition Value Serialization" in the protocol.
namespace lakefeed::delta {

/// The positions of the partition columns in the schema, in the order of partitioning.
std::vector<int> PartitionColumns(const Snapshot& snapshot);

bool IsPartitionColumn(const Snapshot& snapshot, const arrow::Field& field);

/// The value that all rows of `file` have in a partition column.
Result<std::shared_ptr<arrow::Scalar>> PartitionValue(const DataFile& file,
                                                      const arrow::Field& field, Mapping mapping);

/// Refuses an empty value, which would read back as NULL.
Result<std::optional<std::string>> FormatPartitionValue(const arrow::Array& values, int64_t row);

/// Such as "year=2024/city=a%2Fb/".
std::string PartitionFolder(const TextPairs& values);

}  // namespace lakefeed::delta
