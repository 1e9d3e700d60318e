#include "lakefeed/db/sqlserver/freetds.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>

#include "lakefeed/db/odbc/connection_string.h"

namespace lakefeed::db::sqlserver {
namespace {

using odbc::OptionOf;

constexpr std::array kPassedOn = {"driver",
                                  "uid",
                                  "database",
                                  "app",
                                  "wsid",
                                  "applicationintent",
                                  "trusted_connection",
                                  "realm",
                                  "language",
                                  "serverspn",
                                  "packetsize",
                                  "usentlmv2",
                                  "servername"};

/// FreeTDS checks a certificate only for a server that it finds in a configuration file, and finds
/// that only through the environment. Ours is in memory, and begins with the user's own.
class Configuration {
 public:
  /// Has the section for `host` read as given, until the result is dropped.
  Result<std::shared_ptr<void>> Publish(const std::string& host, const std::string& text) {
    std::unique_lock lock(mutex_);
    Section& section = sections_[Lower(host)];
    released_.wait(lock, [&] { return section.users == 0 || section.text == text; });
    if (section.text != text || !IsInEffect()) {
      section.text = text;
      ARROW_RETURN_NOT_OK(Write());
    }
    ++section.users;
    return std::shared_ptr<void>(nullptr, [this, &section](void*) {
      const std::scoped_lock releasing(mutex_);
      --section.users;
      released_.notify_all();
    });
  }

 private:
  struct Section {
    std::string text;
    int users = 0;
  };

  static constexpr const char* kVariable = "FREETDSCONF";

  std::string Path() const { return fmt::format("/proc/{}/fd/{}", getpid(), file_); }

  bool IsInEffect() const {
    const char* path = std::getenv(kVariable);
    return path != nullptr && path == Path();
  }

  // Another thread's driver may be reading the file, so a new one takes its place.
  Status Write() {
    if (const char* own = std::getenv(kVariable); own != nullptr && !IsInEffect()) {
      std::ostringstream content;
      content << std::ifstream(own).rdbuf();
      inherited_ = content.str();
    }
    std::string text = inherited_;
    for (const auto& [host, section] : sections_)
      text += fmt::format("\n[{}]\n{}", host, section.text);
    const int file = memfd_create("freetds.conf", MFD_CLOEXEC);
    const bool written = write(file, text.data(), text.size()) == std::ssize(text);
    if (file_ < 0) file_ = dup(file);
    const bool placed = written && dup2(file, file_) >= 0;
    close(file);
    if (!placed) return Fail(ErrorKind::kFailed, "cannot configure FreeTDS to check certificates");
    if (!IsInEffect()) setenv(kVariable, Path().c_str(), 1);
    return Status::OK();
  }

