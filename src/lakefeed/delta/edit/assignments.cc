#include "lakefeed/delta/edit/assignments.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "lakefeed/delta/log/schema.h"

namespace lakefeed::delta {
namespace {

using expr::Expression;
using Path = std::vector<int>;

/// Follows `rest` into `fields`. A name with a dot in it wins over a struct's field.
Result<TypePtr> Find(const arrow::FieldVector& fields, std::string_view rest,
                     const std::string& whole, Path& path) {
  const Names names = arrow::Schema(fields).field_names();
  if (const auto index = FindName(names, rest)) {
    path.push_back(*index);
    return fields[*index]->type();
  }
  const size_t dot = rest.find('.');
  const auto outer = FindName(names, rest.substr(0, dot));
  if (!outer) {
    return Fail(ErrorKind::kUsage, "there is no column '{}' to set; the {} are {}", whole,
                path.empty() ? "columns" : "fields", Join(names));
  }
  const arrow::DataType& type = *fields[*outer]->type();
  if (type.id() != arrow::Type::STRUCT || IsVariant(type)) {
    return Fail(ErrorKind::kUsage, "'{}' cannot be set, since '{}' is {} and not a struct", whole,
                names[*outer], TypeName(type));
  }
  path.push_back(*outer);
  return Find(type.fields(), rest.substr(dot + 1), whole, path);
}

bool Overlap(const Path& a, const Path& b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a, b);
  return in_a == a.end() || in_b == b.end();
}

class Assignments {
 public:
  explicit Assignments(bool updates) : updates_(updates) {}

  /// Whether the field at `path`, or one around it or inside it, is set.
  bool Touch(const Path& path) const {
    return std::ranges::any_of(set_, [&](const auto& set) { return Overlap(set.first, path); });
  }

  void Add(Path path, Expression value) { set_.emplace(std::move(path), std::move(value)); }

  // As in Spark, setting a field of a struct that is NULL makes a struct.
  Result<Expression> ValueOf(Path path, const TypePtr& type) const {
    if (const auto found = set_.find(path); found != set_.end()) return found->second;
    if (!Touch(path)) {
      return updates_ ? Expression::Field(std::move(path), type)
                      : Expression::Value("NULL", {}, type);
    }
    std::vector<Expression> fields;
    for (path.push_back(0); path.back() < type->num_fields(); ++path.back()) {
      ARROW_ASSIGN_OR_RAISE(Expression field, ValueOf(path, type->field(path.back())->type()));
      fields.push_back(std::move(field));
    }
    return Expression::Struct(type, fields);
  }

 private:
  bool updates_;
  std::map<Path, Expression> set_;
};

}  // namespace

Result<std::map<int, Expression>> BindAssignments(const StringMap& values,
                                                  const arrow::Schema& table,
                                                  const expr::Scope& scope, bool updates) {
  Assignments assignments(updates);
  for (const auto& [name, sql] : values) {
    Path path;
    ARROW_ASSIGN_OR_RAISE(const TypePtr type, Find(table.fields(), name, name, path));
    if (assignments.Touch(path)) {
      return Fail(ErrorKind::kUsage, "'{}' is set twice, by itself or with its struct", name);
    }
    auto value = Expression::Value(sql, scope, type);
    ARROW_RETURN_NOT_OK(About(fmt::format("the value for '{}'", name), value.status()));
    assignments.Add(std::move(path), std::move(*value));
  }
  std::map<int, Expression> columns;
  for (int column = 0; column < table.num_fields(); ++column) {
    if (!assignments.Touch({column})) continue;
    ARROW_ASSIGN_OR_RAISE(Expression value,
                          assignments.ValueOf({column}, table.field(column)->type()));
    columns.emplace(column, std::move(value));
  }
  return columns;
}

}  // namespace lakefeed::delta
