#include "lakefeed/delta/changes/lineage.h"

#include <algorithm>

#include "lakefeed/core/convert.h"
#include "lakefeed/delta/log/column_mapping.h"

namespace lakefeed::delta {
namespace {

using arrow::Type;

bool Holds(const arrow::DataType& wide, const arrow::DataType& narrow) {
  if (narrow.id() == Type::NA) return true;
  if (!arrow::is_nested(wide.id())) return HoldsEveryValue(wide, narrow);
  if (wide.id() != narrow.id() || IsVariant(wide) != IsVariant(narrow)) return false;
  if (wide.id() != Type::STRUCT) return Holds(*wide.field(0)->type(), *narrow.field(0)->type());
  return std::ranges::all_of(wide.fields(), [&](const FieldPtr& field) {
    const auto old = FindStored(narrow.fields(), *field, Mapping::kNone);
    return !old || Holds(*field->type(), *narrow.field(*old)->type());
  });
}

Names PhysicalNames(const Table& table) {
  Names names;
  for (const FieldPtr& field : table.schema()->fields())
    names.push_back(PhysicalName(*field, MappingOf(table.snapshot())));
  return names;
}

/// The field of the era before that became `field`, which is one of `era`'s last definition.
FieldPtr Forerunner(const Era& earlier, const Era& era, const arrow::Field& field) {
  const std::string physical = PhysicalName(field, MappingOf(era.last.snapshot()));
  const Names at_first = PhysicalNames(era.first);
  const Names old_names = PhysicalNames(earlier.last);
  const auto born = FindName(at_first, physical);
  if (!born) return nullptr;
  const arrow::Schema& old = *earlier.last.schema();
  if (const auto same = FindName(old_names, physical)) return old.field(*same);
  const auto named = FindName(old.field_names(), era.first.schema()->field(*born)->name());
  return named && !Contains(at_first, old_names[*named]) ? old.field(*named) : nullptr;
}

}  // namespace

std::vector<arrow::FieldVector> TraceColumns(const std::vector<Era>& eras, Context& context) {
  const arrow::FieldVector& columns = eras.back().last.schema()->fields();
  std::vector<arrow::FieldVector> traced(eras.size(), columns);
  for (size_t era = eras.size() - 1; era > 0; --era) {
    for (size_t i = 0; i < columns.size(); ++i) {
      FieldPtr& old = traced[era - 1][i];
      old = traced[era][i] ? Forerunner(eras[era - 1], eras[era], *traced[era][i]) : nullptr;
      if (!old || Holds(*columns[i]->type(), *old->type())) continue;
      context.Notice(fmt::format(
          "column '{}' was {} before version {} and is now {}, so it is NULL in the older rows; "
          "end the range earlier to see their values",
          columns[i]->name(), TypeName(*old->type()), eras[era].first.version(),
          TypeName(*columns[i]->type())));
      old = nullptr;
    }
  }
  return traced;
}

bool Narrows(const Table& before, const Table& after) {
  const Names old_names = PhysicalNames(before);
  return std::ranges::any_of(after.schema()->fields(), [&](const FieldPtr& field) {
    const auto old = FindName(old_names, PhysicalName(*field, MappingOf(after.snapshot())));
    return old && !Holds(*field->type(), *before.schema()->field(*old)->type());
  });
}

}  // namespace lakefeed::delta