  std::mutex mutex_;
  std::condition_variable released_;
  std::map<std::string, Section> sections_;
  std::string inherited_;
  int file_ = -1;
};

Result<std::shared_ptr<void>> RequireCertificate(const StringMap& settings) {
  const std::string host = OptionOf(settings, "server");
  if (host.empty()) {
    return Fail(ErrorKind::kUsage,
                "the certificate of a Servername cannot be checked; give Server=HOST instead");
  }
  const std::string name = OptionOf(settings, "hostnameincertificate");
  if (!name.empty() && Lower(name) != Lower(host) &&
      !(name.starts_with("*.") && Lower(host).ends_with(Lower(name.substr(1))))) {
    return Fail(ErrorKind::kUsage,
                "FreeTDS cannot check HostNameInCertificate; connect by that name, or install "
                "Microsoft's ODBC driver");
  }
  const std::string file =
      OptionOf(settings, settings.contains("cafile") ? "cafile" : "servercertificate");
  if (!file.empty() &&
      (file.find_first_of("\n\r;#") != std::string::npos || !std::ifstream(file))) {
    return Fail(ErrorKind::kUsage,
                "cannot use the certificate file '{}'; give a readable PEM file, with no ; or # in "
                "its path",
                file);
  }
  std::string text = fmt::format("host = {}\nca file = {}\ncheck certificate hostname = yes\n",
                                 host, file.empty() ? "system" : file);
  if (settings.contains("instance") && !settings.contains("port"))
    text += fmt::format("instance = {}\n", settings.at("instance"));
  // Never destroyed, since a connection attempt that was given up on may outlast main().
  static auto* const kConfiguration = new Configuration();
  return kConfiguration->Publish(host, text);
}

/// Where no FreeTDS is registered, the wheel's serves. It lies beside the wheel's driver manager.
std::string InstalledOrCarried(const std::string& driver) {
  Dl_info manager{};
  if (driver != "libtdsodbc.so" || dladdr(reinterpret_cast<void*>(&SQLAllocHandle), &manager) == 0)
    return driver;
  const std::string carried =
      std::filesystem::path(manager.dli_fname).replace_filename("libtdsodbc-lakefeed.so");
  return std::ifstream(carried) ? carried : driver;
}

// The driver tells its version only once connected. Every version refuses this string as it parses
// it: for its two servers if "}}" is no escape, and otherwise for its open brace.
bool LacksEscapes(const std::string& driver, const Cancellation& stop) {
  const auto explain = [](const std::vector<odbc::Diagnostic>& diagnostics, bool /*connecting*/) {
    return Status::Invalid(diagnostics.front().message);
  };
  odbc::Login probe{.dialect = {.explain = explain},
                    .connection_string = odbc::ConnectionString({{"driver", driver}}) +
                                         "server=127.0.0.1;app={}};servername=other;"};
  return odbc::Connection::Open(std::move(probe), stop).status().message().starts_with("Only one");
}

Result<std::string> ConnectionString(StringMap options, const Cancellation& stop) {
  Names escaped;
  for (const auto& [keyword, value] : options) {
    if (odbc::NeedsBraces(value) && Contains(value, '}')) escaped.push_back(keyword);
  }
  if (escaped.empty() || !LacksEscapes(options["driver"], stop))
    return odbc::ConnectionString(options);
  // A value in braces then ends at "};".
  std::string verbatim;
  for (const std::string& keyword : escaped) {
    const std::string value = options.extract(keyword).mapped();
    if (value.find("};") != std::string::npos) {
      return Fail(ErrorKind::kUsage,
                  "this FreeTDS cannot take a {} with '}};' in it; install FreeTDS 1.4 or later, "
                  "or Microsoft's ODBC driver",
                  keyword == "pwd" ? "password" : keyword);
    }
    verbatim += fmt::format("{}={{{}}};", keyword, value);
  }
  return odbc::ConnectionString(options) + verbatim;
}

}  // namespace

Result<odbc::Login> FreeTdsLogin(const StringMap& settings, const Cancellation& stop) {
  const std::string authentication = Lower(OptionOf(settings, "authentication"));
  if (settings.contains("access_token") ||
      (!authentication.empty() && authentication != "sqlpassword")) {
    return Fail(ErrorKind::kUsage,
                "Entra ID logins need Microsoft's ODBC driver; install msodbcsql18, and leave out "
                "CAFile and any other Driver");
  }
  StringMap options = {{"clientcharset", "UTF-8"}, {"packetsize", "32767"}};
  for (const std::string keyword : kPassedOn) {
    if (settings.contains(keyword)) options[keyword] = settings.at(keyword);
  }
  options["driver"] = InstalledOrCarried(options["driver"]);
  // Older versions of the protocol send dates as text and cut long values.
  options["tds_version"] = "7.4";
  if (settings.contains("password")) options["pwd"] = settings.at("password");
  if (settings.contains("port")) options["port"] = settings.at("port");
  const std::string encrypt = OptionOf(settings, "encrypt");
  const bool encrypted = encrypt == "yes" || encrypt == "strict";
  if (encrypted) options["encryption"] = encrypt == "yes" ? "require" : "strict";

  odbc::Login login;
  if (encrypt == "strict" || (encrypted && OptionOf(settings, "trustservercertificate") != "yes")) {
    ARROW_ASSIGN_OR_RAISE(login.hold, RequireCertificate(settings));
    options["servername"] = settings.at("server");
  } else if (settings.contains("server")) {
    const bool by_instance = settings.contains("instance") && !settings.contains("port");
    options["server"] = settings.at("server") + (by_instance ? "\\" + settings.at("instance") : "");
  }
  ARROW_ASSIGN_OR_RAISE(login.connection_string, ConnectionString(std::move(options), stop));
  return login;
}

}  // namespace lakefeed::db::sqlserver
