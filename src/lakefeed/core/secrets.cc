#include "lakefeed/core/secrets.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "lakefeed/core/text.h"

namespace lakefeed {
namespace {

constexpr std::string_view kMask = "***";
// Masking a shorter secret would garble ordinary words, and thereby reveal it.
constexpr size_t kMinSecretBytes = 4;

struct Registry {
  std::mutex mutex;
  std::vector<std::string> secrets;
};

Registry& TheRegistry() {
  static Registry registry;
  return registry;
}

void MaskUrlPasswords(std::string& text) {
  for (size_t at = text.find("://"); at != std::string::npos; at = text.find("://", at + 3)) {
    const size_t colon = text.find_first_of(":/@ ", at + 3);
    if (colon == std::string::npos || text[colon] != ':') continue;
    const size_t end = text.rfind('@', text.find('\n', colon));
    if (end != std::string::npos && end > colon) text.replace(colon + 1, end - colon - 1, kMask);
  }
}

void MaskKeyword(std::string& text, std::string_view keyword) {
  for (size_t at = Lower(text).find(keyword); at != std::string::npos;
       at = Lower(text).find(keyword, at + 1)) {
    const size_t begin = at + keyword.size();
    const bool quoted = begin < text.size() && text[begin] == '\'';
    const size_t end = quoted ? text.find('\'', begin + 1) : text.find_first_of(" \n", begin);
    text.replace(begin, std::min(end, text.size()) - begin, kMask);
  }
}

}  // namespace

void RegisterSecret(std::string_view secret) {
  if (secret.size() < kMinSecretBytes) return;
  Registry& registry = TheRegistry();
  const std::scoped_lock lock(registry.mutex);
  for (const std::string& form : {std::string(secret), PercentEncode(secret)}) {
    if (!Contains(registry.secrets, form)) registry.secrets.push_back(form);
  }
}

std::string MaskPasswords(std::string text) {
  MaskUrlPasswords(text);
  MaskKeyword(text, "password=");
  MaskKeyword(text, "pwd=");
  return text;
}

std::string MaskSecrets(std::string text) {
  text = MaskPasswords(std::move(text));
  Registry& registry = TheRegistry();
  const std::scoped_lock lock(registry.mutex);
  for (const std::string& secret : registry.secrets) text = ReplaceAll(text, secret, kMask);
  return text;
}

}  // namespace lakefeed
