#include "lakefeed/history/care/migration.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/convert.h"
#include "lakefeed/delta/write/data_writer.h"
#include "lakefeed/delta/write/row_rules.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/format/key_types.h"
#include "lakefeed/history/plan/shape.h"

namespace lakefeed::history {
namespace {

/// The position of a column that is given by its old name or by its new one.
std::optional<int> Locate(const std::string& name, const MigrateOptions& options,
                          const HistoryTable& history) {
  const Names stored = history.data_schema->field_names();
  if (const auto column = FindName(stored, name)) return column;
  for (const auto& [from, to] : options.renames) {
    const auto column = FindName(stored, from);
    if (to == name && column) return column;
    // The same migration has been run before.
    const StringMap& moved = history.settings.shape.moved;
    if (from == name && moved.contains(from) && moved.at(from) == to) return FindName(stored, to);
  }
  return std::nullopt;
}

/// Makes later loads store under `to` what they stored under `from`, whichever of the two names
/// the source has for it.
void Move(Shape& shape, const std::string& from, const std::string& to) {
  for (const auto& [source_name, type] : shape.types) {
    if (TargetName(shape, source_name) == from) shape.stored_types[from] = type;
  }
  if (auto type = shape.stored_types.extract(from)) shape.stored_types[to] = type.mapped();
  for (StringMap* names : {&shape.renames, &shape.stored_names, &shape.moved}) {
    for (auto& entry : *names) {
      if (entry.second == from || StoredName(entry.second) == from) entry.second = to;
    }
  }
  shape.moved.try_emplace(from, to);
  std::erase_if(shape.moved, [](const auto& entry) { return entry.first == entry.second; });
}

class Planner {
 public:
  Planner(const MigrateOptions& options, const HistoryTable& history)
      : options_(options), history_(history) {
    plan_.settings = history.settings;
    plan_.by_month = history.by_month();
    for (const auto& field : history.data_schema->fields()) {
      plan_.columns.push_back({.field = field,
                               .source_name = field->name(),
                               .mask = StoredMask(history.settings.shape, field->name()),
                               .is_content = false});
    }
  }

  Result<Migration> Run() {
    for (const auto& [name, type] : options_.types)
      ARROW_RETURN_NOT_OK(Retype(Position(name), type));
    for (const auto& [from, to] : options_.renames) ARROW_RETURN_NOT_OK(Rename(Position(from), to));
    ARROW_RETURN_NOT_OK(Partition());
    migration_.rewrites = !migration_.changes.empty();
    arrow::FieldVector fields;
    for (const ColumnPlan& column : plan_.columns) fields.push_back(column.field);
    plan_.data_schema = arrow::schema(fields);
    for (const auto& field : history_.table.schema()->fields()) {
      if (!history_.data_schema->GetFieldByName(field->name())) fields.push_back(field);
    }
    plan_.table_schema = arrow::schema(std::move(fields));
    ARROW_RETURN_NOT_OK(Rekey());
    return std::move(migration_);
  }

 private:
  int Position(const std::string& name) const {
    return Locate(name, options_, history_).value_or(0);
  }

  // What the conversion would make of the erased values cannot be checked.
  Status CheckNoneErasedBy(const std::string& name) const {
    ARROW_ASSIGN_OR_RAISE(
        const auto lists,
        ErasedList::AllOf(history_.table.snapshot().metadata.configuration, EraseSecret()));
    for (const ErasedList& list : lists) {
      if (Contains(list.columns(), name))
        return CannotRecognise(list, name, "would get a narrower type");
    }
    return Status::OK();
  }

  Status Retype(int position, const std::string& type_name) {
    ColumnPlan& column = plan_.columns[position];
    const std::string name = column.field->name();
    const auto type = delta::ParseTypeName(type_name);
    ARROW_RETURN_NOT_OK(About("--type", type.status()));
    const std::string was = delta::TypeName(*column.field->type());
    const std::string is = delta::TypeName(**type);
    if (was == is) return Status::OK();
    if (column.mask == Mask::kHash)
      return Fail(ErrorKind::kUsage, "column '{}' is hashed, so it stays a string", name);
    if (!CanConvert(*column.field->type(), **type)) {
      return Fail(ErrorKind::kUsage, "column '{}' is {}, which cannot become {}; try string", name,
                  was, is);
    }
    if (!KeepsValuesApart(*column.field->type(), **type))
      ARROW_RETURN_NOT_OK(CheckNoneErasedBy(name));
    column.drop_trailing_zeros = DropsTrailingZeros(*column.field, **type);
    Json metadata = delta::FieldMetadata(*column.field);
    for (const char* outdated : {kInferredFor, kInferredType, kKeptFor}) metadata.erase(outdated);
    column.field = delta::WithFieldMetadata(column.field->WithType(*type), metadata);
    Shape& shape = plan_.settings.shape;
    std::erase_if(shape.types,
                  [&](const auto& entry) { return TargetName(shape, entry.first) == name; });
    shape.stored_types[name] = is;
    migration_.changes.push_back(fmt::format("column '{}' changed from {} to {}", name, was, is));
    return Status::OK();
  }

