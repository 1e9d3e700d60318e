#include "lakefeed/files/xlsx/shared_strings.h"

#include <cstring>

#include "lakefeed/core/budget.h"

namespace lakefeed::files::xlsx {
namespace {

constexpr size_t kTextsPerBlock = 32;
// These bound the memory, and leave room for the longest texts that a cell may have.
constexpr size_t kMaxTexts = 64'000'000;
constexpr size_t kMaxBlockBytes = 16 * kMiB;

}  // namespace

Status SharedStrings::Add(std::string_view text) {
  if (size_ == kMaxTexts || open_block_.size() > kMaxBlockBytes) {
    return Fail(ErrorKind::kData,
                "it has more or longer texts than a workbook can; save it as CSV");
  }
  const auto length = static_cast<uint32_t>(text.size());
  open_block_.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
  ++size_;
  if (size_ % kTextsPerBlock != 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(blocks_.emplace_back(), spill_.Put(open_block_));
  open_block_.clear();
  return Status::OK();
}

Result<std::string_view> SharedStrings::Get(size_t index) {
  const size_t block = index / kTextsPerBlock;
  std::string_view rest = open_block_;
  if (block < blocks_.size()) {
    if (!held_ || held_block_ != block) {
      ARROW_ASSIGN_OR_RAISE(held_, spill_.Get(blocks_[block]));
      held_block_ = block;
    }
    rest = std::string_view(*held_);
  }
  for (size_t skip = index % kTextsPerBlock;; --skip) {
    uint32_t length = 0;
    std::memcpy(&length, rest.data(), sizeof length);
    if (skip == 0) return rest.substr(sizeof length, length);
    rest.remove_prefix(sizeof length + length);
  }
}

}  // namespace lakefeed::files::xlsx
