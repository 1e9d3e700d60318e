#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/delta/changes/netter.h"
#include "lakefeed/delta/changes/plan.h"
#include "lakefeed/delta/scan/scan.h"

namespace lakefeed::delta {

/// Which rows and columns of a feed are wanted.
struct Selection {
  Names columns;  ///< By default all. The feed's own three always follow.
  std::string where;
  std::string prefix;  ///< For the names of those three.
};

/// Reads the rows that a plan points at, in the columns of its last version. Immutable.
class ChangeReader : public std::enable_shared_from_this<ChangeReader> {
 public:
  static Result<std::shared_ptr<const ChangeReader>> Make(ChangePlan plan,
                                                          const Selection& selection,
                                                          const Budget& budget, Context& context);

  const SchemaPtr& schema() const { return schema_; }
  bool empty() const { return plan_.changes.empty(); }

  /// By version, and within one without change data, the deleted rows first.
  ReaderPtr Read() const;

  /// Nets all changes, and gives a way to stream what is left, marked with this version.
  Result<std::function<ReaderPtr()>> Net(int64_t version, int64_t time_ms, Context& context) const;

 private:
  /// The rows that one change deletes or inserts, or without a sign, those of its change data.
  struct Piece {
    const FileChange* change;
    std::optional<Sign> sign;
  };

  ChangeReader(ChangePlan plan, const Budget& budget) : plan_(std::move(plan)), budget_(budget) {}

  Status Select(const Selection& selection);
  std::vector<Piece> Pieces() const;
  Filter SkipBy(const FileChange& change) const;
  Result<NextStream> OpenStored(const Piece& piece, const SchemaPtr& stored) const;
  Result<NextStream> Open(const Piece& piece, const SchemaPtr& out) const;
  Result<BatchPtr> Shape(const Piece& piece, const BatchPtr& stored, const SchemaPtr& out) const;
  ReaderPtr Stream(std::vector<Piece> pieces, const SchemaPtr& out, int64_t buffer_bytes) const;
  ReaderPtr Marked(ReaderPtr rows, Sign sign, int64_t version, int64_t time_ms) const;

  ChangePlan plan_;
  Budget budget_;
  std::vector<arrow::FieldVector> lineage_;
  SchemaPtr all_;  ///< The table's columns and the feed's, to which `filter_` is bound.
  Filter filter_;
  bool filters_feed_columns_ = false;
  std::vector<int> chosen_;  ///< Columns of the table.
  std::vector<int> needed_;  ///< Those, and the ones that the filter reads.
  SchemaPtr data_schema_;
  SchemaPtr schema_;
};

}  // namespace lakefeed::delta
