#include "lakefeed/core/budget.h"
#include "lakefeed/db/postgres/log/transactions.h"
#include "postgres_columns.h"
#include "targets.h"

namespace lakefeed::fuzz {
namespace {

namespace pg = db::postgres;

/// The table with the OID 1. Its columns are named a, b and so on, and the first is its key.
std::shared_ptr<pg::PublishedTable> Table(const std::vector<pg::PgType>& types) {
  auto table = std::make_shared<pg::PublishedTable>();
  table->oid = 1;
  table->request.key = {0};
  for (int i = 0; i < std::ssize(types); ++i) {
    table->attributes.push_back({std::string(1, static_cast<char>('a' + i)), types[i]});
    table->request.columns.push_back({{i, types[i].Natural()}});
    table->selections.push_back({"", types[i].wire, types[i].is_array});
  }
  return table;
}

Status CheckBatch(const db::ChangeBatch& batch) {
  if (batch.changes.at(0).kind == db::ChangeKind::kTruncate) return Status::OK();
  const arrow::RecordBatch& rows = *batch.values.rows;
  Require(rows.ValidateFull());
  Require(rows.num_rows() == std::ssize(batch.changes));
  for (const db::Misfit& misfit : batch.values.misfits)
    Require(rows.column(misfit.column)->IsNull(misfit.row));
  for (const db::Omission& omission : batch.omissions)
    Require(rows.column(omission.column)->IsNull(omission.row));
  return Status::OK();
}

}  // namespace

// The input is the columns' types, and then the stream's messages, each behind two bytes of length.
Status Pgoutput(std::string_view input) {
  pg::WireReader in(input);
  const auto plain = Table(TakeColumns(in));
  const auto elaborate = std::make_shared<pg::PublishedTable>(*plain);
  elaborate->partitioned = true;
  elaborate->derivation = {.inputs = {0}, .sql = "SELECT"};
  std::vector<db::LogReader> readers = {{.table = plain, .take = CheckBatch},
                                        {.table = elaborate, .lenient = true, .take = CheckBatch}};
  const auto next = [&]() -> Result<pg::StreamMessage> {
    const std::string_view data = in.Bytes(in.Number<uint16_t>());
    return pg::ParseStreamMessage(data);
  };
  pg::TransactionReader transactions(0);
  while (!in.done()) {
    const db::LogLimits limits{
        .position = transactions.position() + (transactions.position() < INT64_MAX ? 1 : 0),
        .bytes = kMiB,
        .batch_bytes = 100};
    const size_t left = in.rest().size();
    ARROW_RETURN_NOT_OK(transactions.Read(readers, limits, next));
    if (readers[0].stuck || in.rest().size() == left) return Status::Invalid("it is stuck");
  }
  return Status::OK();
}

}  // namespace lakefeed::fuzz
