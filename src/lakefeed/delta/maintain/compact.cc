#include "lakefeed/delta/maintain/compact.h"

#include <bit>
#include <map>
#include <utility>

#include "lakefeed/core/random.h"
#include "lakefeed/delta/scan/file_reader.h"

namespace lakefeed::delta {
namespace {

constexpr size_t kFilesPerMerge = 32;
constexpr int64_t kSmallestClassBytes = 64 * kKiB;

// Each class holds files eight times the size of the one before.
int SizeClass(int64_t bytes) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(bytes / kSmallestClassBytes)) + 2) /
         3;
}

}  // namespace

std::vector<DataFile> ChooseFilesToCompact(const std::vector<DataFile>& files,
                                           int64_t target_file_bytes) {
  std::map<int, std::vector<DataFile>> classes;
  for (const DataFile& file : files) {
    if (file.size < target_file_bytes / 4) classes[SizeClass(file.size)].push_back(file);
  }
  std::vector<DataFile> chosen;
  for (const auto& [size_class, members] : classes) {
    if (members.size() >= kFilesPerMerge)
      chosen.insert(chosen.end(), members.begin(), members.end());
  }
  return chosen;
}

Result<Table> CompactSmallFiles(const Table& table, const FileOptions& options,
                                const Budget& budget, Context& context) {
  const auto files = ChooseFilesToCompact(table.snapshot().files, options.target_file_bytes);
  if (files.empty()) return table;
  context.progress().Begin("Compacting", 0);
  Transaction transaction(table, RandomUuid());
  transaction.SetRearrangesOnly();
  DataWriter writer(transaction, options);
  for (const DataFile& file : files) {
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, ReadFile(table, file, table.schema(), budget));
    ARROW_RETURN_NOT_OK(ForEachBatch(*rows, [&](const BatchPtr& batch) {
      ARROW_RETURN_NOT_OK(context.cancellation().Check());
      context.progress().Advance(batch->num_rows());
      return writer.Write(*batch);
    }));
    transaction.Remove(file);
  }
  ARROW_RETURN_NOT_OK(writer.Finish());
  return transaction.Commit(
      {"OPTIMIZE", {{"auto", "true"}}, {{"numRemovedFiles", std::ssize(files)}}}, context);
}

}  // namespace lakefeed::delta
