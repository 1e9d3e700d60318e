#include "lakefeed/db/postgres/copy_parser.h"

#include <cstring>

#include "lakefeed/core/short_copy.h"
#include "lakefeed/db/postgres/wire.h"

namespace lakefeed::db::postgres {
namespace {

Status Malformed() {
  return Fail(ErrorKind::kInterrupted, "PostgreSQL's COPY data is cut short or malformed");
}

/// The size of the first row in `bytes`, or zero if only part of it is there.
size_t SplitRow(std::string_view bytes, std::span<std::string_view> cells) {
  size_t at = sizeof(int16_t);
  for (std::string_view& cell : cells) {
    if (at + sizeof(int32_t) > bytes.size()) return 0;
    const auto size = LoadBigEndian<int32_t>(&bytes[at]);
    at += sizeof(int32_t);
    cell = size < 0 ? std::string_view() : std::string_view(bytes.begin() + at, size);
    at += cell.size();
  }
  return at <= bytes.size() ? at : 0;
}

}  // namespace

Result<bool> CopyParser::Fill(const Read& read) {
  while (state_ != State::kTrailer) {
    ARROW_RETURN_NOT_OK(Decode());
    if (batch().full()) return true;
    ARROW_ASSIGN_OR_RAISE(const size_t size, Refill(read));
    if (state_ == State::kTrailer ? !unread_.empty() : size == 0) return Malformed();
  }
  state_ = State::kHeader;
  return false;
}

/// Reads on behind the part of a row that is left.
Result<size_t> CopyParser::Refill(const Read& read) {
  const size_t left = unread_.size();
  if (left > 0 && unread_.data() != buffer_.data())
    std::memmove(buffer_.data(), unread_.data(), left);
  if (left + kCopySlack == buffer_.size()) buffer_.resize(left + (left / 2));
  ARROW_ASSIGN_OR_RAISE(const size_t size,
                        read(std::span(buffer_).first(buffer_.size() - kCopySlack).subspan(left)));
  unread_ = {buffer_.data(), left + size};
  return size;
}

/// Takes whole rows until the batch is full.
Status CopyParser::Decode() {
  constexpr std::string_view kSignature("PGCOPY\n\xFF\r\n\0", 11);
  if (state_ == State::kHeader) {
    WireReader in(unread_);
    const std::string_view signature = in.Bytes(kSignature.size());
    in.Number<uint32_t>();  // Flags.
    in.Cell();              // Extensions.
    if (!in.ok()) return Status::OK();
    if (signature != kSignature) return Malformed();
    unread_ = in.rest();
    state_ = State::kRows;
  }
  while (unread_.size() >= sizeof(int16_t) && !batch().full()) {
    const auto width = LoadBigEndian<int16_t>(unread_.begin());
    if (width == -1) {
      unread_.remove_prefix(sizeof(width));
      state_ = State::kTrailer;
      break;
    }
    if (std::cmp_not_equal(width, decoder_.width())) return Malformed();
    const size_t size = SplitRow(unread_, {decoder_.NextRow(), decoder_.width()});
    if (size == 0) break;
    unread_.remove_prefix(size);
    ARROW_RETURN_NOT_OK(decoder_.EndRow(size));
  }
  return decoder_.Flush();
}

}  // namespace lakefeed::db::postgres
