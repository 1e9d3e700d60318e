#include "lakefeed/storage/http/curl.h"

#include <dlfcn.h>

namespace lakefeed::storage {
namespace {

Result<Curl> LoadOnce() {
  // The wheel's copy, or else the system's.
  void* library = dlopen("libcurl-lakefeed.so.4", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
  const auto find = [&]<typename Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    return function != nullptr;
  };
  Curl curl{};
  decltype(&curl_global_init) start = nullptr;
  if (library == nullptr || !find(start, "curl_global_init") ||
      !find(curl.init, "curl_easy_init") || !find(curl.reset, "curl_easy_reset") ||
      !find(curl.cleanup, "curl_easy_cleanup") || !find(curl.set, "curl_easy_setopt") ||
      !find(curl.perform, "curl_easy_perform") || !find(curl.describe, "curl_easy_strerror") ||
      !find(curl.append, "curl_slist_append") || !find(curl.free_list, "curl_slist_free_all") ||
      start(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
    return Fail(ErrorKind::kUsage,
                "object stores need libcurl; on Debian or Ubuntu: apt-get install libcurl4");
  }
  return curl;
}

}  // namespace

Result<const Curl*> Curl::Load() {
  static const Result<Curl> kCurl = LoadOnce();
  ARROW_RETURN_NOT_OK(kCurl.status());
  return &*kCurl;
}

}  // namespace lakefeed::storage
