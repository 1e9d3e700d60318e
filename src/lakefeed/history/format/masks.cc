#include "lakefeed/history/format/masks.h"

#include <cstdlib>

#include "lakefeed/core/secrets.h"
#include "lakefeed/core/text.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/storage/http/crypto.h"

namespace lakefeed::history {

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
                                            : hashes.Append(Hex(storage::HmacSha256(
                                                  key, ValueText(*values, row)))));
  }
  return hashes.Finish();
}

}  // namespace lakefeed::history
