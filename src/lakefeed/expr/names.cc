#include "lakefeed/expr/names.h"

#include <algorithm>
#include <span>

#include "lakefeed/expr/nested.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

Names NamesOf(const arrow::FieldVector& fields) {
  Names names;
  for (const auto& field : fields) names.push_back(field->name());
  return names;
}

bool HasName(const Names& names, std::string_view name) {
  return Contains(names, name) || std::ranges::count(names, FoldCase(name), FoldCase) > 0;
}

Status Ambiguous(std::string_view name, std::string_view remedy) {
  return Fail(ErrorKind::kUsage, "the name '{}' is ambiguous; {}", Excerpt(name), remedy);
}

Status UnknownColumn(const Scope& scope, const Names& parts) {
  Names known;
  for (const Relation& relation : scope) {
    const bool qualify = scope.size() > 1 && !relation.aliases.empty();
    for (const std::string& name : relation.schema->field_names()) {
      known.push_back(Printable(qualify ? relation.aliases.front() + "." + name : name));
    }
  }
  return Fail(ErrorKind::kUsage, "there is no column '{}'; {}", Excerpt(Join(parts, ".")),
              known.empty() ? "none can be used here" : "the columns are " + Join(known));
}

/// A null pointer if no relation has the column. Without `alias`, all are searched.
Result<NodePtr> FindColumn(const Scope& scope, const std::string* alias, const std::string& name) {
  NodePtr found;
  int first = 0;
  for (const Relation& relation : scope) {
    const Names names = relation.schema->field_names();
    if ((alias == nullptr || HasName(relation.aliases, *alias)) && HasName(names, name)) {
      const auto index = FindName(names, name);
      if (!index) return Ambiguous(name, "write it in the letter case of the column");
      if (found) {
        const std::string example = relation.aliases.empty() ? "alias" : relation.aliases.front();
        return Ambiguous(name, fmt::format("qualify it, as in {}.{}", example, Excerpt(name)));
      }
      found = Column({first + *index}, relation.schema->field(*index)->type());
    }
    first += relation.schema->num_fields();
  }
  return found;
}

}  // namespace

Result<NodePtr> Field(const NodePtr& parent, const std::string& name) {
  if (parent->type->id() != Type::STRUCT) {
    return Fail(ErrorKind::kUsage, "cannot take the field '{}' of {}", Excerpt(name),
                SqlName(*parent->type));
  }
  const Names names = NamesOf(parent->type->fields());
  const auto index = FindName(names, name);
  if (!index) {
    if (HasName(names, name)) return Ambiguous(name, "write it in the letter case of the field");
    return Fail(ErrorKind::kUsage, "there is no field '{}'; the fields are {}", Excerpt(name),
                Printable(Join(names)));
  }
  return FieldAt(parent, *index);
}

bool NamesColumn(const Scope& scope, std::string_view name) {
  return std::ranges::any_of(scope, [&](const Relation& relation) {
    return HasName(relation.schema->field_names(), name);
  });
}

Result<NodePtr> Resolve(const Scope& scope, const Names& parts) {
  NodePtr node;
  if (parts.size() > 1) {
    ARROW_ASSIGN_OR_RAISE(node, FindColumn(scope, parts.data(), parts[1]));
  }
  const size_t used = node ? 2 : 1;
  if (!node) {
    ARROW_ASSIGN_OR_RAISE(node, FindColumn(scope, nullptr, parts[0]));
  }
  if (!node) return UnknownColumn(scope, parts);
  for (const std::string& name : std::span(parts).subspan(used)) {
    ARROW_ASSIGN_OR_RAISE(node, Field(node, name));
  }
  return node;
}

}  // namespace lakefeed::expr
