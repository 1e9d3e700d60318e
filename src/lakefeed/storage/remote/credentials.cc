#include "lakefeed/storage/remote/credentials.h"

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <thread>
#include <utility>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/calendar.h"
#include "lakefeed/core/secrets.h"
#include "lakefeed/core/small_file.h"
#include "lakefeed/core/stop_scope.h"
#include "lakefeed/core/subprocess.h"
#include "lakefeed/storage/http/xml.h"

namespace lakefeed::storage {
namespace {

constexpr int64_t kMarginMs = 300'000;
constexpr int64_t kRetryRenewalMs = 10'000;
constexpr std::chrono::seconds kProgramTimeout(60);

std::string Complaint(const Reply& reply) {
  const Json json = ParseJson(reply.body);
  for (const auto& text :
       {StringMember(json, "error_description"), StringMember(Member(json, "error"), "message"),
        StringMember(json, "error"), StringMember(json, "message")}) {
    if (text) return Gist(*text);
  }
  const XmlElement xml = ParseXml(reply.body);
  const XmlElement& error = xml["Error"];
  if (error.name.empty()) return fmt::format("HTTP {}", reply.status);
  return Gist(fmt::format("{}: {}", error["Code"].text, error["Message"].text));
}

// A renewal holds the mutex for as long as it takes, and may itself be waiting for our caller.
Result<std::unique_lock<std::mutex>> LockUnlessStopped(std::mutex& mutex) {
  constexpr std::chrono::microseconds kLongestPause(5000);
  std::unique_lock lock(mutex, std::defer_lock);
  for (std::chrono::microseconds pause(20); !lock.try_lock();
       pause = std::min(2 * pause, kLongestPause)) {
    if (pause == kLongestPause && StopScope::Requested()) return CancelledError();
    std::this_thread::sleep_for(pause);
  }
  return lock;
}

}  // namespace

CredentialSource Fixed(Credential credential) {
  return [credential = std::move(credential)] { return credential; };
}

CredentialSource FirstOf(std::vector<CredentialSource> sources, std::string cloud,
                         std::string remedy) {
  return [sources = std::move(sources), cloud = std::move(cloud), remedy = std::move(remedy),
          chosen = std::optional<size_t>()]() mutable -> Result<Credential> {
    if (chosen) return sources[*chosen]();
    std::string reasons;
    for (size_t i = 0; i < sources.size(); ++i) {
      Result<Credential> credential = sources[i]();
      if (credential.ok()) chosen = i;
      if (chosen || IsKind(credential.status(), ErrorKind::kCancelled)) return credential;
      reasons += "; " + credential.status().message();
    }
    return Fail(ErrorKind::kUsage, "no {} credentials were found{}; {}", cloud, reasons, remedy);
  };
}

Status CredentialCache::Renew() {
  ARROW_ASSIGN_OR_RAISE(current_, source_());
  RegisterSecret(current_.key);
  RegisterSecret(current_.token);
  const int64_t left_ms = std::max<int64_t>(0, current_.expires_ms - NowMillis());
  renew_ms_ = current_.expires_ms - std::min(kMarginMs, left_ms / 2);
  fetched_ = true;
  return Status::OK();
}

Result<Credential> CredentialCache::Get() {
  ARROW_ASSIGN_OR_RAISE(const auto lock, LockUnlessStopped(mutex_));
  if (NowMillis() < renew_ms_) return current_;
  const Status renewed = Renew();
  if (renewed.ok()) return current_;
  // An early renewal may fail while the old credential still works.
  if (!fetched_ || NowMillis() >= current_.expires_ms) return renewed;
  renew_ms_ = std::min(current_.expires_ms, NowMillis() + kRetryRenewalMs);
  return current_;
}

Result<bool> CredentialCache::Replace(const Credential& refused) {
  ARROW_ASSIGN_OR_RAISE(const auto lock, LockUnlessStopped(mutex_));
  const auto differs = [&] {
    return current_.key != refused.key || current_.token != refused.token;
  };
  if (!differs()) ARROW_RETURN_NOT_OK(Renew());
  return differs();
}

Result<std::string> AskForCredentials(HttpClient& http, const Request& request,
                                      std::string_view who) {
  Result<Reply> reply = http.Fetch(request);
  ARROW_RETURN_NOT_OK(About(who, reply.status()));
  if (reply->ok()) return std::move(reply->body);
  return Fail(reply->IsTransient() ? ErrorKind::kUnavailable : ErrorKind::kUsage,
              "{} gave no credentials ({})", who, Complaint(*reply));
}

Result<Credential> AskForToken(HttpClient& http, Request request, const StringMap& form,
                               std::string_view who) {
  constexpr int64_t kUsualSeconds = 3600;
  const std::string body = FormText(form);
  if (!form.empty()) {
    request.method = "POST";
    request.headers["content-type"] = "application/x-www-form-urlencoded";
    request.body = body;
  }
  ARROW_ASSIGN_OR_RAISE(const std::string text, AskForCredentials(http, request, who));
  const Json json = ParseJson(text);
  const auto token = StringMember(json, "access_token");
  if (!token) return Fail(ErrorKind::kUsage, "{} answered without a token", who);
  const int64_t now = NowMillis() / 1000;
  const int64_t expires = LooseInt(json, "expires_on")
                              .value_or(now + LooseInt(json, "expires_in").value_or(kUsualSeconds));
  return Credential{.token = *token, .expires_ms = expires * 1000};
}

Result<std::string> RunForCredentials(const Names& arguments, std::string_view who) {
  auto run = RunProgram(arguments, kProgramTimeout, Cancellation(StopScope::Current()));
  if (IsKind(run.status(), ErrorKind::kCancelled)) return run.status();
  if (run.ok() && run->status == 0) return std::move(run->output);
  return Fail(ErrorKind::kUsage, "{} gave no credentials ({})", who,
              Gist(run.ok() ? run->errors : run.status().message()));
}

Result<std::string> ReadSecretFile(const std::string& path, std::string_view what) {
  if (const auto text = ReadFileStart(path, kMiB)) return std::string(Strip(*text));
  return Fail(ErrorKind::kUsage, "cannot read {}: {}", what,
              std::generic_category().message(errno));
}

std::optional<int64_t> LooseInt(const Json& object, const char* name) {
  const auto text = StringMember(object, name);
  const auto number = text ? ParseNumber<int64_t>(*text) : IntMember(object, name);
  return number >= 0 && number < kMaxMicros / kMicrosPerSecond ? number : std::nullopt;
}

}  // namespace lakefeed::storage
