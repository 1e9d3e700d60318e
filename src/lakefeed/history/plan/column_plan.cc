#include "lakefeed/history/plan/column_plan.h"

#include <algorithm>
#include <map>
#include <utility>

#include "lakefeed/core/convert.h"
#include "lakefeed/history/format/stored_masks.h"
#include "lakefeed/history/plan/shape.h"

namespace lakefeed::history {
namespace {

using delta::FieldPtr;
using delta::TypeName;

TypePtr WithZones(const TypePtr& type) {
  if (type->id() == arrow::Type::LIST) return ListOf(WithZones(type->field(0)->type()));
  return IsWallClock(*type) ? InstantType() : type;
}

bool IsText(const arrow::DataType& type) { return type.id() == arrow::Type::STRING; }

bool Holds(const arrow::DataType& wide, const arrow::DataType& narrow) {
  return IsText(wide) || HoldsEveryValue(wide, narrow);
}

class ColumnPlanner {
 public:
  ColumnPlanner(const LoadOptions& options, const Shape& shape, db::Source& source,
                const HistoryTable* stored, Context& context)
      : options_(options), shape_(shape), source_(source), stored_(stored), context_(context) {}

  Result<ColumnPlans> Plan() {
    ARROW_RETURN_NOT_OK(SelectColumns());
    ARROW_RETURN_NOT_OK(FindAddedAndDropped());
    ARROW_RETURN_NOT_OK(InferTypes());
    if (stored_ != nullptr) {
      for (const FieldPtr& field : stored_->data_schema->fields()) {
        plans_.columns.push_back({.field = field,
                                  .mask = StoredMask(shape_, field->name()),
                                  .respelled = !WasDropped(field->name())});
      }
    }
    for (const Selected& selected : selected_) {
      const bool hashed = MaskOf(shape_, selected.column->name) == Mask::kHash;
      ARROW_ASSIGN_OR_RAISE(ColumnPlan plan, hashed ? PlanHashed(selected) : PlanColumn(selected));
      if (selected.stored) {
        plans_.columns[stored_->data_schema->GetFieldIndex(selected.stored->name())] =
            std::move(plan);
      } else {
        plans_.columns.push_back(std::move(plan));
      }
    }
    if (options_.fail_on_drift && !drift_.empty()) {
      return Fail(ErrorKind::kData, "its columns have changed ({}), and --schema-drift is 'fail'",
                  Join(drift_, "; "));
    }
    return std::move(plans_);
  }

 private:
  struct Selected {
    int index;
    const db::Column* column;
    std::string name;
    FieldPtr stored;
    TypePtr natural;  ///< What the source would deliver without options.
  };

  Status SelectColumns() {
    const auto& columns = source_.relation().columns;
    const Names stored_names = stored_ != nullptr ? stored_->data_schema->field_names() : Names();
    std::map<std::string, std::string> taken;
    for (int i = 0; i < std::ssize(columns); ++i) {
      const db::Column& column = columns[i];
      if (std::ranges::count(columns, column.name, &db::Column::name) > 1) {
        return Fail(ErrorKind::kUsage,
                    "two columns are named '{}'; give one of them an alias with AS", column.name);
      }
      if (!IsSelected(shape_, column.name)) continue;
      const std::string name = TargetName(shape_, column.name);
      const auto [other, is_new] = taken.emplace(FoldCase(name), column.name);
      if (!is_new) {
        return Fail(ErrorKind::kUsage,
                    "the columns '{}' and '{}' would both be stored as '{}', since Delta ignores "
                    "case; use --rename or --exclude on one of them",
                    other->second, column.name, name);
      }
      if (name.empty() || !IsUtf8(name)) {
        return Fail(ErrorKind::kUsage, "column {} has no usable name; use --rename or a query",
                    i + 1);
      }
      const auto field = FindName(stored_names, name);
      selected_.push_back(
          {i, &column, name, field ? stored_->data_schema->field(*field) : nullptr, column.type});
    }
    if (selected_.empty()) return Fail(ErrorKind::kUsage, "there is no column left to load");
    if (!shape_.columns.empty()) {
      std::ranges::sort(selected_, {}, [&](const Selected& selected) {
        return std::ranges::find(shape_.columns, selected.column->name);
      });
    }
    return Status::OK();
  }

