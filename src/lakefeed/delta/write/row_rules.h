#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakefeed/delta/log/snapshot.h"
#include "lakefeed/expr/expression.h"

namespace lakefeed::delta {

/// What a table demands of each new row: NOT NULL, invariants, CHECK constraints, lengths of
/// `varchar`, generated columns and defaults. Immutable and thread-safe.
class RowRules {
 public:
  /// Refuses, by name, a rule whose expression we cannot evaluate.
  static Result<RowRules> Of(const Snapshot& snapshot);

  bool IsGenerated(int column) const;

  /// The description of a rule whose stored SQL mentions the column.
  std::optional<std::string> FirstThatNames(int column) const;

  /// Fills each null pointer in `columns` with the column's generated value, its default, or NULL.
  /// The batch has `schema`, which begins with the table's columns.
  Result<BatchPtr> Complete(const SchemaPtr& schema, arrow::ArrayVector columns,
                            int64_t rows) const;

  /// ErrorKind::kData, with the rule and the values, for the first row that breaks one.
  Status Check(const arrow::RecordBatch& rows) const;

 private:
  struct Rule {
    std::string description;
    expr::Expression holds;
    bool is_stored_sql;  ///< Otherwise we wrote it for a field, and it follows the field.
  };

  struct Filler {
    int column;
    bool generated;
    expr::Expression value;
  };

  Status AddRule(std::string description, const std::string& sql, bool is_stored_sql = true);
  Status AddRulesOf(const arrow::Field& field, const std::string& path);
  Status AddFiller(int column);

  SchemaPtr schema_;
  std::vector<Rule> rules_;
  std::vector<Filler> fillers_;
};

}  // namespace lakefeed::delta
