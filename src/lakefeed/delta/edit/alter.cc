#include "lakefeed/delta/edit/alter.h"

#include <algorithm>
#include <ranges>

#include "lakefeed/core/arguments.h"
#include "lakefeed/core/convert.h"
#include "lakefeed/core/random.h"
#include "lakefeed/delta/edit/column_type.h"
#include "lakefeed/delta/edit/definition.h"
#include "lakefeed/delta/edit/unknown_commit.h"
#include "lakefeed/delta/log/partition_values.h"
#include "lakefeed/delta/scan/row_ids.h"
#include "lakefeed/delta/scan/scan.h"
#include "lakefeed/delta/write/metadata_rules.h"

namespace lakefeed::delta {
namespace {

using arrow::FieldVector;
using Change = std::function<Status(FieldVector&, const std::string&)>;

Names NamesOf(const FieldVector& fields) { return arrow::Schema(fields).field_names(); }

/// Calls `change` with the fields among which `path` ends, and the last part of it.
Status AtPath(FieldVector& fields, const std::string& path, const Change& change) {
  const size_t dot = path.find('.');
  const auto outer = FindName(NamesOf(fields), path.substr(0, dot));
  if (dot == std::string::npos || FindName(NamesOf(fields), path) || !outer ||
      fields[*outer]->type()->id() != arrow::Type::STRUCT || IsVariant(*fields[*outer]->type())) {
    return change(fields, path);
  }
  FieldVector inner = fields[*outer]->type()->fields();
  ARROW_RETURN_NOT_OK(AtPath(inner, path.substr(dot + 1), change));
  fields[*outer] = fields[*outer]->WithType(arrow::struct_(inner));
  return Status::OK();
}

/// Replaces the field at `path` by what `change` gives, or removes it for null.
Status Replace(Snapshot& table, const std::string& path,
               const std::function<Result<FieldPtr>(const FieldPtr&)>& change) {
  FieldVector top = table.schema->fields();
  ARROW_RETURN_NOT_OK(AtPath(top, path, [&](FieldVector& fields, const std::string& name) {
    const auto index = FindName(NamesOf(fields), name);
    if (!index) {
      return Fail(ErrorKind::kUsage, "there is no column '{}'; there are {}", path,
                  Join(NamesOf(fields)));
    }
    ARROW_ASSIGN_OR_RAISE(fields[*index], change(fields[*index]));
    std::erase(fields, nullptr);
    return Status::OK();
  }));
  table.schema = arrow::schema(std::move(top));
  return Status::OK();
}

// "Type Widening" in the protocol is stricter about integers in decimals than it need be.
bool IsListedWidening(const arrow::DataType& from, const arrow::DataType& to) {
  if (arrow::is_nested(from.id())) return false;
  if (!arrow::is_integer(from.id()) || to.id() != arrow::Type::DECIMAL128) return true;
  const auto& decimal = As<arrow::Decimal128Type>(to);
  return decimal.precision() - decimal.scale() >= (from.bit_width() == 64 ? 20 : 10);
}

Names SplitOutsideBackticks(std::string_view path) {
  Names parts(1);
  bool quoted = false;
  for (const char c : path) {
    quoted = quoted != (c == '`');
    if (c == '.' && !quoted) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

class Alteration {
 public:
  Alteration(const Table& table, const AlterOptions& options, Context& context)
      : transaction_(table),
        options_(options),
        context_(context),
        wanted_(table.snapshot().Header()) {}

  Result<Outcome> Run() {
    ARROW_RETURN_NOT_OK(ChangeProperties());
    ARROW_RETURN_NOT_OK(CheckRulesAreSpared());
    for (const std::string& path : options_.drop) ARROW_RETURN_NOT_OK(Drop(path));
    for (const auto& [path, type] : options_.widen) ARROW_RETURN_NOT_OK(Widen(path, type));
    ARROW_RETURN_NOT_OK(RenameAll());
    UpdateStatsColumns();
    for (const auto& [path, type] : options_.add) ARROW_RETURN_NOT_OK(Add(path, type));
    ARROW_RETURN_NOT_OK(Describe());
    ARROW_RETURN_NOT_OK(transaction_.SetMetadata(wanted_));
    if (transaction_.empty()) return Outcome{transaction_.base()};
    if (RowRules::Of(transaction_.base().snapshot()).ok()) {
      const Status rules = RowRules::Of(transaction_.planned()).status();
      if (!rules.ok()) return MakeError(ErrorKind::kUsage, rules.message());
    }
    ARROW_RETURN_NOT_OK(rewrite_ ? Rewrite() : GiveRowIds());
    ARROW_RETURN_NOT_OK(PrepareExistingRows(transaction_, options_.change.budget, context_));
    const bool columns = !options_.add.empty() || !options_.drop.empty() ||
                         !options_.widen.empty() || !options_.rename.empty();
    const CommitOptions& commit = options_.change.commit;
    Result<Table> table =
        transaction_.Commit({columns ? "CHANGE COLUMN" : "SET TBLPROPERTIES"}, context_, commit);
    if (columns) table = WarnAgainstRepeating(std::move(table), commit);
    ARROW_RETURN_NOT_OK(table.status());
    return Outcome{std::move(*table), true};
  }

 private:
  // Mapping comes first and alone, so that each column is first tied to the name its files have.
  Status ChangeProperties() {
    ARROW_RETURN_NOT_OK(CheckProperties(options_.set));
    StringMap& properties = wanted_.metadata.configuration;
    for (const std::string& name : options_.unset) {
      if (name.starts_with("delta.columnMapping.") || name.starts_with("delta.rowTracking.")) {
        return Fail(ErrorKind::kUsage, "the table's files depend on {}, so it cannot be unset",
                    name);
      }
      if (properties.erase(name) == 0)
        return Fail(ErrorKind::kUsage, "the table has no property {}", name);
    }
    for (const auto& [name, value] : options_.set) properties[name] = value;
    if (MappingOf(wanted_) == Mapping::kNone &&
        (!options_.drop.empty() || !options_.rename.empty())) {
      properties[kMappingProperty] = "name";
      context_.Notice("column mapping was turned on, which readers of the table must support");
    }
    ARROW_RETURN_NOT_OK(transaction_.SetMetadata(wanted_));
    wanted_ = transaction_.planned();
    return Status::OK();
  }

  Status Describe() {
    if (options_.description) wanted_.metadata.description = options_.description;
    if (options_.description == "") wanted_.metadata.description.reset();
    for (const auto& comment : options_.comments) {
      ARROW_RETURN_NOT_OK(Replace(wanted_, comment.first, [&](const FieldPtr& field) {
        Json metadata = FieldMetadata(*field);
        metadata["comment"] = comment.second;
        if (comment.second.empty()) metadata.erase("comment");
        return WithFieldMetadata(field, metadata);
      }));
    }
    return Status::OK();
  }

  Status Drop(const std::string& path) {
    return Replace(wanted_, path, [&](const FieldPtr& field) -> Result<FieldPtr> {
      const auto is_it = [&](const Names& column) {
        return Contains(column, PhysicalName(*field, MappingOf(wanted_)));
      };
      if (FindName(wanted_.metadata.partition_columns, path) ||
          std::ranges::any_of(ClusteringColumns(wanted_), is_it)) {
        return Fail(ErrorKind::kUsage, "the table is laid out by '{}', so it cannot be dropped",
                    path);
      }
      return nullptr;
    });
  }

  // A rule names its columns in text, so it would come to mean whichever has that name next.
  Status CheckRulesAreSpared() const {
    Snapshot kept = transaction_.base().snapshot().Header();
    for (const std::string& name : options_.unset) kept.metadata.configuration.erase(name);
    Names paths = options_.drop;
    for (const auto& rename : options_.rename) paths.push_back(rename.first);
    if (paths.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const RowRules rules, RowRules::Of(kept));
    for (const std::string& path : paths) {
      const Names columns = kept.schema->field_names();
      auto column = FindName(columns, path);
      if (!column) column = FindName(columns, path.substr(0, path.find('.')));
      if (const auto rule = column ? rules.FirstThatNames(*column) : std::nullopt) {
        return Fail(ErrorKind::kUsage, "'{}' cannot be renamed or dropped while {} uses it", path,
                    *rule);
      }
    }
    return Status::OK();
  }

  // Names may be swapped, so each field first gets one that no other has: inner fields before
  // outer.
  Status RenameAll() {
    StringMap final_names;
    Names& partitions = wanted_.metadata.partition_columns;
    const Names partitions_before = partitions;
    for (const auto& [path, name] : std::views::reverse(options_.rename)) {
      const std::string interim = RandomUuid();
      final_names[interim] = name;
      if (const auto index = FindName(partitions_before, path)) partitions[*index] = name;
      ARROW_RETURN_NOT_OK(
          Replace(wanted_, path, [&](const FieldPtr& field) { return field->WithName(interim); }));
    }
    wanted_.schema = MapFields(*wanted_.schema, [&](const FieldPtr& field) {
      return final_names.contains(field->name()) ? field->WithName(final_names[field->name()])
                                                 : field;
    });
    return Status::OK();
  }

  // The property lists columns by name, so it follows those that are renamed or dropped.
  void UpdateStatsColumns() {
    const std::string property = "delta.dataSkippingStatsColumns";
    const auto listed = wanted_.Property(property);
    if (!listed || options_.set.contains(property)) return;
    if (options_.drop.empty() && options_.rename.empty()) return;
    Names kept;
    for (const std::string& entry : SplitList(*listed)) {
      Names parts = SplitOutsideBackticks(entry);
      Names path;
      bool dropped = false;
      for (std::string& part : parts) {
        path.emplace_back(Strip(part, "`"));
        dropped = dropped || FindName(options_.drop, Join(path, ".")).has_value();
        for (const auto& [from, to] : options_.rename) {
          if (Lower(from) == Lower(Join(path, "."))) part = Quote(to, '`');
        }
      }
      if (!dropped) kept.push_back(Join(parts, "."));
    }
    wanted_.metadata.configuration[property] = Join(kept, ",");
  }

  Status Widen(const std::string& path, const TypePtr& type) {
    return Replace(wanted_, path, [&](const FieldPtr& field) -> Result<FieldPtr> {
      const arrow::DataType& from = *field->type();
      if (from.id() == arrow::Type::NA || from.Equals(*type)) return field->WithType(type);
      if (!HoldsEveryValue(*type, from)) {
        return Fail(ErrorKind::kUsage, "{} is not wider than {}, the type of '{}'", TypeName(*type),
                    TypeName(from), path);
      }
      if (from.id() == arrow::Type::FLOAT && FindName(wanted_.metadata.partition_columns, path)) {
        return Fail(ErrorKind::kUsage,
                    "'{}' is a partition column, whose values would read differently as double",
                    path);
      }
      Json metadata = FieldMetadata(*field);
      if (wanted_.PropertyIsTrue("delta.enableTypeWidening") && IsListedWidening(from, *type)) {
        metadata["delta.typeChanges"].push_back(
            {{"fromType", TypeName(from)}, {"toType", TypeName(*type)}});
      } else {
        rewrite_ = true;
      }
      return WithFieldMetadata(field->WithType(type), metadata);
    });
  }

  Status Add(const std::string& path, const TypePtr& type) {
    FieldVector top = wanted_.schema->fields();
    ARROW_RETURN_NOT_OK(AtPath(top, path, [&](FieldVector& fields, const std::string& name) {
      const FieldPtr field = arrow::field(name, type);
      fields.push_back(MappingOf(wanted_) == Mapping::kNone ? field : WithNewPhysicalName(field));
      return Status::OK();
    }));
    wanted_.schema = arrow::schema(std::move(top));
    return Status::OK();
  }

  Status Rewrite() {
    const Table table = PlannedTable(transaction_);
    const bool has_ids = transaction_.base().snapshot().PropertyIsTrue("delta.enableRowTracking");
    FileOptions files = options_.change.FilesFor(table.snapshot());
    files.encode_in_parallel = true;
    TableWriter writer(transaction_, std::move(files), TableWriter::Content::kCopiedRows);
    context_.progress().Begin("Rewriting", 0);
    const ReaderPtr rows =
        Scan(table, has_ids ? SchemaWithRowIds(table.snapshot()) : table.schema(), {},
             options_.change.budget);
    ARROW_RETURN_NOT_OK(ForEachBatch(*rows, [&](const BatchPtr& batch) {
      ARROW_RETURN_NOT_OK(context_.cancellation().Check());
      context_.progress().Advance(batch->num_rows());
      return writer.Write(batch);
    }));
    for (const DataFile& file : table.snapshot().files) transaction_.Remove(file);
    transaction_.SetRearrangesOnly();
    transaction_.NoteRead({});
    return writer.Finish();
  }

  // Adding a file again is how it gets its ids.
  Status GiveRowIds() {
    if (!wanted_.PropertyIsTrue("delta.enableRowTracking")) return Status::OK();
    for (const DataFile& file : transaction_.base().snapshot().files) {
      if (!file.base_row_id) transaction_.Add(file);
    }
    transaction_.SetRearrangesOnly();
    transaction_.NoteRead({});
    return Status::OK();
  }

  Transaction transaction_;
  const AlterOptions& options_;
  Context& context_;
  Snapshot wanted_;
  bool rewrite_ = false;
};

std::vector<std::pair<std::string, TypePtr>> ParseTypedColumns(Arguments& in, const char* name) {
  std::vector<std::pair<std::string, TypePtr>> columns;
  for (const auto& [column, text] : in.Pairs(name)) {
    const auto type = ParseColumnType(text);
    if (type.ok()) columns.emplace_back(column, *type);
    if (!type.ok()) in.Reject(type.status().message());
  }
  return columns;
}

}  // namespace

AlterOptions ParseAlterOptions(Arguments& in) {
  AlterOptions options{
      ParseTypedColumns(in, "add"),   in.Map("rename"),       in.List("drop").value_or(Names()),
      ParseTypedColumns(in, "widen"), in.Map("set"),          in.List("unset").value_or(Names()),
      ParseChangeOptions(in),         in.Text("description"), in.Map("comments")};
  for (const auto& [name, sql] : in.Map("add_constraints"))
    options.set["delta.constraints." + Lower(name)] = sql;
  for (const std::string& name : in.List("drop_constraints").value_or(Names())) {
    options.unset.push_back("delta.constraints." + Lower(name));
  }
  return options;
}

Result<Outcome> Alter(const Table& table, const AlterOptions& options, Context& context) {
  return WithRetries(table, options.change.commit, context, [&](const Table& latest) {
    return Alteration(latest, options, context).Run();
  });
}

}  // namespace lakefeed::delta