  Status FindAddedAndDropped() {
    if (stored_ == nullptr) return Status::OK();
    for (const FieldPtr& field : stored_->data_schema->fields()) {
      if (std::ranges::find(selected_, field, &Selected::stored) == selected_.end()) {
        plans_.dropped.push_back(field->name());
      }
    }
    // An excluded column that comes back under another name must not slip into the table.
    const auto& columns = source_.relation().columns;
    for (const std::string& name : shape_.exclude) {
      const bool gone = std::ranges::find(columns, name, &db::Column::name) == columns.end();
      if (gone && !Contains(plans_.dropped, name)) plans_.dropped.push_back(name);
    }
    Names dropped = plans_.dropped;
    std::erase_if(dropped, [&](const std::string& name) { return WasDropped(name); });
    std::vector<const Selected*> added;
    for (const Selected& selected : selected_) {
      if (!IsAdded(selected)) continue;
      added.push_back(&selected);
      NoteChange(fmt::format("column '{}' was added", selected.name));
    }
    for (const std::string& name : dropped)
      NoteChange(fmt::format("column '{}' was dropped", name));
    if (options_.accept_changes || options_.fail_on_drift) return Status::OK();
    return RefusePossibleRename(added, dropped);
  }

  bool WasDropped(const std::string& name) const {
    return Contains(stored_->settings.dropped_columns, name);
  }

  bool IsAdded(const Selected& selected) const {
    return !selected.stored || WasDropped(selected.stored->name());
  }

  Status RefusePossibleRename(const std::vector<const Selected*>& added,
                              const Names& dropped) const {
    const db::Relation& relation = source_.relation();
    if (added.empty()) {
      if (dropped.empty() || shape_.columns.empty() || relation.columns.size() == selected_.size())
        return Status::OK();
      return Fail(
          ErrorKind::kUsage,
          "'{0}' is gone; if it was renamed, put the new name in --columns and add --rename "
          "NEW={0}, and in any case add --accept-changes",
          dropped.front());
    }
    const std::string& name = added.front()->column->name;
    // A table's new columns come last, so one that is before a hidden column is an old one.
    const auto overtook = [&](const Selected& newcomer, const std::string& hidden) {
      const auto found = std::ranges::find(relation.columns, hidden, &db::Column::name);
      return found != relation.columns.end() && relation.kind.ends_with("table") &&
             found - relation.columns.begin() > newcomer.index;
    };
    const auto bare = std::ranges::find_if(
        added, [&](const Selected* selected) { return !MaskOf(shape_, selected->column->name); });
    const Shape& before = stored_->settings.shape;
    for (const auto& entry : before.masks) {
      const std::string& masked = entry.first;
      if (bare == added.end() ||
          (!overtook(**bare, masked) && !FindName(dropped, TargetName(before, masked)))) {
        continue;
      }
      return Fail(ErrorKind::kUsage,
                  "'{0}' is new, and may be a rename of the masked column '{1}'; if so, add --mask "
                  "{0}={2}, and if not, add --accept-changes",
                  (*bare)->column->name, masked, entry.second);
    }
    for (const std::string& excluded : before.exclude) {
      if (!overtook(*added.front(), excluded) && !Contains(dropped, excluded)) continue;
      return Fail(
          ErrorKind::kUsage,
          "'{0}' is new, and may be a rename of the excluded column '{1}'; if so, add {0} to "
          "--exclude, and if not, add --accept-changes",
          name, excluded);
    }
    if (dropped.empty()) return Status::OK();
    return Fail(
        ErrorKind::kUsage,
        "'{0}' is gone and '{1}' is new, which may be a rename; if so, add --rename {1}={0} to "
        "keep its history in one column (or run lakefeed migrate to rename that), and if not, add "
        "--accept-changes",
        dropped.front(), name);
  }

  // A type that was chosen from the data stays, and a later value that does not fit is refused.
  Status InferTypes() {
    std::vector<int> indexes;
    std::vector<Selected*> open;
    for (Selected& selected : selected_) {
      if (!selected.column->type_follows_data || !ChosenType(shape_, selected.column->name).empty())
        continue;
      // A hash must not depend on what the other rows hold.
      if (MaskOf(shape_, selected.column->name) == Mask::kHash) {
        if (Lower(selected.column->source_type) == "blob") selected.natural = arrow::binary();
        continue;
      }
      if (TypePtr type = InferredBefore(selected)) {
        selected.natural = std::move(type);
        continue;
      }
      indexes.push_back(selected.index);
      open.push_back(&selected);
    }
    if (open.empty()) return Status::OK();
    context_.progress().Begin("Choosing types", 0);
    ARROW_ASSIGN_OR_RAISE(const auto types, source_.InferTypes(indexes, shape_.filter));
    for (size_t i = 0; i < open.size(); ++i) {
      open[i]->natural = types[i];
      if (IsText(*types[i]) && !open[i]->column->is_character) {
        context_.Notice(
            fmt::format("column '{}' is {}, but is stored as string because of its values",
                        open[i]->name, open[i]->column->source_type));
      }
    }
    return Status::OK();
  }

