// Loads a table into a Delta history, and prints the rows that are live now:
//   current_rows sqlite:///shop.db products lake/products

#include <lakefeed/history/load.h>
#include <lakefeed/history/read.h>

#include <iostream>

#include <arrow/record_batch.h>

namespace {

namespace history = lakefeed::history;

arrow::Status LoadAndPrint(const history::LoadOptions& options) {
  lakefeed::Context context;
  ARROW_ASSIGN_OR_RAISE(const history::LoadResult load, history::Load(options, context));
  std::cout << load.inserted << " inserted, " << load.updated << " updated, " << load.deleted
            << " deleted\n";

  ARROW_ASSIGN_OR_RAISE(const auto table, lakefeed::delta::Table::Open(options.target));
  ARROW_ASSIGN_OR_RAISE(const auto rows, history::Read(table, {.current = true}, context));
  const std::shared_ptr<arrow::RecordBatchReader> reader = rows.open();
  for (const auto& next : *reader) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, next);
    std::cout << batch->ToString();
  }
  return arrow::Status::OK();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: current_rows SOURCE TABLE TARGET\n";
    return 2;
  }
  const arrow::Status status = lakefeed::CatchExceptions(
      [&] { return LoadAndPrint({.source = argv[1], .selector = {argv[2]}, .target = argv[3]}); });
  if (status.ok()) return 0;
  std::cerr << lakefeed::UserMessage(status) << "\n";
  return lakefeed::ExitCode(lakefeed::KindOf(status));
}
