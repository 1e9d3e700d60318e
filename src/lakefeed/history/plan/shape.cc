#include "lakefeed/history/plan/shape.h"

#include <algorithm>

#include "lakefeed/delta/log/schema.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/format/stored_masks.h"

namespace lakefeed::history {
namespace {

std::string ValueOr(const StringMap& map, const std::string& key, const std::string& fallback) {
  const auto found = map.find(key);
  return found == map.end() ? fallback : found->second;
}

/// Applies options to a shape, spelling each column as the source does.
class ShapeEditor {
 public:
  ShapeEditor(const db::Relation& relation, const Shape& before)
      : relation_(relation), before_(before), shape_(before) {}

  Result<Shape> Apply(const ShapeOptions& options) {
    if (options.filter) shape_.filter = Strip(*options.filter, " \t\r\n;");
    shape_.trim = options.trim.value_or(shape_.trim);
    shape_.naive_timestamps_as_utc =
        options.naive_timestamps_as_utc.value_or(shape_.naive_timestamps_as_utc);
    shape_.misfits_as_null = options.misfits_as_null.value_or(shape_.misfits_as_null);
    if (options.stored_names) ARROW_RETURN_NOT_OK(StoreAs(*options.stored_names));
    for (const auto& [name, target] : options.renames) ARROW_RETURN_NOT_OK(Rename(name, target));
    for (const auto& [name, type] : options.types) ARROW_RETURN_NOT_OK(Retype(name, type));
    KeepMasksOfRenamed();
    for (const auto& [name, mask] : options.masks) ARROW_RETURN_NOT_OK(SetMask(name, mask));
    shape_.transformed = options.transformed;
    if (options.columns) {
      ARROW_ASSIGN_OR_RAISE(shape_.columns, Resolve(*options.columns, "--columns"));
    }
    if (options.exclude) {
      ARROW_ASSIGN_OR_RAISE(shape_.exclude, Resolve(*options.exclude, "--exclude"));
    }
    return shape_;
  }

 private:
  // A scheduled command keeps naming a column after the source has dropped it.
  Result<std::string> Resolve(const std::string& name, std::string_view flag) const {
    const auto column = FindSourceColumn(relation_, shape_, name, flag);
    if (column.ok()) return relation_.columns[*column].name;
    Names recorded = before_.columns;
    recorded.insert(recorded.end(), before_.exclude.begin(), before_.exclude.end());
    for (const StringMap* map : {&before_.renames, &before_.types, &before_.masks}) {
      for (const auto& entry : *map) recorded.push_back(entry.first);
    }
    for (const std::string& source_name : recorded) {
      if (FindName({source_name}, name) || TargetName(before_, source_name) == name)
        return source_name;
    }
    return column.status();
  }

  Result<Names> Resolve(const Names& names, std::string_view flag) const {
    Names resolved;
    for (const std::string& name : names) {
      ARROW_ASSIGN_OR_RAISE(const std::string column, Resolve(name, flag));
      if (!Contains(resolved, column)) resolved.push_back(column);
    }
    return resolved;
  }

  Status StoreAs(const StringMap& names) {
    for (const auto& [column, stored] : names) {
      shape_.stored_names.erase(column);
      const bool is_system =
          FindName(arrow::Schema(SystemFields()).field_names(), stored).has_value();
      if (is_system && stored != column) {
        return Fail(ErrorKind::kUsage, "'{}' cannot be stored as '{}'; choose another name", column,
                    stored);
      }
      if (!is_system && stored != StoredName(column)) shape_.stored_names[column] = stored;
    }
    return Status::OK();
  }

  Status Rename(const std::string& name, const std::string& target) {
    ARROW_ASSIGN_OR_RAISE(const std::string column, Resolve(name, "--rename"));
    if (target.empty() || (target != column && IsReservedName(target))) {
      return Fail(ErrorKind::kUsage, "--rename: '{}' cannot be a column's name; choose another",
                  target);
    }
    shape_.renames.erase(column);
    shape_.stored_names.erase(column);
    if (target == column) shape_.moved.erase(StoredName(column));
    if (target != column) shape_.renames[column] = target;
    return Status::OK();
  }

