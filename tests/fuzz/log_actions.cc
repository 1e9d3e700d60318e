#include "lakefeed/delta/log/action_json.h"
#include "lakefeed/delta/log/action_parser.h"
#include "lakefeed/delta/log/features.h"
#include "lakefeed/delta/log/partition_values.h"
#include "lakefeed/delta/scan/deletion_vector.h"
#include "lakefeed/delta/scan/pruning.h"
#include "targets.h"

namespace lakefeed::fuzz {
namespace {

/// Reads the texts inside the actions: statistics, partition values and paths.
void PlanScan(const delta::Snapshot& snapshot) {
  const delta::Mapping mapping = delta::MappingOf(snapshot);
  delta::PhysicalSchema(*snapshot.schema, mapping);
  for (const delta::DataFile& file : snapshot.files) {
    file.DecodedPath();
    file.LoggedRows();
    if (file.deletion_vector) delta::DeletionVectorPath(*file.deletion_vector);
    for (const int column : delta::PartitionColumns(snapshot)) {
      const auto value = delta::PartitionValue(file, *snapshot.schema->field(column), mapping);
      if (value.ok()) Require((*value)->ValidateFull());
    }
  }
  for (const auto& column : snapshot.schema->fields()) {
    for (const auto& field : column->Flatten()) {
      const auto filter = delta::MakeFilter(snapshot, fmt::format("{0} < {0}", field->name()));
      if (filter.ok()) delta::FilesThatMayMatch(snapshot, *filter);
    }
  }
}

}  // namespace

// The input is a table's first commit.
Status LogActions(std::string_view input) {
  ARROW_ASSIGN_OR_RAISE(delta::Actions actions, delta::ParseActions(std::string(input)));
  if (const std::string written = delta::FormatActions(actions); !written.empty()) {
    const auto again = delta::ParseActions(written);
    Require(again.status());
    Require(delta::FormatActions(*again) == written);
  }
  ARROW_ASSIGN_OR_RAISE(delta::Snapshot snapshot, delta::Replay({}, {std::move(actions)}, 0));
  ARROW_RETURN_NOT_OK(delta::CheckReadable(snapshot));
  PlanScan(snapshot);
  ARROW_RETURN_NOT_OK(delta::CheckWritable(snapshot));
  ARROW_RETURN_NOT_OK(delta::FormatSchema(*snapshot.schema));
  ARROW_RETURN_NOT_OK(snapshot.DurationProperty("delta.logRetentionDuration"));
  return delta::RequiredProtocol(snapshot).status();
}

}  // namespace lakefeed::fuzz
