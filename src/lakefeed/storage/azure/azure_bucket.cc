#include "lakefeed/storage/azure/azure_bucket.h"

#include <map>
#include <utility>

#include "lakefeed/core/random.h"
#include "lakefeed/storage/azure/account.h"
#include "lakefeed/storage/azure/azure_credentials.h"
#include "lakefeed/storage/http/crypto.h"
#include "lakefeed/storage/http/xml.h"

namespace lakefeed::storage {
namespace {

using enum Verdict::Kind;

// Listings mark directories from 2020-10-02 on, and encode odd names from 2021-02-12.
constexpr const char* kApiVersion = "2021-08-06";

std::string NameOf(const XmlElement& entry) {
  const XmlElement& name = entry["Name"];
  const auto encoded = name.attributes.find("Encoded");
  if (encoded == name.attributes.end() || encoded->second != "true") return name.text;
  return DecodedUrl(name.text);
}

class BlockUpload : public Upload {
 public:
  BlockUpload(Bucket& bucket, std::string key) : bucket_(bucket), key_(std::move(key)) {}

  Status Send(const Part& part) override {
    return Put({{"comp", "block"}, {"blockid", BlockId(part.number)}}, part.bytes);
  }

  // "Latest" also finds committed blocks, so this can be repeated after a lost reply.
  Status Finish(const Part& last) override {
    ARROW_RETURN_NOT_OK(Send(last));
    std::string list = R"(<?xml version="1.0" encoding="utf-8"?><BlockList>)";
    for (int number = 0; number <= last.number; ++number)
      list += fmt::format("<Latest>{}</Latest>", BlockId(number));
    return Put({{"comp", "blocklist"}}, list + "</BlockList>");
  }

  // There is no request for it. Azure drops uncommitted blocks after a week.
  void Abort() override {}

 private:
  // All of one blob must be equally long.
  std::string BlockId(int number) const { return Base64(fmt::format("{:016x}{:08}", id_, number)); }

  Status Put(StringMap query, std::string_view bytes) {
    Request request = bucket_.GetRequest(key_);
    request.method = "PUT";
    request.url.query = std::move(query);
    request.body = bytes;
    return bucket_.Send(request, "write", key_).status;
  }

  Bucket& bucket_;
  std::string key_;
  uint64_t id_ = RandomWord();
};

/// Speaks the Blob API, which accounts with a hierarchical namespace and OneLake also have.
class AzureBucket : public Bucket {
 public:
  AzureBucket(const Address& address, Settings settings, std::shared_ptr<HttpClient> http,
              CredentialSource credentials, const Url& account, StringMap customer_key)
      : Bucket(address, std::move(settings), std::move(http), std::move(credentials)),
        root_(account.Under(address.bucket)),
        customer_key_(std::move(customer_key)) {}

  Request GetRequest(const std::string& key) const override {
    return {"GET", root_.Under(key), customer_key_};
  }

  Request PutRequest(const std::string& key, std::string_view bytes,
                     bool if_absent) const override {
    Request request{"PUT", root_.Under(key), customer_key_, bytes};
    request.headers["x-ms-blob-type"] = "BlockBlob";
    if (if_absent) request.headers["if-none-match"] = "*";
    return request;
  }

  Request DeleteRequest(const std::string& key) const override {
    return {"DELETE", root_.Under(key)};
  }

  bool ListsFrom() const override { return false; }