  Status Retype(const std::string& name, const std::string& type_name) {
    ARROW_ASSIGN_OR_RAISE(const std::string column, Resolve(name, "--type"));
    if (Lower(type_name) == "auto") shape_.stored_types.erase(TargetName(shape_, column));
    shape_.types.erase(column);
    if (Lower(type_name) == "auto") return Status::OK();
    const auto type = delta::ParseTypeName(type_name);
    ARROW_RETURN_NOT_OK(About("--type", type.status()));
    shape_.types[column] = delta::TypeName(**type);
    return Status::OK();
  }

  /// A column that is stored where a masked one was takes over its mask.
  void KeepMasksOfRenamed() {
    for (const auto& [name, mask] : before_.masks) {
      for (const db::Column& column : relation_.columns) {
        if (FindName({TargetName(before_, name)}, TargetName(shape_, column.name)))
          shape_.masks.emplace(column.name, mask);
      }
    }
  }

  Status SetMask(const std::string& name, const std::string& mask) {
    ARROW_ASSIGN_OR_RAISE(const std::string column, Resolve(name, "--mask"));
    // Its earlier names, which the source no longer has, follow it.
    for (auto& [other, its_mask] : shape_.masks) {
      if (std::ranges::count(relation_.columns, other, &db::Column::name) == 0 &&
          FindName({TargetName(shape_, other)}, TargetName(shape_, column))) {
        its_mask = mask;
      }
    }
    shape_.masks[column] = mask;
    std::erase_if(shape_.masks, [](const auto& entry) { return entry.second == "none"; });
    return Status::OK();
  }

