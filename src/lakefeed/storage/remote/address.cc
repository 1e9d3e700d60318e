#include "lakefeed/storage/remote/address.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>

#include "lakefeed/core/text.h"

namespace lakefeed::storage {
namespace {

// A log can name any URL, and a token must go to no other host than these.
constexpr std::array<std::string_view, 4> kAzureDomains = {
    ".blob.core.windows.net", ".blob.core.usgovcloudapi.net", ".blob.core.chinacloudapi.cn",
    ".blob.fabric.microsoft.com"};

bool IsPlain(std::string_view name, std::string_view marks) {
  return !name.empty() && std::ranges::all_of(name, [&](char c) {
    return std::isalnum(static_cast<uint8_t>(c)) != 0 || Contains(marks, c);
  });
}

Status NotAStore(std::string_view scheme) {
  return Fail(ErrorKind::kUsage,
              "a table cannot be at this {}:// URL; give a folder, or an s3://, az://, abfss:// or "
              "gs:// URL",
              scheme);
}

Status SetAzureHost(std::string_view given, Address& address) {
  address.host = ReplaceAll(Lower(given), ".dfs.", ".blob.");
  const auto ends_it = [&](std::string_view domain) { return address.host.ends_with(domain); };
  if (!IsPlain(address.host, ".-") || !std::ranges::any_of(kAzureDomains, ends_it)) {
    return Fail(ErrorKind::kUsage,
                "the URL's host is neither Azure Storage nor OneLake; for another server, write "
                "az://CONTAINER/PATH and set the storage option endpoint");
  }
  address.origin =
      fmt::format("abfss://{}@{}", address.bucket, ReplaceAll(address.host, ".blob.", ".dfs."));
  return Status::OK();
}

}  // namespace

bool IsUrl(std::string_view text) {
  const size_t end = text.find("://");
  return end != std::string_view::npos && IsPlain(text.substr(0, end), "+");
}

Result<Address> ParseAddress(std::string_view url) {
  const std::string scheme = Lower(url.substr(0, url.find("://")));
  const bool azure =
      Contains(Names{"az", "azure", "adl", "abfs", "abfss", "wasb", "wasbs"}, scheme);
  const bool s3 = Contains(Names{"s3", "s3a", "s3n"}, scheme);
  if (!azure && !s3 && !Contains(Names{"gs", "gcs", "https"}, scheme)) return NotAStore(scheme);
  std::string_view rest = url.substr(scheme.size() + 3);
  const auto take_part = [&] {
    const std::string_view part = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(rest.size(), part.size() + 1));
    return std::string(part);
  };
  const std::string authority = take_part();
  const std::string lower = Lower(url);
  if (Contains(authority, ':') && Contains(url, '@')) {
    return Fail(ErrorKind::kUsage, "give credentials as storage options, not in the URL");
  }
  if (Contains(url, '?') &&
      (lower.find("sig=") != std::string::npos || lower.find("signature=") != std::string::npos)) {
    return Fail(ErrorKind::kUsage,
                "the URL holds a signature; leave it out, and give credentials as storage options, "
                "such as sas_token");
  }
  Address address{.cloud = Cloud::kAzure, .bucket = authority};
  const size_t at = authority.rfind('@');
  if (scheme == "https") {
    address.bucket = take_part();
    if (!SetAzureHost(authority, address).ok()) return NotAStore(scheme);
  } else if (azure && at != std::string::npos) {
    address.bucket = authority.substr(0, at);
    ARROW_RETURN_NOT_OK(SetAzureHost(authority.substr(at + 1), address));
  } else if (azure) {
    address.origin = "az://" + authority;
  } else if (s3) {
    address = {.cloud = Cloud::kS3, .bucket = authority, .origin = "s3://" + authority};
  } else {
    address = {.cloud = Cloud::kGcs, .bucket = authority, .origin = "gs://" + authority};
  }
  // A OneLake workspace can be called anything.
  if (address.cloud == Cloud::kAzure ? address.bucket.empty() : !IsPlain(address.bucket, ".-_")) {
    return Fail(ErrorKind::kUsage, "the URL names no bucket; write it like {}://BUCKET/PATH",
                scheme);
  }
  address.key = NormalKey(rest);
  return address;
}

std::string NormalKey(std::string_view path) {
  Names parts;
  for (const auto range : std::views::split(path, '/')) {
    const std::string_view part(range.begin(), range.end());
    if (part == ".." && !parts.empty()) parts.pop_back();
    if (!part.empty() && part != "." && part != "..") parts.emplace_back(part);
  }
  return Join(parts, "/");
}

}  // namespace lakefeed::storage
