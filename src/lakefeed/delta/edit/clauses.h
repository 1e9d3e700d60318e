#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/delta/edit/row_editor.h"

namespace lakefeed::delta {

/// One WHEN branch of a merge. A delete or an update is one such clause without a source.
struct Clause {
  enum class Action : uint8_t { kUpdate, kDelete, kInsert, kSkip };

  Action action = Action::kUpdate;
  std::string condition;  ///< SQL; empty for always.
  /// SQL for each column to set. If empty, each column that the source has is taken from it.
  StringMap values;
  /// It applies only where the columns that it takes from the source are already just the same.
  bool if_same = false;
};

/// Rows of the target, of the source, or pairs of them: columns of the target, then of the source.
/// Those that nobody reads are null pointers.
struct Candidates {
  arrow::ArrayVector columns;
  int64_t rows = 0;

  Result<Candidates> Take(const std::vector<int64_t>& chosen) const;
};

/// Clauses bound to a table. For each row the first whose condition holds is carried out.
class ClauseList {
 public:
  /// `target` is the editor's schema, or null for inserts. `source` may be null.
  static Result<ClauseList> Bind(const std::vector<Clause>& clauses, RowEditor& editor,
                                 const SchemaPtr& target, const SchemaPtr& source);

  bool empty() const { return clauses_.empty(); }

  /// Whether Apply reads that column of the candidates.
  bool Reads(int column) const { return Contains(inputs_, column); }

  /// Calls `remove(row)` for each candidate whose target row is replaced or deleted.
  Status Apply(int worker, const Candidates& candidates,
               const std::function<void(int64_t)>& remove) const;

 private:
  /// How one column of a new row comes about. With neither, the table's rules fill it.
  struct Value {
    std::optional<expr::Expression> expression;
    int copied_from = -1;
  };

  struct Bound {
    Clause::Action action;
    std::optional<expr::Expression> condition;
    std::vector<Value> values;
    std::vector<std::pair<int, int>> same;  ///< Columns that must be equal for it to apply.

    bool AppliesTo(const Candidates& rows, const ArrayPtr& holds, int64_t row) const;
  };

  ClauseList(RowEditor& editor, RowRules rules) : editor_(&editor), rules_(std::move(rules)) {}

  Result<std::vector<Value>> BindValues(const Clause& clause, const expr::Scope& scope,
                                        const SchemaPtr& source) const;
  Result<std::vector<std::pair<int, int>>> BindSame(const arrow::Schema& source) const;
  void NoteInputs(const Bound& clause);
  Status CarryOut(int worker, const Bound& clause, const Candidates& chosen) const;

  RowEditor* editor_;
  RowRules rules_;
  int target_columns_ = 0;
  std::vector<Bound> clauses_;
  std::vector<int> inputs_;
};

/// The names under which a merge's SQL finds the two sides. Either may be null.
expr::Scope MergeScope(const SchemaPtr& target, const SchemaPtr& source);

}  // namespace lakefeed::delta