  Status CheckRename(int position, const std::string& from, const std::string& to) const {
    if (to.empty() || !IsUtf8(to) || StoredName(to) != to) {
      return Fail(
          ErrorKind::kUsage,
          "'{}' cannot be a column's name; avoid spaces, ,;{{}}()= and the names of system columns",
          to);
    }
    const Names stored = history_.data_schema->field_names();
    for (int other = 0; other < std::ssize(stored); ++other) {
      const bool is_taken = FoldCase(stored[other]) == FoldCase(to) ||
                            FoldCase(plan_.columns[other].field->name()) == FoldCase(to);
      if (other == position || !is_taken) continue;
      return Fail(ErrorKind::kUsage,
                  "'{}' cannot become '{}', which another column is called; choose another name",
                  from, to);
    }
    // Loads could not tell which of the two a source's column of that name is.
    const Shape& shape = history_.settings.shape;
    if (const std::string other = TargetName(shape, to); other != to && other != from) {
      return Fail(
          ErrorKind::kUsage,
          "'{}' cannot become '{}', which loads take for an old name of '{}'; choose another name",
          from, to, other);
    }
    const delta::Snapshot& table = history_.table.snapshot();
    ARROW_ASSIGN_OR_RAISE(const delta::RowRules rules, delta::RowRules::Of(table));
    std::optional<std::string> user = rules.FirstThatNames(table.schema->GetFieldIndex(from));
    if (Contains(delta::ClusteringNames(table), from) ||
        Contains(table.metadata.partition_columns, from))
      user = "the layout of its files";
    return user ? Fail(ErrorKind::kUsage, "'{}' cannot be renamed while {} uses it", from, *user)
                : Status::OK();
  }

  Status Rename(int position, const std::string& to) {
    ColumnPlan& column = plan_.columns[position];
    const std::string from = column.field->name();
    if (from == to) return Status::OK();
    ARROW_RETURN_NOT_OK(CheckRename(position, from, to));
    column.field = column.field->WithName(to);
    Settings& settings = plan_.settings;
    std::ranges::replace(settings.key, from, to);
    std::ranges::replace(settings.dropped_columns, from, to);
    for (FormerKey& former : settings.former_keys) std::ranges::replace(former.key, from, to);
    if (settings.heritage && settings.heritage->delta_column == from)
      settings.heritage->delta_column = to;
    Move(settings.shape, from, to);
    migration_.renames[from] = to;
    migration_.changes.push_back(fmt::format("column '{}' became '{}'", from, to));
    return Status::OK();
  }

  Status Partition() {
    if (options_.by_month.value_or(plan_.by_month) == plan_.by_month) return Status::OK();
    if (plan_.settings.mirror) return Fail(ErrorKind::kUsage, "a mirror has no load months");
    plan_.by_month = !plan_.by_month;
    migration_.changes.emplace_back(plan_.by_month ? "partitioned by load month"
                                                   : "no longer partitioned by load month");
    return Status::OK();
  }

  Status Rekey() {
    Names key;
    for (const std::string& name : options_.key.value_or(Names())) {
      const ColumnPlan& column = plan_.columns[Position(name)];
      const std::string& stored = column.field->name();
      if (Contains(plan_.settings.dropped_columns, stored) || column.mask == Mask::kNull) {
        return Fail(ErrorKind::kUsage, "'{}' is loaded as NULL, so it cannot be part of the key",
                    stored);
      }
      if (!Contains(key, stored)) key.push_back(stored);
    }
    Names& recorded = plan_.settings.key;
    plan_.key_changed = options_.key && !std::ranges::is_permutation(key, recorded);
    if (plan_.key_changed) {
      migration_.changes.push_back(
          fmt::format("the key changed from ({}) to ({})", Join(recorded), Join(key)));
      // Its end is known once the current rows have been found.
      if (!plan_.settings.mirror) plan_.settings.former_keys.push_back({recorded});
      recorded = key;
    }
    arrow::FieldVector fields;
    for (const std::string& name : recorded) {
      plan_.key.push_back(plan_.data_schema->GetFieldIndex(name));
      fields.push_back(plan_.data_schema->GetFieldByName(name));
    }
    plan_.key_schema = arrow::schema(std::move(fields));
    return Status::OK();
  }

  const MigrateOptions& options_;
  const HistoryTable& history_;
  Migration migration_;
  Plan& plan_ = migration_.plan;
};

}  // namespace

std::string MissingColumn(const MigrateOptions& options, const HistoryTable& history) {
  Names named = options.key.value_or(Names());
  for (const StringMap* map : {&options.renames, &options.types}) {
    for (const auto& entry : *map) named.push_back(entry.first);
  }
  const auto missing = std::ranges::find_if(
      named, [&](const std::string& name) { return !Locate(name, options, history); });
  if (missing == named.end()) return "";
  return fmt::format("there is no column '{}'; the columns are {}", *missing,
                     Join(history.data_schema->field_names()));
}

Result<Migration> PlanMigration(const MigrateOptions& options, const HistoryTable& history) {
  if (const std::string missing = MissingColumn(options, history); !missing.empty())
    return MakeError(ErrorKind::kUsage, missing);
  return Planner(options, history).Run();
}

}  // namespace lakefeed::history
