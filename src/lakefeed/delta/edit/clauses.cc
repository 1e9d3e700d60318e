#include "lakefeed/delta/edit/clauses.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include <arrow/compute/api_vector.h>

#include "lakefeed/delta/edit/assignments.h"
#include "lakefeed/delta/scan/row_ids.h"
#include "lakefeed/delta/write/input.h"

namespace lakefeed::delta {

using Action = Clause::Action;

expr::Scope MergeScope(const SchemaPtr& target, const SchemaPtr& source) {
  expr::Scope scope;
  if (target) scope.push_back({{"target", "t"}, target});
  if (source) scope.push_back({{"source", "s"}, source});
  return scope;
}

Result<Candidates> Candidates::Take(const std::vector<int64_t>& chosen) const {
  if (std::ranges::equal(chosen, std::views::iota(int64_t{0}, rows))) return *this;
  const arrow::Int64Array indexes(std::ssize(chosen), arrow::Buffer::Wrap(chosen));
  Candidates taken{columns, std::ssize(chosen)};
  for (ArrayPtr& column : taken.columns) {
    if (!column) continue;
    ARROW_ASSIGN_OR_RAISE(column, arrow::compute::Take(*column, indexes));
  }
  return taken;
}

Result<ClauseList> ClauseList::Bind(const std::vector<Clause>& clauses, RowEditor& editor,
                                    const SchemaPtr& target, const SchemaPtr& source) {
  const bool writes = std::ranges::any_of(clauses, [](const Clause& c) {
    return c.action == Action::kUpdate || c.action == Action::kInsert;
  });
  ARROW_ASSIGN_OR_RAISE(RowRules rules,
                        writes ? RowRules::Of(editor.table().snapshot()) : RowRules());
  ClauseList list(editor, std::move(rules));
  list.target_columns_ = target ? target->num_fields() : 0;
  const expr::Scope scope = MergeScope(target, source);
  for (const Clause& clause : clauses) {
    if (!list.empty() && !list.clauses_.back().condition && list.clauses_.back().same.empty()) {
      return Fail(ErrorKind::kUsage,
                  "a clause comes after one without a condition, so it could never apply");
    }
    Bound bound{clause.action};
    if (!clause.condition.empty()) {
      ARROW_ASSIGN_OR_RAISE(bound.condition, expr::Expression::Predicate(clause.condition, scope));
    }
    if (clause.action == Action::kUpdate || clause.action == Action::kInsert) {
      ARROW_ASSIGN_OR_RAISE(bound.values, list.BindValues(clause, scope, source));
    }
    if (clause.if_same) {
      ARROW_ASSIGN_OR_RAISE(bound.same, list.BindSame(*source));
    }
    list.NoteInputs(bound);
    list.clauses_.push_back(std::move(bound));
  }
  return list;
}

Result<std::vector<ClauseList::Value>> ClauseList::BindValues(const Clause& clause,
                                                              const expr::Scope& scope,
                                                              const SchemaPtr& source) const {
  const arrow::Schema& table = *editor_->table().schema();
  const arrow::Schema& schema = *editor_->schema();
  std::vector<Value> values(schema.num_fields());
  // An update keeps what it does not set, and its row's id.
  for (int column = 0; column < target_columns_; ++column) {
    const bool renewed =
        rules_.IsGenerated(column) || FactOf(*schema.field(column)) == RowFact::kCommitVersion;
    if (!renewed) values[column].copied_from = column;
  }
  if (clause.values.empty()) {
    if (!source) return Fail(ErrorKind::kUsage, "an update needs the columns to set");
    ARROW_ASSIGN_OR_RAISE(const auto positions,
                          MatchColumns(table, *source, /*ignore_others=*/true));
    for (size_t column = 0; column < positions.size(); ++column) {
      if (positions[column] >= 0) values[column].copied_from = target_columns_ + positions[column];
    }
  }
  ARROW_ASSIGN_OR_RAISE(const auto assigned,
                        BindAssignments(clause.values, table, scope, target_columns_ > 0));
  for (const auto& [column, expression] : assigned) values[column] = {expression};
  return values;
}

Result<std::vector<std::pair<int, int>>> ClauseList::BindSame(const arrow::Schema& source) const {
  ARROW_ASSIGN_OR_RAISE(const auto positions,
                        MatchColumns(*editor_->table().schema(), source, /*ignore_others=*/true));
  std::vector<std::pair<int, int>> pairs;
  for (int column = 0; column < std::ssize(positions); ++column) {
    if (positions[column] >= 0) pairs.emplace_back(column, target_columns_ + positions[column]);
  }
  return pairs;
}

bool ClauseList::Bound::AppliesTo(const Candidates& rows, const ArrayPtr& holds,
                                  int64_t row) const {
  static const auto kExactly = arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false);
  return (!holds || IsTrue(*holds, row)) && std::ranges::all_of(same, [&](const auto& pair) {
           return rows.columns[pair.first]->RangeEquals(row, row + 1, row,
                                                        *rows.columns[pair.second], kExactly);
         });
}

