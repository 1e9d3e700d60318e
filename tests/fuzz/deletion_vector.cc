#include "lakefeed/delta/scan/deletion_vector.h"

#include "../support/temp_folder.h"
#include "lakefeed/delta/log/action_parser.h"
#include "lakefeed/delta/scan/roaring.h"
#include "targets.h"

namespace lakefeed::fuzz {
namespace {

constexpr int64_t kRows = 70'000;

Result<RowSet> ReadDescribed(std::string_view input) {
  static const TempFolder kFolder;
  const std::string_view line = input.substr(0, input.find('\n'));
  ARROW_ASSIGN_OR_RAISE(
      delta::Actions actions,
      delta::ParseActions(fmt::format(R"({{"add":{{"path":"a","deletionVector":{}}}}})", line)));
  if (actions.adds.empty()) return Status::Invalid("no file");
  auto& vector = actions.adds[0].deletion_vector;
  ARROW_ASSIGN_OR_RAISE(const auto storage, storage::OpenStorage(kFolder.path()));
  if (vector && delta::DeletionVectorPath(*vector)) {
    // The input must not choose which file is read.
    vector->storage_type = "p";
    vector->path_or_inline = "vector.bin";
    Require(storage->Put("vector.bin", input.substr(std::min(line.size() + 1, input.size())),
                         storage::Durability::kCache));
  }
  return delta::ReadDeletedRows(*storage, actions.adds[0], kRows);
}

}  // namespace

// The input is a descriptor on one line and then its file, or else a bare bitmap, which needs no
// checksum.
Status DeletionVector(std::string_view input) {
  ARROW_ASSIGN_OR_RAISE(const RowSet rows, input.starts_with('{')
                                               ? ReadDescribed(input)
                                               : delta::DecodeRoaring(input, kRows));
  const auto again = delta::DecodeRoaring(delta::EncodeRoaring(rows), kRows);
  Require(again.ok() && std::ranges::equal(again->words(), rows.words()));
  return Status::OK();
}

}  // namespace lakefeed::fuzz
