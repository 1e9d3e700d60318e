#include "lakefeed/db/postgres/copy_parser.h"
#include "postgres_columns.h"
#include "targets.h"

namespace lakefeed::fuzz {
namespace {

namespace pg = db::postgres;

Result<arrow::RecordBatchVector> Decode(const pg::RowLayout& layout, std::string_view data,
                                        size_t piece_bytes) {
  ARROW_ASSIGN_OR_RAISE(pg::RowDecoder decoder, pg::RowDecoder::Make(layout));
  pg::CopyParser parser(std::move(decoder), /*buffer_bytes=*/256);
  const auto read = [&](std::span<char> room) {
    Require(!room.empty());
    const size_t size = data.copy(room.data(), std::min(room.size(), piece_bytes));
    data.remove_prefix(size);
    return size;
  };
  arrow::RecordBatchVector batches;
  for (bool more = true; more;) {
    ARROW_ASSIGN_OR_RAISE(more, parser.Fill(read));
    ARROW_ASSIGN_OR_RAISE(const db::SourceBatch batch, parser.batch().Finish());
    if (!batch.rows) continue;
    Require(batch.rows->ValidateFull());
    for (const db::Misfit& misfit : batch.misfits)
      Require(batch.rows->column(misfit.column)->IsNull(misfit.row));
    batches.push_back(batch.rows);
  }
  return batches;
}

}  // namespace

// The input is the columns' types, and then the output of COPY.
Status Copy(std::string_view input) {
  pg::WireReader in(input);
  pg::RowLayout layout{.request = {.batch_bytes = kMiB, .batch_rows = 5}};
  for (const pg::PgType& type : TakeColumns(in)) {
    layout.request.columns.push_back({0, type.Natural()});
    layout.selections.push_back({"", type.wire, type.is_array});
  }
  const auto whole = Decode(layout, in.rest(), SIZE_MAX);
  const auto in_pieces = Decode(layout, in.rest(), 23);
  Require(whole.ok() == in_pieces.ok());
  ARROW_RETURN_NOT_OK(whole.status());
  Require(std::ranges::equal(*whole, *in_pieces, [](const BatchPtr& one, const BatchPtr& other) {
    return one->Equals(*other, arrow::EqualOptions::Defaults().nans_equal(true));
  }));
  return Status::OK();
}

}  // namespace lakefeed::fuzz