  const db::Relation& relation_;
  const Shape& before_;
  Shape shape_;
};

/// How `after` departs from what the table was loaded with. Options for a column that it does not
/// have yet change nothing that is stored.
Names Departures(const HistoryTable& stored, const Shape& after, const db::Relation& relation) {
  const Shape& before = stored.settings.shape;
  Names changes;
  const auto note = [&](std::string_view flag, const std::string& was, const std::string& is) {
    if (was != is) changes.push_back(fmt::format("{} was '{}' and is now '{}'", flag, was, is));
  };
  note("--where", before.filter, after.filter);
  note("--trim", before.trim ? "on" : "off", after.trim ? "on" : "off");
  note("--naive-timestamps", before.naive_timestamps_as_utc ? "utc" : "ntz",
       after.naive_timestamps_as_utc ? "utc" : "ntz");
  if (before.transformed != after.transformed)
    changes.emplace_back(before.transformed ? "its rows were transformed" : "it had no transform");
  const Names stored_names = stored.data_schema->field_names();
  for (const db::Column& column : relation.columns) {
    const std::string& name = column.name;
    const auto field = FindName(stored_names, TargetName(before, name));
    const bool was_selected = IsSelected(before, name);
    if (was_selected != IsSelected(after, name) && (field || !was_selected)) {
      changes.push_back(
          fmt::format("column '{}' was {}", name, was_selected ? "loaded" : "left out"));
    }
    if (!field || !was_selected) continue;
    note("--rename " + name, TargetName(before, name), TargetName(after, name));
    const auto type_in = [&](const Shape& shape) {
      const std::string chosen = ChosenType(shape, name);
      return chosen.empty() ? "auto" : chosen;
    };
    if (type_in(after) != delta::TypeName(*stored.data_schema->field(*field)->type()))
      note("--type " + name, type_in(before), type_in(after));
  }
  return changes;
}

Names MaskDepartures(const HistoryTable& stored, const Shape& after, const db::Relation& relation,
                     bool overwrites) {
  const Shape& before = stored.settings.shape;
  const auto words = [](std::optional<Mask> mask) {
    if (!mask) return "none";
    return mask == Mask::kNull ? "null" : "hash";
  };
  Names changes;
  Names unread = stored.data_schema->field_names();
  for (const db::Column& column : relation.columns) {
    const auto field = FindName(unread, TargetName(after, column.name));
    if (!field || !IsSelected(after, column.name)) continue;
    const std::optional<Mask> was = StoredMask(before, unread[*field]);
    const std::optional<Mask> is = MaskOf(after, column.name);
    if (was != is) {
      changes.push_back(
          fmt::format("--mask {} was '{}' and is now '{}'", column.name, words(was), words(is)));
    }
    unread.erase(unread.begin() + *field);
  }
  // Other loads find out for themselves whether it may have been renamed.
  for (const std::string& name : unread) {
    if (overwrites && StoredMask(before, name) && !Contains(stored.settings.dropped_columns, name))
      changes.push_back(fmt::format("the masked column '{}' is gone, or has a new name", name));
  }
  if (!before.mask_key_id.empty() && !after.mask_key_id.empty() &&
      before.mask_key_id != after.mask_key_id) {
    changes.emplace_back("the key of the hashes is another");
  }
  return changes;
}

}  // namespace

std::optional<Mask> StoredMask(const Shape& shape, const std::string& stored_name) {
  for (const auto& entry : shape.masks) {
    if (FindName({TargetName(shape, entry.first)}, stored_name)) return MaskOf(shape, entry.first);
  }
  return std::nullopt;
}

std::string TargetName(const Shape& shape, const std::string& source_name) {
  std::string name = StoredName(ValueOr(shape.renames, source_name, source_name));
  if (!shape.renames.contains(source_name)) name = ValueOr(shape.moved, name, name);
  return ValueOr(shape.stored_names, source_name, name);
}

std::string ChosenType(const Shape& shape, const std::string& source_name) {
  return ValueOr(shape.types, source_name,
                 ValueOr(shape.stored_types, TargetName(shape, source_name), ""));
}

bool IsSelected(const Shape& shape, const std::string& source_name) {
  // After a migration, the source may have a column under its old name or its new one.
  const bool is_new_name = std::ranges::any_of(
      shape.moved, [&](const auto& move) { return move.second == source_name; });
  const auto is_it = [&](const std::string& listed) {
    return listed == source_name || (is_new_name && TargetName(shape, listed) == source_name);
  };
  return (shape.columns.empty() || std::ranges::any_of(shape.columns, is_it)) &&
         !Contains(shape.exclude, source_name);
}

Result<int> FindSourceColumn(const db::Relation& relation, const Shape& shape,
                             const std::string& name, std::string_view flag) {
  Names source_names;
  Names target_names;
  for (const db::Column& column : relation.columns) {
    source_names.push_back(column.name);
    target_names.push_back(TargetName(shape, column.name));
  }
  if (const auto index = FindName(source_names, name)) return *index;
  if (const auto index = FindName(target_names, name)) return *index;
  return Fail(ErrorKind::kUsage, "{} names '{}', but the columns are {}", flag, name,
              Join(source_names));
}

Result<Shape> ResolveShape(const LoadOptions& options, const db::Relation& relation,
                           const HistoryTable* stored) {
  const bool guarded = stored != nullptr && !options.accept_changes;
  if (guarded && stored->settings.source != relation.identity) {
    return Fail(ErrorKind::kUsage,
                "{} holds the history of '{}', not of '{}'; choose another target, or add "
                "--accept-changes if it is the same data under a new name",
                stored->table.location(), stored->settings.source, relation.identity);
  }
  const Shape before = stored != nullptr ? stored->settings.shape : Shape();
  ARROW_ASSIGN_OR_RAISE(Shape shape, ShapeEditor(relation, before).Apply(options.shape));
  shape.mask_key_id.clear();
  if (std::ranges::any_of(shape.masks, [](const auto& entry) { return entry.second == "hash"; })) {
    ARROW_ASSIGN_OR_RAISE(const std::string key, MaskKey(options.mask_key));
    shape.mask_key_id = MaskKeyId(key);
  }
  const Names masks =
      guarded ? MaskDepartures(*stored, shape, relation, options.mode == Mode::kOverwrite)
              : Names();
  if (!masks.empty()) {
    return Fail(ErrorKind::kUsage,
                "{} was loaded with other masks: {}; keep the recorded ones and their key, or add "
                "--accept-changes. That applies to rows from now on: earlier history keeps the "
                "values that it has",
                stored->table.location(), Join(masks, "; "));
  }
  const Names changes = guarded ? Departures(*stored, shape, relation) : Names();
  if (changes.empty()) return shape;
  return Fail(
      ErrorKind::kUsage, "{} was loaded with other options: {}; {}, or add --accept-changes",
      stored->table.location(), Join(changes, "; "),
      before.transformed && !shape.transformed ? "run its job"
                                               : "leave them out to keep the recorded ones");
}

}  // namespace lakefeed::history
