#include "lakefeed/history/log/omissions.h"

#include <algorithm>
#include <utility>

#include "lakefeed/history/log/origins.h"

namespace lakefeed::history {
namespace {

/// Fills one batch. It may grow a thousandfold, so it is passed on in pieces.
class Filler {
 public:
  Filler(const OmissionSources& sources, Origins& origins, const KeyedChanges& changes,
         const std::function<Status(db::ChangeBatch)>& emit)
      : sources_(sources), origins_(origins), changes_(changes), emit_(emit) {}

  Status Run() {
    ARROW_ASSIGN_OR_RAISE(sent_, changes_.batch.values.rows->SelectColumns(origins_.columns()));
    for (const auto& field : sent_->schema()->fields()) {
      ARROW_ASSIGN_OR_RAISE(filled_.emplace_back(), arrow::MakeBuilder(field->type()));
    }
    for (int64_t row = 0; row < changes_.rows(); ++row) {
      ARROW_RETURN_NOT_OK(AddRow(row));
      if (bytes_ >= sources_.session.workspace.budget.batch_bytes())
        ARROW_RETURN_NOT_OK(Flush(row + 1));
    }
    return Flush(changes_.rows());
  }

 private:
  Status AddRow(int64_t row) {
    const std::span<const db::Omission> omissions = changes_.OmissionsOf(row);
    BatchPtr values = sent_->Slice(row, 1);
    bool whole = true;
    if (!omissions.empty()) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr before, origins_.Get(changes_.OriginOf(row)));
      arrow::ArrayVector columns = values->columns();
      for (const db::Omission& omission : omissions) {
        const auto at = static_cast<int>(std::ranges::find(origins_.columns(), omission.column) -
                                         origins_.columns().begin());
        // What was left out is not NULL, though it may have been stored so.
        if (before && (before->column(at)->IsValid(0) || sources_.nulls_are_misfits)) {
          columns[at] = before->column(at);
        } else {
          lost_.push_back({static_cast<int32_t>(row - first_row_), omission.column});
          whole = false;
        }
      }
      values = arrow::RecordBatch::Make(values->schema(), 1, std::move(columns));
      bytes_ += BatchBytes(*values);
    }
    for (int i = 0; i < values->num_columns(); ++i) {
      ARROW_RETURN_NOT_OK(filled_[i]->AppendArraySlice(*values->column_data(i), 0, 1));
    }
    const db::ChangeKind kind = changes_.batch.changes[row].kind;
    const bool as_before = kind == db::ChangeKind::kUpdate && omissions.size() == filled_.size();
    if (kind == db::ChangeKind::kDelete || as_before || !origins_.Covers(changes_.keys[row]))
      return Status::OK();
    return origins_.Set(changes_.keys[row], whole ? values : nullptr);
  }

  Status Flush(int64_t end) {
    const int64_t begin = std::exchange(first_row_, end);
    if (begin == end) return Status::OK();
    const db::ChangeBatch& whole = changes_.batch;
    arrow::ArrayVector columns = whole.values.rows->Slice(begin, end - begin)->columns();
    for (size_t i = 0; i < filled_.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(columns[origins_.columns()[i]], filled_[i]->Finish());
    }
    db::ChangeBatch piece{
        {arrow::RecordBatch::Make(whole.values.rows->schema(), end - begin, std::move(columns))},
        {whole.changes.begin() + begin, whole.changes.begin() + end},
        std::exchange(lost_, {})};
    for (const db::Misfit& misfit : whole.values.misfits) {
      if (misfit.row >= begin && misfit.row < end)
        piece.values.misfits.push_back({misfit.column, misfit.row - begin, misfit.what});
    }
    bytes_ = 0;
    return emit_(std::move(piece));
  }

  const OmissionSources& sources_;
  Origins& origins_;
  const KeyedChanges& changes_;
  const std::function<Status(db::ChangeBatch)>& emit_;
  BatchPtr sent_;  ///< The columns in question, as the log has them.
  std::vector<std::unique_ptr<arrow::ArrayBuilder>> filled_;
  std::vector<db::Omission> lost_;
  int64_t first_row_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace

Status FillOmissions(const OmissionSources& sources, const Backlog& backlog,
                     const std::function<Status(db::ChangeBatch)>& emit) {
  for (size_t index = 0; index < backlog.size();) {
    Origins origins(sources);
    ARROW_ASSIGN_OR_RAISE(const size_t end, origins.Prepare(backlog, index));
    for (; index < end; ++index) {
      ARROW_RETURN_NOT_OK(sources.session.workspace.context.cancellation().Check());
      ARROW_ASSIGN_OR_RAISE(KeyedChanges changes, KeyedChanges::Make(sources.plan, backlog, index));
      const bool plain = changes.rows() == 0 || origins.columns().empty();
      ARROW_RETURN_NOT_OK(plain ? emit(std::move(changes.batch))
                                : Filler(sources, origins, changes, emit).Run());
    }
  }
  return Status::OK();
}

}  // namespace lakefeed::history
