#include "lakefeed/history/format/erased_keys.h"

#include <openssl/evp.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "lakefeed/core/convert.h"
#include "lakefeed/core/random.h"
#include "lakefeed/core/secrets.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/delta/log/schema.h"
#include "lakefeed/storage/http/crypto.h"

namespace lakefeed::history {
namespace {

constexpr std::string_view kPrefix = "lakefeed.erased.";
constexpr size_t kIdBytes = 8;
constexpr size_t kDigestBytes = sizeof(ErasedList::Digest);

/// SipHash-2-4 with 128 bits: every row that a load reads is hashed, and HMAC would take longer
/// than the rest of the load.
class SipHash {
 public:
  /// Of `key`, the first 16 bytes count.
  explicit SipHash(std::string_view key) : key_(key) {}

  Result<ErasedList::Digest> Of(std::string_view bytes) const {
    const auto raw = [](std::string_view text) {
      return reinterpret_cast<const unsigned char*>(
          text.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
    };
    ErasedList::Digest digest{};
    size_t size = 0;
    if (state_ && EVP_MAC_init(state_.get(), raw(key_), kDigestBytes, nullptr) == 1 &&
        EVP_MAC_update(state_.get(), raw(bytes), bytes.size()) == 1 &&
        EVP_MAC_final(state_.get(), digest.data(), &size, digest.size()) == 1 &&
        size == digest.size()) {
      return digest;
    }
    return Fail(ErrorKind::kFailed,
                "erased keys are hashed with SipHash, which this OpenSSL does not offer; enable "
                "its default provider");
  }

 private:
  static EVP_MAC_CTX* NewState() {
    static EVP_MAC* const kMac = EVP_MAC_fetch(nullptr, "SIPHASH", nullptr);
    return kMac != nullptr ? EVP_MAC_CTX_new(kMac) : nullptr;
  }

  std::string_view key_;
  std::unique_ptr<EVP_MAC_CTX, void (*)(EVP_MAC_CTX*)> state_{NewState(), EVP_MAC_CTX_free};
};

std::string SecretId(const std::string& secret, const std::string& salt) {
  return secret.empty() ? "" : Hex(storage::HmacSha256(secret, "id " + salt).substr(0, kIdBytes));
}

/// A value is hashed as its text, which only a change between some types alters.
Result<ArrayPtr> AsListed(const ArrayPtr& values, const std::string& type_name) {
  if (delta::TypeName(*values->type()) == type_name) return values;
  const TypePtr then = delta::ParseTypeName(type_name).ValueOr(arrow::utf8());
  const bool same_text =
      then->id() == arrow::Type::STRING ||
      (values->type_id() == arrow::Type::STRING && arrow::is_integer(then->id()));
  if (same_text || !CanConvert(*values->type(), *then)) return values;
  ARROW_ASSIGN_OR_RAISE(const Converted converted, Convert(values, then));
  return converted.values;
}

Status TooMany() {
  return Fail(ErrorKind::kUsage,
              "a table can list at most {} erased keys; to keep out more, load it with --where, "
              "and then prune and vacuum it",
              WithCommas(kMaxErasedKeys));
}

Status Damaged(const std::string& name) {
  return Fail(ErrorKind::kFailed, "its property {} is damaged; set it as an earlier version has it",
              name);
}

}  // namespace

std::string EraseSecret() {
  const char* variable = std::getenv("LAKEFEED_ERASE_KEY");
  if (variable == nullptr || *variable == 0) return "";
  RegisterSecret(variable);
  return variable;
}

ErasedList::ErasedList(std::string name, const Json& header, const std::string& secret)
    : name_(std::move(name)),
      columns_(StringsOf(Member(header, "columns"))),
      types_(StringsOf(Member(header, "types"))),
      salt_(StringMember(header, "salt").value_or("")),
      secret_id_(StringMember(header, "secretId").value_or("")),
      hash_key_(storage::HmacSha256(secret_id_.empty() ? salt_ : secret, "key " + salt_)) {}

ErasedList ErasedList::For(const StringMap& properties, const arrow::Schema& columns,
                           const std::string& secret) {
  Names types;
  for (const auto& field : columns.fields()) types.push_back(delta::TypeName(*field->type()));
  for (const auto& [name, text] : properties) {
    if (!name.starts_with(kPrefix)) continue;
    ErasedList list(name, ParseJson(text), secret);
    if (list.columns_ == columns.field_names() && list.types_ == types &&
        list.secret_id_ == SecretId(secret, list.salt_)) {
      return list;
    }
  }
  const std::string salt = Hex(RandomUuidBytes());
  return {fmt::format("{}{}", kPrefix, salt.substr(0, kIdBytes)),
          {{"columns", columns.field_names()},
           {"types", types},
           {"salt", salt},
           {"secretId", SecretId(secret, salt)}},
          secret};
}

Result<std::vector<ErasedList>> ErasedList::AllOf(const StringMap& properties,
                                                  const std::string& secret) {
  std::vector<ErasedList> lists;
  for (const auto& [name, text] : properties) {
    if (!name.starts_with(kPrefix)) continue;
    const Json json = ParseJson(text);
    ErasedList list(name, json, secret);
    if (list.columns_.empty() || list.columns_.size() != list.types_.size() || list.salt_.empty())
      return Damaged(name);
    if (!list.secret_id_.empty() && list.secret_id_ != SecretId(secret, list.salt_)) {
      return Fail(ErrorKind::kUsage,
                  "its erased keys are hashed with {}; set LAKEFEED_ERASE_KEY as it was for erase",
                  secret.empty() ? "a secret" : "another secret");
    }
    ARROW_RETURN_NOT_OK(list.AddSaved(json));
    lists.push_back(std::move(list));
  }
  return lists;
}

void ErasedList::RenameColumns(StringMap& properties, const StringMap& renames) {
  for (auto& [name, text] : properties) {
    Json list = ParseJson(name.starts_with(kPrefix) ? text : "");
    if (!list.is_object()) continue;
    Names columns = StringsOf(Member(list, "columns"));
    for (std::string& column : columns) {
      if (renames.contains(column)) column = renames.at(column);
    }
    list["columns"] = columns;
    text = DumpJson(list);
  }
}

Status ErasedList::AddSaved(const Json& list) {
  const auto bytes = storage::DecodeBase64(StringMember(list, "hashes").value_or("?"));
  if (!bytes || bytes->size() % kDigestBytes != 0) return Damaged(name_);
  for (size_t at = 0; at < bytes->size(); at += kDigestBytes) {
    Digest digest{};
    std::memcpy(digest.data(), &(*bytes)[at], kDigestBytes);
    ARROW_RETURN_NOT_OK(Add(digest));
  }
  return Status::OK();
}

Result<std::vector<ErasedList::Digest>> ErasedList::DigestsOf(
    const arrow::ArrayVector& values) const {
  arrow::ArrayVector columns;
  for (size_t i = 0; i < values.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), AsListed(values[i], types_[i]));
  }
  const SipHash hash(hash_key_);
  std::vector<Digest> digests(columns.front()->length());
  std::string message;
  for (int64_t row = 0; row < std::ssize(digests); ++row) {
    message.clear();
    for (const ArrayPtr& column : columns) {
      if (column->IsValid(row)) {
        const std::string text = ValueText(*column, row);
        message.append(std::to_string(text.size())).append(":").append(text);
      }
      message += ';';
    }
    ARROW_ASSIGN_OR_RAISE(digests[row], hash.Of(message));
  }
  return digests;
}