  Result<Page> List(const Listing& listing, const std::string& token) override {
    Request request{.url = root_};
    StringMap& query = request.url.query;
    query = {{"restype", "container"}, {"comp", "list"}};
    if (!listing.prefix.empty()) query["prefix"] = listing.prefix;
    if (listing.shallow) query["delimiter"] = "/";
    if (!token.empty()) query["marker"] = token;
    const Exchange list = Send(request, "list", listing.prefix);
    // Where directories are real, one that is missing can be an error.
    if (token.empty() && list.reply.Header("x-ms-error-code") == "PathNotFound") return Page();
    ARROW_RETURN_NOT_OK(list.status);
    const XmlElement result = ParseXml(list.reply.body);
    if (result.name != "EnumerationResults") return Garbled(listing.prefix);
    Page page{.next = result["NextMarker"].text};
    for (const XmlElement& entry : result["Blobs"].children) {
      const XmlElement& facts = entry["Properties"];
      if (entry.name == "BlobPrefix" || facts["ResourceType"].text == "directory") {
        page.folders.push_back(NameOf(entry));
      } else if (entry.name == "Blob") {
        ARROW_ASSIGN_OR_RAISE(
            page.objects.emplace_back(),
            InfoOf(NameOf(entry), facts["Content-Length"].text, facts["Last-Modified"].text));
      }
    }
    return page;
  }

  Result<std::unique_ptr<Upload>> BeginUpload(const std::string& key) override {
    return std::make_unique<BlockUpload>(*this, key);
  }

 protected:
  void Authorize(Request& request, const Credential& credential) const override {
    request.headers.insert({{"x-ms-version", kApiVersion}, {"x-ms-date", HttpDateNow()}});
    if (!credential.token.empty()) {
      request.headers["authorization"] = "Bearer " + credential.token;
    } else if (credential.key_id == kSasKeyId) {
      request.url.query.merge(ParseForm(credential.key));
    } else if (!credential.key.empty()) {
      SignForAzure(request, settings()["account_name"], credential.key);
    }
  }

  Verdict Judge(const Request& request, const Reply& reply) override {
    static const std::map<std::string, Verdict::Kind> kKinds = {
        {"ContainerNotFound", kNoBucket}, {"FilesystemNotFound", kNoBucket},
        {"WorkspaceNotFound", kNoBucket}, {"ContainerBeingDeleted", kNoBucket},
        {"BlobAlreadyExists", kExists},   {"PathAlreadyExists", kExists},
        {"ConditionNotMet", kExists},     {"AuthenticationFailed", kCredentials},
        {"ResourceNotFound", kRights},    {"PublicAccessNotPermitted", kRights}};
    Verdict verdict = Verdict::Of(reply);
    if (reply.ok()) return verdict;
    // Leases and retention policies refuse with the same statuses.
    if (verdict.kind == kExists || (verdict.kind == kNoObject && request.method == "PUT"))
      verdict.kind = kOther;
    const XmlElement error = ParseXml(reply.body);
    for (const std::string& code : {error["Code"].text, reply.Header("x-ms-error-code")}) {
      if (!code.empty()) verdict.code = code;
    }
    verdict.message = error["Message"].text;
    if (const auto found = kKinds.find(verdict.code); found != kKinds.end())
      verdict.kind = found->second;
    return verdict;
  }

 private:
  Url root_;
  StringMap customer_key_;
};

}  // namespace

Result<BucketPtr> OpenAzureBucket(const Address& address, Settings settings) {
  ARROW_ASSIGN_OR_RAISE(const Url account, ResolveAzureAccount(address, settings));
  StringMap customer_key;
  if (settings.Has("encryption_key")) {
    const std::string key = DecodeBase64(settings["encryption_key"]).value_or("");
    if (key.size() != 32) return Fail(ErrorKind::kUsage, "encryption_key takes 32 bytes in Base64");
    customer_key = {{"x-ms-encryption-algorithm", "AES256"},
                    {"x-ms-encryption-key", Base64(key)},
                    {"x-ms-encryption-key-sha256", Base64(Sha256(key))}};
  }
  ARROW_ASSIGN_OR_RAISE(HttpOptions options, settings.Http());
  const auto http = std::make_shared<HttpClient>(std::move(options));
  ARROW_ASSIGN_OR_RAISE(CredentialSource credentials, AzureCredentials(settings, http));
  return std::make_shared<AzureBucket>(address, std::move(settings), http, std::move(credentials),
                                       account, std::move(customer_key));
}

}  // namespace lakefeed::storage
