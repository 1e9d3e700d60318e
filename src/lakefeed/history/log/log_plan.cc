#include "lakefeed/history/log/log_plan.h"

#include "lakefeed/history/plan/shape.h"

namespace lakefeed::history {
namespace {

/// The source columns that would be stored under that name.
Names SourceNames(const Shape& shape, const std::string& stored_name) {
  Names names = {stored_name};
  for (const auto& rename : shape.renames) names.push_back(rename.first);
  for (const auto& move : shape.moved) names.push_back(move.first);
  std::erase_if(names, [&](const std::string& name) {
    return TargetName(shape, name) != stored_name || Contains(shape.exclude, name);
  });
  return names;
}

}  // namespace

Plan PlanForLog(Plan plan) {
  plan.version.reset();
  for (ColumnPlan& column : plan.columns) {
    if (column.source) continue;
    column.source = {db::kFormerColumn, column.field->type()};
    column.source_name = column.field->name();
    column.trim = plan.settings.shape.trim && column.field->type()->id() == arrow::Type::STRING;
  }
  return plan;
}

db::LogRequest RequestFor(const Plan& plan) {
  const Shape& shape = plan.settings.shape;
  db::LogRequest request{.key = plan.key, .filter = shape.filter};
  for (const ColumnPlan& column : plan.columns) {
    // Under --type, text may be read as bytes, which the server would not take back as that text.
    const bool exact =
        !column.mask && column.is_lossless() && ChosenType(shape, column.source_name).empty();
    request.columns.push_back({column.source.value_or(db::ScanColumn()),
                               SourceNames(shape, column.field->name()), exact});
  }
  return request;
}

}  // namespace lakefeed::history