Status ErasedList::Add(const Digest& digest) {
  digests_.insert(digest);
  return size() > kMaxErasedKeys ? TooMany() : Status::OK();
}

Json ErasedList::Header() const {
  Json header = {{"columns", columns_}, {"types", types_}, {"salt", salt_}};
  if (!secret_id_.empty()) header["secretId"] = secret_id_;
  return header;
}

Status ErasedList::SaveInto(StringMap& properties) const {
  if (digests_.empty()) return Status::OK();
  ErasedList all = *this;
  if (properties.contains(name_)) ARROW_RETURN_NOT_OK(all.AddSaved(ParseJson(properties[name_])));
  // In order, so that the list does not tell which was erased when.
  std::vector<Digest> sorted(all.digests_.begin(), all.digests_.end());
  std::ranges::sort(sorted);
  std::string bytes;
  for (const Digest& digest : sorted) bytes.append(digest.begin(), digest.end());
  Json list = Header();
  list["hashes"] = storage::Base64(bytes);
  properties[name_] = DumpJson(list);
  return Status::OK();
}

Result<ErasedLists> ErasedListsOf(const StringMap& properties, const std::string& secret) {
  ARROW_ASSIGN_OR_RAISE(std::vector<ErasedList> lists, ErasedList::AllOf(properties, secret));
  if (lists.empty()) return ErasedLists();
  return std::make_shared<const std::vector<ErasedList>>(std::move(lists));
}

Status CannotRecognise(const ErasedList& list, const std::string& column, std::string_view why) {
  return Fail(ErrorKind::kUsage,
              "erased rows are known by the column '{}', which {}, so they would come back; undo "
              "that or, once the source no longer has them, forget them with: lakefeed alter "
              "TARGET --unset {}",
              column, why, list.name());
}

}  // namespace lakefeed::history
