#include "lakefeed/history/plan/plan.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/hash.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/format/key_types.h"
#include "lakefeed/history/format/stored_masks.h"
#include "lakefeed/history/index/sealed_text.h"
#include "lakefeed/history/plan/shape.h"

namespace lakefeed::history {
namespace {

Result<std::vector<int>> KeyOfSourceColumns(const Names& names, const Plan& plan,
                                            const db::Relation& relation) {
  std::vector<int> key;
  for (const std::string& name : names) {
    ARROW_ASSIGN_OR_RAISE(const int index,
                          FindSourceColumn(relation, plan.settings.shape, name, "--key"));
    const std::string& source_name = relation.columns[index].name;
    const auto column = std::ranges::find(plan.columns, source_name, &ColumnPlan::source_name);
    if (column == plan.columns.end()) {
      return Fail(ErrorKind::kUsage,
                  "the key column '{}' is left out; load it, or give another --key", source_name);
    }
    const auto position = static_cast<int>(column - plan.columns.begin());
    if (!Contains(key, position)) key.push_back(position);
  }
  return key;
}

Result<std::vector<int>> RecordedKey(const Names& names, const Plan& plan) {
  std::vector<int> key;
  for (const std::string& name : names) {
    const int position = plan.data_schema->GetFieldIndex(name);
    if (position < 0 || !plan.columns[position].source) {
      return Fail(ErrorKind::kUsage,
                  "the key column '{0}' is gone; if it was renamed, add --rename NEW={0}, and if "
                  "not, give a new --key and --accept-changes",
                  name);
    }
    key.push_back(position);
  }
  return key;
}

Result<std::vector<int>> ChooseKey(const LoadOptions& options, const Plan& plan,
                                   const db::Relation& relation, const HistoryTable* stored) {
  if (options.key) return KeyOfSourceColumns(*options.key, plan, relation);
  if (stored != nullptr && (plan.continues_history || !stored->settings.key.empty())) {
    auto recorded = RecordedKey(stored->settings.key, plan);
    if (recorded.ok() || plan.continues_history) return recorded;
  }
  return KeyOfSourceColumns(relation.key, plan, relation);
}

Status PlanKey(const LoadOptions& options, const db::Relation& relation, const HistoryTable* stored,
               Plan& plan) {
  ARROW_ASSIGN_OR_RAISE(plan.key, ChooseKey(options, plan, relation, stored));
  for (const int position : plan.key) {
    const ColumnPlan& column = plan.columns[position];
    if (column.mask == Mask::kNull) {
      return Fail(ErrorKind::kUsage,
                  "the key column '{}' cannot be NULL; mask it with hash, or give another --key",
                  column.source_name);
    }
    plan.settings.key.push_back(column.field->name());
  }
  if (plan.continues_history) {
    const Names& recorded = stored->settings.key;
    plan.key_changed = !std::ranges::is_permutation(recorded, plan.settings.key);
    if (plan.key_changed && !options.accept_changes) {
      return Fail(ErrorKind::kUsage,
                  "{} has the key ({}), not ({}); leave out --key to keep it, or add "
                  "--accept-changes to start on the new one with a full load",
                  stored->table.location(), Join(recorded), Join(plan.settings.key));
    }
    if (!plan.key_changed) {
      plan.settings.key = recorded;
      ARROW_ASSIGN_OR_RAISE(plan.key, RecordedKey(recorded, plan));
    }
  }
  arrow::FieldVector fields;
  for (const int position : plan.key) fields.push_back(plan.columns[position].field);
  plan.key_schema = arrow::schema(std::move(fields));
  Names source_names;
  for (const int position : plan.key) source_names.push_back(plan.columns[position].source_name);
  plan.key_is_declared =
      !plan.key.empty() && std::ranges::is_permutation(source_names, relation.key);
  return Status::OK();
}

Result<std::optional<TrackedColumn>> ChooseVersion(const LoadOptions& options, const Shape& shape,
                                                   const db::Relation& relation) {
  const std::string& wanted = options.delta_column;
  if (!relation.row_version.empty() && (wanted.empty() || wanted == relation.row_version)) {
    return TrackedColumn{{db::kRowVersion, arrow::int64()}, relation.row_version};
  }
  if (wanted.empty()) {
    // Hashing costs the server more than sending the rows does, so it must be asked for.
    if (!relation.can_hash_rows || options.detect != Detect::kVersion || UsesCursor(options.mode))
      return std::nullopt;
    return TrackedColumn{{db::kRowVersion, arrow::int64()}, "a hash of the row"};
  }
  ARROW_ASSIGN_OR_RAISE(const int index,
                        FindSourceColumn(relation, shape, wanted, "--delta-column"));
  const db::Column& column = relation.columns[index];
  return TrackedColumn{{index, column.is_rounded ? arrow::utf8() : column.type}, column.name};
}

Status PlanTracking(const LoadOptions& options, db::Source& source, Plan& plan) {
  if (!options.log.slot.empty())
    return Fail(ErrorKind::kUsage, "Change Tracking has no slots; leave out --slot");
  ARROW_RETURN_NOT_OK(source.TrackingPosition(plan.settings.shape.filter));
  if (!plan.key_is_declared) {
    return Fail(ErrorKind::kUsage, "--detect log needs the primary key ({}) as the key",
                Join(source.relation().key));
  }
  plan.by_tracking = true;
  plan.version.reset();
  return Status::OK();
}

Result<TrackedColumn> ChooseCursor(Mode mode, const Plan& plan) {
  if (mode != Mode::kAppendInserts && plan.key.empty()) {
    return Fail(ErrorKind::kUsage, "--mode {} needs a key; add --key", ModeName(mode));
  }
  if (plan.version && plan.key.empty() && plan.version->column.column != db::kRowVersion &&
      !IsSelected(plan.settings.shape, plan.version->name)) {
    return Fail(
        ErrorKind::kUsage,
        "without a key, only '{}' tells a new row from an equal old one; do not leave it out",
        plan.version->name);
  }
  if (plan.version) return *plan.version;
  if (mode == Mode::kAppendInserts && plan.key.size() == 1) {
    const ColumnPlan& key = plan.columns[plan.key[0]];
    if (key.source && !key.mask && arrow::is_integer(key.source->type->id()))
      return TrackedColumn{*key.source, key.source_name};
  }
  return Fail(ErrorKind::kUsage, "--mode {} needs a column that grows; add --delta-column",
              ModeName(mode));
}

// Rows of one transaction share a row version. A filter can move a key from one of them to
// another without any write, unless no two rows can have that key.
bool VersionsTellRowsApart(const Plan& plan, const db::Relation& relation) {
  if (!plan.version || plan.key.empty()) return false;
  if (plan.version->column.column != db::kRowVersion || plan.settings.shape.filter.empty() ||
      relation.can_hash_rows) {
    return true;
  }
  const auto kept_apart = [&](const std::string& name) {
    return std::ranges::any_of(plan.key, [&](int position) {
      const ColumnPlan& column = plan.columns[position];
      return column.source_name == name && column.is_lossless();
    });
  };
  return relation.key_spans_rows && !relation.key.empty() &&
         std::ranges::all_of(relation.key, kept_apart);
}

// Versions and watermarks are kept in the key index as they are, or under a hash without a key.
Status KeepMaskedOutOfIndex(const LoadOptions& options, const db::Relation& relation, Plan& plan) {
  const Shape& shape = plan.settings.shape;
  if (!plan.version || shape.masks.empty()) return Status::OK();
  const bool hashes_row =
      plan.version->column.column == db::kRowVersion && relation.row_version.empty();
  if (!hashes_row && !MaskOf(shape, plan.version->name)) return Status::OK();
  if (options.delta_column.empty() && options.detect != Detect::kVersion) {
    plan.version.reset();
    return Status::OK();
  }
  return Fail(ErrorKind::kUsage,
              "the version of a row is {}, which is masked; give another --delta-column, or use "
              "--detect compare without one",
              hashes_row ? plan.version->name : Quote(plan.version->name, '\''));
}

Status PlanMonths(const LoadOptions& options, const HistoryTable* stored, Plan& plan) {
  const bool was = stored != nullptr && stored->by_month();
  plan.by_month = options.by_month.value_or(was);
  if (plan.by_month == was || !plan.continues_history) return Status::OK();
  return Fail(ErrorKind::kUsage,
              "{0} is {1}partitioned by load month; change that with: lakefeed migrate {0} "
              "--partition-by {2}",
              stored->table.location(), was ? "" : "not ", was ? "none" : "load_month");
}

void PlanSchemas(const HistoryTable* kept, Plan& plan) {
  arrow::FieldVector fields;
  for (const ColumnPlan& column : plan.columns) fields.push_back(column.field);
  plan.data_schema = arrow::schema(fields);
  arrow::FieldVector own = plan.settings.mirror ? arrow::FieldVector() : SystemFields();
  if (plan.by_month) own.push_back(LoadMonthField());
  for (const auto& field : own)
    fields.push_back(kept != nullptr ? kept->table.schema()->GetFieldByName(field->name()) : field);
  plan.table_schema = arrow::schema(std::move(fields));
}

/// Why a load could not tell the rows that were erased by this column. Empty if it can.
std::string_view WhyUnrecognisable(const std::string& name, const Plan& plan,
                                   const HistoryTable& stored) {
  const Shape& before = stored.settings.shape;
  const auto position = FindName(plan.data_schema->field_names(), name);
  if (!position || !plan.columns[*position].source) return "is no longer loaded";
  const ColumnPlan& column = plan.columns[*position];
  const Shape& shape = plan.settings.shape;
  if (column.mask != StoredMask(before, name) ||
      (column.mask == Mask::kHash && before.mask_key_id != shape.mask_key_id)) {
    return "is now masked otherwise";
  }
  const auto was = stored.data_schema->GetFieldByName(name);
  if (plan.continues_history && was && !KeepsValuesApart(*was->type(), *column.field->type()))
    return "would get a narrower type";
  const bool trimmed =
      column.field->type()->id() == arrow::Type::STRING && before.trim != shape.trim;
  return trimmed ? "is now trimmed otherwise" : "";
}

Status PlanErased(const HistoryTable& stored, Plan& plan) {
  auto lists = ErasedListsOf(stored.table.snapshot().metadata.configuration, EraseSecret());
  ARROW_RETURN_NOT_OK(About(stored.table.location(), lists.status()));
  plan.erased = std::move(*lists);
  if (!plan.erased) return Status::OK();
  for (const ErasedList& list : *plan.erased) {
    for (const std::string& name : list.columns()) {
      const std::string_view why = WhyUnrecognisable(name, plan, stored);
      if (!why.empty()) return CannotRecognise(list, name, why);
      // A list of keys and versions would show those rows as new each time.
      if (!FindName(plan.settings.key, name)) plan.by_version = false;
    }
  }
  return Status::OK();
}

std::string Fingerprint(const Plan& plan, const db::Relation& relation) {
  Json parts = {relation.identity, relation.fingerprint, ToJson(plan.settings.shape),
                plan.version ? plan.version->name : ""};
  for (const ColumnPlan& column : plan.columns) {
    parts.push_back({column.source_name, column.field->name(), column.field->type()->ToString()});
  }
  if (plan.erased) {
    for (const ErasedList& list : *plan.erased) parts.push_back({list.name(), list.size()});
  }
  return Checksum(DumpJson(parts));
}

}  // namespace

Result<Plan> MakePlan(const LoadOptions& options, db::Source& source, const HistoryTable* stored,
                      Context& context) {
  const db::Relation& relation = source.relation();
  const bool mirror = options.mode == Mode::kMirror;
  if (stored != nullptr && stored->settings.mirror != mirror) {
    return Fail(
        ErrorKind::kUsage,
        "{} is {}, and a table cannot change that; {} --mode mirror, or choose another target",
        stored->table.location(), mirror ? "a history" : "a mirror", mirror ? "leave out" : "add");
  }
  Plan plan{.settings = {.source = relation.identity, .mirror = mirror},
            .continues_history = stored != nullptr && options.mode != Mode::kOverwrite};
  ARROW_ASSIGN_OR_RAISE(plan.settings.shape, ResolveShape(options, relation, stored));
  if (!plan.settings.shape.mask_key_id.empty()) {
    ARROW_ASSIGN_OR_RAISE(plan.mask_key, MaskKey(options.mask_key));
  }
  ARROW_ASSIGN_OR_RAISE(ColumnPlans columns,
                        PlanColumns(options, plan.settings.shape, source,
                                    plan.continues_history ? stored : nullptr, context));
  plan.columns = std::move(columns.columns);
  plan.settings.dropped_columns = std::move(columns.dropped);
  plan.schema_changes = std::move(columns.changes);
  plan.retyped = columns.retyped;
  if (stored != nullptr) plan.settings.current_tables = stored->settings.current_tables;
  if (plan.continues_history) {
    plan.settings.former_keys = stored->settings.former_keys;
    plan.settings.pruned_before_micros = stored->settings.pruned_before_micros;
  }
  ARROW_RETURN_NOT_OK(PlanMonths(options, stored, plan));

  PlanSchemas(plan.continues_history ? stored : nullptr, plan);

  ARROW_RETURN_NOT_OK(PlanKey(options, relation, stored, plan));
  ARROW_ASSIGN_OR_RAISE(plan.version, ChooseVersion(options, plan.settings.shape, relation));
  ARROW_RETURN_NOT_OK(KeepMaskedOutOfIndex(options, relation, plan));
  if (options.detect == Detect::kVersion && (!plan.version || plan.key.empty())) {
    return Fail(ErrorKind::kUsage, "--detect version needs {}",
                plan.version ? "a key; add --key" : "a row version; add --delta-column");
  }
  plan.by_version = (options.detect == Detect::kAuto || options.detect == Detect::kVersion) &&
                    VersionsTellRowsApart(plan, relation);
  if (options.detect == Detect::kLog && db::TracksKeys(options.source))
    ARROW_RETURN_NOT_OK(PlanTracking(options, source, plan));
  plan.respelled = std::ranges::any_of(plan.columns, &ColumnPlan::respelled);
  plan.key_respelled =
      std::ranges::any_of(plan.key, [&](int i) { return plan.columns[i].respelled; });
  if (UsesCursor(options.mode)) {
    ARROW_ASSIGN_OR_RAISE(plan.cursor, ChooseCursor(options.mode, plan));
  }
  if (stored != nullptr) ARROW_RETURN_NOT_OK(PlanErased(*stored, plan));
  plan.fingerprint = Fingerprint(plan, relation);
  return plan;
}

}  // namespace lakefeed::history
