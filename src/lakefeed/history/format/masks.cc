#include "lakefeed/history/format/masks.h"

#include <algorithm>
#include <cstdlib>

#include "lakefeed/core/random.h"
#include "lakefeed/core/secrets.h"
#include "lakefeed/core/text.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/history/format/stored_masks.h"
#include "lakefeed/storage/http/crypto.h"

namespace lakefeed::history {
namespace {

/// No value of a source begins with it, since it never leaves this process.
const std::string& HashedMark() {
  static const std::string kMark = RandomUuid();
  return kMark;
}

std::string HashOf(const arrow::Array& values, int64_t row, std::string_view key) {
  if (arrow::is_binary_like(values.type_id())) {
    const std::string_view bytes = As<arrow::BinaryArray>(values).GetView(row);
    if (bytes.starts_with(HashedMark())) return std::string(bytes.substr(HashedMark().size()));
  }
  return Hex(storage::HmacSha256(key, ValueText(values, row)));
}

}  // namespace

std::optional<Mask> ParseMask(std::string_view name) {
  if (name == "null") return Mask::kNull;
  return name == "hash" ? std::optional(Mask::kHash) : std::nullopt;
}

Result<std::string> MaskKey(const std::string& given) {
  const char* variable = std::getenv("LAKEFEED_MASK_KEY");
  std::string key = given.empty() && variable != nullptr ? variable : given;
  if (key.empty()) {
    return Fail(ErrorKind::kUsage,
                "a hashed column needs a secret key; set LAKEFEED_MASK_KEY, or give mask_key");
  }
  RegisterSecret(key);
  return key;
}

Result<ArrayPtr> ApplyMask(const ArrayPtr& values, Mask mask, std::string_view key) {
  if (mask == Mask::kNull) return arrow::MakeArrayOfNull(values->type(), values->length());
  arrow::StringBuilder hashes;
  for (int64_t row = 0; row < values->length(); ++row) {
    ARROW_RETURN_NOT_OK(values->IsNull(row) ? hashes.AppendNull()
                                            : hashes.Append(HashOf(*values, row, key)));
  }
  return hashes.Finish();
}

std::optional<Mask> MaskOf(const Shape& shape, const std::string& source_name) {
  const auto found = shape.masks.find(source_name);
  if (found == shape.masks.end()) return std::nullopt;
  // A mask that this version does not know must hide no less.
  return ParseMask(found->second).value_or(Mask::kNull);
}

std::string MaskKeyId(std::string_view key) {
  constexpr size_t kBytes = 8;
  return Hex(storage::HmacSha256(key, "lakefeed mask key id").substr(0, kBytes));
}

Result<ArrayPtr> AsAlreadyHashed(const arrow::Array& hashes, const TypePtr& source_type) {
  if (!arrow::is_binary_like(source_type->id())) return Status::TypeError("not text or bytes");
  arrow::StringBuilder marked;
  for (int64_t row = 0; row < hashes.length(); ++row) {
    ARROW_RETURN_NOT_OK(hashes.IsNull(row) ? marked.AppendNull()
                                           : marked.Append(HashedMark() + ValueText(hashes, row)));
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr text, marked.Finish());
  return text->View(source_type);
}

Status WithoutQuotedValues(const Status& status, std::string_view in_their_place) {
  const std::string& message = status.message();
  size_t begin = std::string::npos;
  for (const char* speaker :
       {"PostgreSQL: ", "MySQL: ", "SQLite: ", "SQL Server: ", "ODBC source: "})
    begin = std::min(begin, message.find(speaker));
  // Errors of other kinds quote names, but for PostgreSQL's about a text that is no value of a
  // type.
  const bool is_about_data = IsKind(status, ErrorKind::kFailed) || IsKind(status, ErrorKind::kData);
  const size_t open =
      is_about_data ? message.find_first_of("\"'", begin) : message.find(": \"", begin);
  if (open == std::string::npos) return status;
  const size_t close = message.find_last_of("\"'");
  return Fail(KindOf(status), "{} ({}){}", Strip(std::string_view(message).substr(0, open)),
              in_their_place, close > open ? message.substr(close + 1) : "");
}

}  // namespace lakefeed::history
