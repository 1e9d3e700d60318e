#include "lakefeed/delta/scan/deletion_vector.h"

#include <algorithm>

#include <arrow/buffer.h>
#include <arrow/util/crc32.h>

#include "lakefeed/core/random.h"
#include "lakefeed/delta/scan/roaring.h"

namespace lakefeed::delta {
namespace {

constexpr std::string_view kZ85 =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
constexpr std::string_view kMagic = "\xD1\xD3\x39\x64";  // 1681511377, little-endian.
constexpr size_t kUuidBytes = 16;
constexpr size_t kEncodedUuidBytes = 20;
constexpr int64_t kFrameBytes = 8;

std::string BigEndian(uint64_t value) {
  return {static_cast<char>(value >> 24U), static_cast<char>(value >> 16U),
          static_cast<char>(value >> 8U), static_cast<char>(value)};
}

/// Empty if `text` is not Z85. No whole word starts with '#', and some writers begin a short one
/// with a '#' for each byte that it lacks.
std::string DecodeZ85(std::string_view text) {
  std::string bytes;
  for (; text.size() >= 5; text.remove_prefix(5)) {
    const size_t lacking = std::min<size_t>(text.find_first_not_of('#'), 3);
    uint64_t word = 0;
    for (const char letter : text.substr(lacking, 5 - lacking)) {
      const size_t digit = kZ85.find(letter);
      if (digit == std::string_view::npos) return "";
      word = (word * kZ85.size()) + digit;
    }
    bytes += BigEndian(word).substr(lacking);
  }
  return bytes;
}

std::string EncodeZ85(std::string_view bytes) {
  std::string text;
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    uint64_t word = 0;
    for (const char byte : bytes.substr(0, 4)) word = (word << 8U) | static_cast<uint8_t>(byte);
    const size_t start = text.size();
    for (int digit = 0; digit < 5; ++digit, word /= kZ85.size())
      text.insert(start, 1, kZ85[word % kZ85.size()]);
  }
  return text;
}

/// The bitmap between its size and its checksum, as a file holds it.
std::string Framed(std::string_view bitmap) {
  return BigEndian(bitmap.size()) + std::string(bitmap) +
         BigEndian(arrow::internal::crc32(0, bitmap.data(), bitmap.size()));
}

Result<std::string> ReadBitmap(storage::Storage& storage, const DeletionVector& vector) {
  const auto path = DeletionVectorPath(vector);
  if (!path) return DecodeZ85(vector.path_or_inline).substr(0, vector.size_in_bytes);
  ARROW_ASSIGN_OR_RAISE(const auto input, storage.Open(*path, /*size_hint=*/0));
  ARROW_ASSIGN_OR_RAISE(const int64_t size, input->GetSize());
  const int64_t offset = vector.offset.value_or(0);
  if (offset < 0 || offset > size || vector.size_in_bytes < 0 ||
      vector.size_in_bytes > size - offset - kFrameBytes) {
    return Fail(ErrorKind::kFailed, "it is cut short");
  }
  ARROW_ASSIGN_OR_RAISE(const auto frame,
                        input->ReadAt(offset, vector.size_in_bytes + kFrameBytes));
  const std::string_view bitmap =
      std::string_view(*frame).substr(kFrameBytes / 2, vector.size_in_bytes);
  if (Framed(bitmap) != std::string_view(*frame))
    return Fail(ErrorKind::kFailed, "its checksum is wrong");
  return std::string(bitmap);
}

Result<RowSet> ReadRows(storage::Storage& storage, const DeletionVector& vector, int64_t rows) {
  ARROW_ASSIGN_OR_RAISE(const std::string bitmap, ReadBitmap(storage, vector));
  if (!bitmap.starts_with(kMagic)) return Fail(ErrorKind::kFailed, "its format is unknown");
  ARROW_ASSIGN_OR_RAISE(RowSet deleted,
                        DecodeRoaring(std::string_view(bitmap).substr(kMagic.size()), rows));
  if (deleted.Count() != vector.cardinality)
    return Fail(ErrorKind::kFailed, "the log has another row count for it");
  return deleted;
}

}  // namespace

std::optional<std::string> DeletionVectorPath(const DeletionVector& vector) {
  const std::string& text = vector.path_or_inline;
  if (vector.storage_type == "i") return std::nullopt;
  if (vector.storage_type != "u" || text.size() < kEncodedUuidBytes) return DecodePath(text);
  const std::string prefix = text.substr(0, text.size() - kEncodedUuidBytes);
  const std::string uuid = DecodeZ85(text.substr(prefix.size()));
  if (uuid.size() != kUuidBytes) return text;
  return fmt::format("{}{}deletion_vector_{}.bin", prefix, prefix.empty() ? "" : "/",
                     UuidText(uuid));
}

Result<RowSet> ReadDeletedRows(storage::Storage& storage, const DataFile& file, int64_t rows) {
  if (!file.deletion_vector) return RowSet(rows);
  auto deleted = ReadRows(storage, *file.deletion_vector, rows);
  for (const ErrorKind kind : {ErrorKind::kUnavailable, ErrorKind::kUsage}) {
    if (IsKind(deleted.status(), kind)) return deleted;
  }
  const std::string name =
      DeletionVectorPath(*file.deletion_vector).value_or("in the log for " + file.DecodedPath());
  ARROW_RETURN_NOT_OK(
      About(fmt::format("the deletion vector {} is damaged", name), deleted.status()));
  return deleted;
}

EncodedVector EncodeDeletionVector(const RowSet& deleted) {
  constexpr char kFileVersion = 1;
  const std::string bitmap = std::string(kMagic) + EncodeRoaring(deleted);
  const DeletionVector descriptor{"u", EncodeZ85(RandomUuidBytes()), 1, std::ssize(bitmap),
                                  deleted.Count()};
  return {descriptor, DeletionVectorPath(descriptor).value_or(""), kFileVersion + Framed(bitmap)};
}

DeletionVector InlineDeletionVector(const RowSet& deleted) {
  const std::string bitmap = std::string(kMagic) + EncodeRoaring(deleted);
  // Z85 takes whole words, and drops what is left of the padding.
  return {"i", EncodeZ85(bitmap + std::string(3, '\0')), std::nullopt, std::ssize(bitmap),
          deleted.Count()};
}

}  // namespace lakefeed::delta