  static TypePtr InferredBefore(const Selected& selected) {
    if (!selected.stored) return nullptr;
    const TypePtr& stored = selected.stored->type();
    if (IsText(*stored)) return stored;
    const Json metadata = delta::FieldMetadata(*selected.stored);
    if (StringMember(metadata, kInferredFor) != selected.column->source_type) return nullptr;
    return delta::ParseTypeName(StringMember(metadata, kInferredType).value_or("")).ValueOr(stored);
  }

  bool ZonesChanged() const {
    return stored_->settings.shape.naive_timestamps_as_utc != shape_.naive_timestamps_as_utc;
  }

  /// Whether a stored column stays in the type that sql2deltalake gave it, in place of `wanted`.
  bool KeepsOldType(const Selected& selected, const arrow::DataType& wanted) const {
    if (!selected.stored || selected.stored->type()->Equals(wanted) || ZonesChanged()) return false;
    const arrow::DataType& stored = *selected.stored->type();
    const std::string& declared = selected.column->source_type;
    const bool adopting = stored_->inherited || (options_.drop_in && !stored_->settings.heritage);
    if (!adopting)
      return StringMember(delta::FieldMetadata(*selected.stored), kKeptFor) == declared;
    // The source has outgrown the column, which made sql2deltalake fail sooner or later.
    if (arrow::is_integer(wanted.id()) && HoldsEveryValue(wanted, stored) && declared != "oid")
      return false;
    return source_.CanReadAs(selected.index, stored) ||
           (stored.id() != arrow::Type::BINARY && CanConvert(*selected.natural, stored));
  }

  bool MaskChanged(const Selected& selected) const {
    if (!selected.stored) return false;
    const Shape& before = stored_->settings.shape;
    const std::optional<Mask> mask = MaskOf(shape_, selected.column->name);
    return mask != StoredMask(before, selected.stored->name()) ||
           (mask == Mask::kHash && before.mask_key_id != shape_.mask_key_id);
  }

  // It is stored as text, so --type says only how it is read.
  Result<ColumnPlan> PlanHashed(const Selected& selected) {
    const db::Column& column = *selected.column;
    TypePtr read_as = selected.natural;
    if (const std::string chosen = ChosenType(shape_, column.name); !chosen.empty()) {
      ARROW_ASSIGN_OR_RAISE(const TypePtr type, delta::ParseTypeName(chosen));
      if (source_.CanReadAs(selected.index, *type)) read_as = type;
      if (!IsText(*type) && !type->Equals(*read_as)) {
        return Fail(ErrorKind::kUsage,
                    "column '{}' is hashed, so it is stored as string, not as {}", column.name,
                    TypeName(*type));
      }
    }
    if (selected.stored) ARROW_RETURN_NOT_OK(Evolve(selected, arrow::utf8(), /*overridden=*/true));
    const bool trimmable = column.is_character && IsText(*read_as);
    const bool added = IsAdded(selected);
    return ColumnPlan{
        .field = selected.stored ? selected.stored->WithType(arrow::utf8())
                                 : arrow::field(selected.name, arrow::utf8()),
        .source = db::ScanColumn{selected.index, read_as},
        .source_name = column.name,
        .trim = trimmable && shape_.trim,
        .mask = Mask::kHash,
        .added = added,
        .respelled = !added && (MaskChanged(selected) ||
                                (trimmable && shape_.trim != stored_->settings.shape.trim)),
        .is_content = !column.is_row_version};
  }

