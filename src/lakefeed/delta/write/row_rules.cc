#include "lakefeed/delta/write/row_rules.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/key_codec.h"
#include "lakefeed/delta/log/schema.h"
#include "lakefeed/delta/scan/conform.h"

namespace lakefeed::delta {
namespace {

using arrow::Type;

constexpr const char* kGeneration = "delta.generationExpression";

Status CannotHonour(const std::string& description, const Status& status) {
  if (status.ok()) return status;
  return Fail(ErrorKind::kFailed, "lakefeed cannot honour {}, so it cannot write the table: {}",
              description, status.message());
}

bool ForbidsNull(const arrow::Field& field) { return !field.nullable(); }

// A field may be NULL where the struct around it is, so only rows with a struct are looked into.
Status CheckNotNull(const arrow::Field& field, const ArrayPtr& values, const std::string& path) {
  if (!field.nullable() && values->null_count() > 0) {
    return Fail(ErrorKind::kData, "column '{}' is NOT NULL, and a row has NULL in it", path);
  }
  const arrow::DataType& type = *field.type();
  if (!AnyField(type.fields(), ForbidsNull)) return Status::OK();
  const BatchPtr all = arrow::RecordBatch::Make(arrow::schema({arrow::field("", values->type())}),
                                                values->length(), {values});
  ARROW_ASSIGN_OR_RAISE(const BatchPtr present,
                        KeepRows(all, [&](int64_t row) { return values->IsValid(row); }));
  const ArrayPtr inside = present->column(0);
  for (int i = 0; i < type.num_fields() && inside->length() > 0; ++i) {
    ArrayPtr children;
    if (type.id() == Type::STRUCT) {
      children = As<arrow::StructArray>(*inside).field(i);
    } else {
      const auto& lists = As<arrow::ListArray>(*inside);
      children = lists.values()->Slice(lists.value_offset(0),
                                       lists.value_offset(lists.length()) - lists.value_offset(0));
    }
    ARROW_RETURN_NOT_OK(CheckNotNull(*type.field(i), children, path + "." + type.field(i)->name()));
  }
  return Status::OK();
}

}  // namespace

Result<RowRules> RowRules::Of(const Snapshot& snapshot) {
  constexpr std::string_view kPrefix = "delta.constraints.";
  RowRules rules;
  rules.schema_ = snapshot.schema;
  for (const auto& [name, sql] : snapshot.metadata.configuration) {
    if (!Lower(name).starts_with(kPrefix)) continue;
    ARROW_RETURN_NOT_OK(rules.AddRule(
        fmt::format("the constraint {} ({})", name.substr(kPrefix.size()), sql), sql));
  }
  for (int column = 0; column < snapshot.schema->num_fields(); ++column) {
    const arrow::Field& field = *snapshot.schema->field(column);
    ARROW_RETURN_NOT_OK(rules.AddRulesOf(field, Quote(field.name(), '`')));
    ARROW_RETURN_NOT_OK(rules.AddFiller(column));
  }
  std::ranges::sort(rules.fillers_, {}, [](const Filler& filler) {
    return std::pair(filler.generated, filler.column);
  });
  return rules;
}

Status RowRules::AddRule(std::string description, const std::string& sql, bool is_stored_sql) {
  const auto holds = expr::Expression::Predicate(sql, {{{}, schema_}});
  ARROW_RETURN_NOT_OK(CannotHonour(description, holds.status()));
  rules_.push_back({std::move(description), *holds, is_stored_sql});
  return Status::OK();
}

Status RowRules::AddRulesOf(const arrow::Field& field, const std::string& path) {
  const Json metadata = FieldMetadata(field);
  if (const auto invariant = StringMember(metadata, "delta.invariants")) {
    const std::string sql =
        StringMember(Member(ParseJson(*invariant), "expression"), "expression").value_or("");
    ARROW_RETURN_NOT_OK(AddRule(fmt::format("the invariant of {} ({})", path, sql), sql));
  }
  if (const auto sql = StringMember(metadata, kGeneration)) {
    ARROW_RETURN_NOT_OK(AddRule(fmt::format("the generated column {} ({})", path, *sql),
                                fmt::format("{} <=> ({}\n)", path, *sql), /*is_stored_sql=*/false));
  }
  const std::string declared =
      Lower(StringMember(metadata, "__CHAR_VARCHAR_TYPE_STRING").value_or(""));
  if (field.type()->id() == Type::STRING && declared.ends_with(')')) {
    const std::string_view length =
        Strip(std::string_view(declared).substr(declared.find('(')), "()");
    ARROW_RETURN_NOT_OK(AddRule(fmt::format("the type {} of {}", declared, path),
                                fmt::format("{0} IS NULL OR length({0}) <= {1}", path, length),
                                /*is_stored_sql=*/false));
  }
  if (field.type()->id() != Type::STRUCT) return Status::OK();
  for (const FieldPtr& child : field.type()->fields()) {
    ARROW_RETURN_NOT_OK(AddRulesOf(*child, path + "." + Quote(child->name(), '`')));
  }
  return Status::OK();
}

Status RowRules::AddFiller(int column) {
  const arrow::Field& field = *schema_->field(column);
  const Json metadata = FieldMetadata(field);
  const bool generated = metadata.contains(kGeneration);
  const auto sql = StringMember(metadata, generated ? kGeneration : "CURRENT_DEFAULT");
  if (!sql) return Status::OK();
  const auto value = expr::Expression::Value(
      *sql, generated ? expr::Scope{{{}, schema_}} : expr::Scope(), field.type());
  ARROW_RETURN_NOT_OK(
      CannotHonour(fmt::format("the value of '{}' ({})", field.name(), *sql), value.status()));
  fillers_.push_back({column, generated, *value});
  return Status::OK();
}

std::optional<std::string> RowRules::FirstThatNames(int column) const {
  for (const Rule& rule : rules_) {
    if (rule.is_stored_sql && Contains(rule.holds.inputs(), column)) return rule.description;
  }
  for (const Filler& filler : fillers_) {
    if (Contains(filler.value.inputs(), column))
      return fmt::format("the generated column '{}'", schema_->field(filler.column)->name());
  }
  return std::nullopt;
}

bool RowRules::IsGenerated(int column) const {
  return std::ranges::any_of(
      fillers_, [&](const Filler& filler) { return filler.column == column && filler.generated; });
}

Result<BatchPtr> RowRules::Complete(const SchemaPtr& schema, arrow::ArrayVector columns,
                                    int64_t rows) const {
  columns.resize(schema->num_fields());
  std::vector<bool> missing;
  for (int column = 0; column < schema->num_fields(); ++column) {
    missing.push_back(!columns[column]);
    if (!missing.back()) continue;
    ARROW_ASSIGN_OR_RAISE(columns[column],
                          arrow::MakeArrayOfNull(schema->field(column)->type(), rows));
  }
  for (const Filler& filler : fillers_) {
    if (!missing[filler.column]) continue;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, filler.value.Evaluate(columns, rows));
    ARROW_ASSIGN_OR_RAISE(columns[filler.column],
                          ConformInput(values, schema->field(filler.column)->type()));
  }
  return arrow::RecordBatch::Make(schema, rows, std::move(columns));
}

Status RowRules::Check(const arrow::RecordBatch& rows) const {
  for (int column = 0; column < schema_->num_fields(); ++column) {
    const arrow::Field& field = *schema_->field(column);
    ARROW_RETURN_NOT_OK(CheckNotNull(field, rows.column(column), field.name()));
  }
  for (const Rule& rule : rules_) {
    const auto holds = rule.holds.Evaluate(rows.columns(), rows.num_rows());
    ARROW_RETURN_NOT_OK(About(rule.description, holds.status()));
    if (As<arrow::BooleanArray>(**holds).true_count() == rows.num_rows()) continue;
    int64_t row = 0;
    while (IsTrue(**holds, row)) ++row;
    ARROW_ASSIGN_OR_RAISE(const BatchPtr values, rows.SelectColumns(rule.holds.inputs()));
    return Fail(ErrorKind::kData, "a row with {} breaks {}", DescribeKey(*values, row),
                rule.description);
  }
  return Status::OK();
}

}  // namespace lakefeed::delta