void ClauseList::NoteInputs(const Bound& clause) {
  const auto note = [&](const std::optional<expr::Expression>& expression) {
    if (expression)
      inputs_.insert(inputs_.end(), expression->inputs().begin(), expression->inputs().end());
  };
  note(clause.condition);
  for (const auto& [left, right] : clause.same) inputs_.insert(inputs_.end(), {left, right});
  for (const Value& value : clause.values) {
    note(value.expression);
    inputs_.push_back(value.copied_from);
  }
  if (!editor_->records_changes() || clause.action == Action::kSkip) return;
  for (int column = 0; column < target_columns_; ++column) inputs_.push_back(column);
}

Status ClauseList::CarryOut(int worker, const Bound& clause, const Candidates& chosen) const {
  const SchemaPtr& schema = editor_->schema();
  BatchPtr before;
  if (editor_->records_changes() && target_columns_ > 0) {
    before = arrow::RecordBatch::Make(
        schema, chosen.rows,
        arrow::ArrayVector(chosen.columns.begin(), chosen.columns.begin() + target_columns_));
  }
  if (clause.action == Action::kDelete) return editor_->NoteDeleted(worker, before);
  arrow::ArrayVector columns(schema->num_fields());
  for (int i = 0; i < schema->num_fields(); ++i) {
    const Value& value = clause.values[i];
    if (value.copied_from >= 0) columns[i] = chosen.columns[value.copied_from];
    if (value.expression) {
      const auto computed = value.expression->Evaluate(chosen.columns, chosen.rows);
      ARROW_RETURN_NOT_OK(
          About(fmt::format("column '{}'", schema->field(i)->name()), computed.status()));
      columns[i] = *computed;
    }
    if (!columns[i]) continue;
    ARROW_ASSIGN_OR_RAISE(columns[i], ConformColumn(columns[i], *schema->field(i)));
  }
  ARROW_ASSIGN_OR_RAISE(const BatchPtr after,
                        rules_.Complete(schema, std::move(columns), chosen.rows));
  return clause.action == Action::kInsert ? editor_->Insert(worker, after)
                                          : editor_->Update(worker, before, after);
}

Status ClauseList::Apply(int worker, const Candidates& candidates,
                         const std::function<void(int64_t)>& remove) const {
  Candidates rest = candidates;
  std::vector<int64_t> numbers(candidates.rows);
  std::iota(numbers.begin(), numbers.end(), 0);
  for (const Bound& clause : clauses_) {
    ArrayPtr holds;
    if (clause.condition) {
      ARROW_ASSIGN_OR_RAISE(holds, clause.condition->Evaluate(rest.columns, rest.rows));
    }
    std::vector<int64_t> chosen;
    std::vector<int64_t> others;
    for (int64_t row = 0; row < rest.rows; ++row)
      (clause.AppliesTo(rest, holds, row) ? chosen : others).push_back(row);
    if (!chosen.empty() && clause.action != Action::kSkip) {
      ARROW_ASSIGN_OR_RAISE(const Candidates rows, rest.Take(chosen));
      ARROW_RETURN_NOT_OK(CarryOut(worker, clause, rows));
      for (const int64_t row : chosen) remove(numbers[row]);
    }
    if (others.empty() || &clause == &clauses_.back()) break;
    ARROW_ASSIGN_OR_RAISE(rest, rest.Take(others));
    for (size_t i = 0; i < others.size(); ++i) numbers[i] = numbers[others[i]];
  }
  return Status::OK();
}

}  // namespace lakefeed::delta