  Result<ColumnPlan> PlanColumn(const Selected& selected) {
    const db::Column& column = *selected.column;
    const std::string chosen = ChosenType(shape_, column.name);
    const bool overridden = !chosen.empty();
    TypePtr type = shape_.naive_timestamps_as_utc ? WithZones(selected.natural) : selected.natural;
    if (overridden) {
      ARROW_ASSIGN_OR_RAISE(type, delta::ParseTypeName(chosen));
    }
    const bool kept = !overridden && KeepsOldType(selected, *type);
    if (kept) {
      type = selected.stored->type();
    } else if (selected.stored) {
      ARROW_ASSIGN_OR_RAISE(type, Evolve(selected, type, overridden));
    }
    // SQLite would deliver a text column in any type, but with its digits as misfits.
    const bool parses_text = overridden && column.is_character && IsText(*selected.natural) &&
                             (arrow::is_numeric(type->id()) || arrow::is_decimal(type->id()));
    const bool via_natural =
        parses_text || (IsWallClock(*selected.natural) && type->id() == arrow::Type::TIMESTAMP);
    const TypePtr read_as =
        !via_natural && source_.CanReadAs(selected.index, *type) ? type : selected.natural;
    if (!CanConvert(*read_as, *type)) {
      return Fail(ErrorKind::kUsage,
                  "column '{}' is {}, which --type cannot turn into {}; try string", column.name,
                  TypeName(*read_as), TypeName(*type));
    }
    FieldPtr field =
        selected.stored ? selected.stored->WithType(type) : arrow::field(selected.name, type);
    Json metadata = delta::FieldMetadata(*field);
    const auto record = [&](const char* key, bool wanted, const std::string& value) {
      if (wanted) metadata[key] = value;
      if (!wanted) metadata.erase(key);
    };
    const bool inferred = column.type_follows_data && !overridden && !IsText(*type);
    record(kKeptFor, kept, column.source_type);
    record(kInferredFor, inferred, column.source_type);
    record(kInferredType, inferred && !type->Equals(*selected.natural),
           TypeName(*selected.natural));
    ColumnPlan plan{.field = delta::WithFieldMetadata(field, metadata),
                    .source = db::ScanColumn{selected.index, read_as},
                    .source_name = column.name,
                    .mask = MaskOf(shape_, column.name),
                    .added = IsAdded(selected),
                    .is_content = !column.is_row_version};
    const bool trimmable = column.is_character && IsText(*read_as);
    plan.trim = trimmable && shape_.trim;
    if (plan.added) return plan;
    const arrow::DataType& before = *selected.stored->type();
    plan.respelled = !HoldsEveryValue(*type, before) || MaskChanged(selected) ||
                     (trimmable && shape_.trim != stored_->settings.shape.trim);
    plan.drop_trailing_zeros = DropsTrailingZeros(*selected.stored, *type);
    return plan;
  }

  /// The type that a stored column has after this load.
  Result<TypePtr> Evolve(const Selected& selected, const TypePtr& wanted, bool overridden) {
    const TypePtr& stored = selected.stored->type();
    if (stored->Equals(*wanted)) return stored;
    const std::string change = fmt::format("column '{}' changed from {} to {}", selected.name,
                                           TypeName(*stored), TypeName(*wanted));
    const bool relabelled = ZonesChanged() && WithZones(stored)->Equals(*WithZones(wanted));
    const bool asked_for = overridden || relabelled;
    if (!asked_for) drift_.push_back(change);
    if (!asked_for && Holds(*stored, *wanted)) return stored;
    // A conversion that can merge two keys would mix their histories.
    const bool is_key = Contains(stored_->settings.key, selected.stored->name());
    const bool allowed = HoldsEveryValue(*wanted, *stored) || relabelled ||
                         (asked_for && (is_key ? IsText(*wanted) : CanConvert(*stored, *wanted)));
    if (!allowed) {
      return Fail(
          ErrorKind::kData,
          "{}, which a load does not follow by itself; add --type {}=string --accept-changes "
          "to keep old and new values as text, or --mode overwrite to discard the history, or "
          "convert it with lakefeed migrate",
          change, selected.column->name);
    }
    plans_.changes.push_back(change);
    plans_.retyped = true;
    return wanted;
  }

  void NoteChange(const std::string& change) {
    plans_.changes.push_back(change);
    drift_.push_back(change);
  }

  const LoadOptions& options_;
  const Shape& shape_;
  db::Source& source_;
  const HistoryTable* stored_;
  Context& context_;
  std::vector<Selected> selected_;
  ColumnPlans plans_;
  Names drift_;
};

}  // namespace

bool DropsTrailingZeros(const arrow::Field& stored, const arrow::DataType& type) {
  return IsText(type) && stored.type()->id() == arrow::Type::DECIMAL128 &&
         delta::FieldMetadata(stored).contains(kInferredFor);
}

bool ColumnPlan::is_lossless() const {
  if (trim || mask == Mask::kNull) return false;
  return !source || Holds(*field->type(), *source->type) ||
         field->type()->Equals(*WithZones(source->type));
}

Result<ColumnPlans> PlanColumns(const LoadOptions& options, const Shape& shape, db::Source& source,
                                const HistoryTable* stored, Context& context) {
  return ColumnPlanner(options, shape, source, stored, context).Plan();
}

}  // namespace lakefeed::history
