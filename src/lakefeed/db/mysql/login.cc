#include "lakefeed/db/mysql/login.h"

#include <dlfcn.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "lakefeed/db/mysql/errors.h"
#include "lakefeed/db/uninterruptible.h"

namespace lakefeed::db::mysql {
namespace {

// The ways of logging in that do not hand the password to whoever answers.
constexpr const char* kChallengePlugins =
    "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec,"
    "auth_gssapi_client";

void SetEncryption(MYSQL* mysql, const Settings& settings) {
  const auto wanted = static_cast<my_bool>(settings.encryption != Encryption::kOff);
  const auto checked = static_cast<my_bool>(settings.encryption == Encryption::kChecked);
  mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &wanted);
  mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &checked);
  for (const auto& [option, name] : {std::pair(MYSQL_OPT_SSL_CA, "ssl_ca"),
                                     {MYSQL_OPT_SSL_CAPATH, "ssl_capath"},
                                     {MYSQL_OPT_SSL_CERT, "ssl_cert"},
                                     {MYSQL_OPT_SSL_KEY, "ssl_key"},
                                     {MARIADB_OPT_TLS_PEER_FP, "ssl_fingerprint"}}) {
    if (const char* value = settings.Option(name)) mysql_options(mysql, option, value);
  }
}

// The wheel's copy of the library has its plugins beside it. It would look for them, and for the
// trusted authorities, in folders that only Debian has.
void SetFoldersOfWheel(MYSQL* mysql, const Settings& settings) {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&mysql_init), &library) == 0) return;
  const auto plugins = std::filesystem::path(library.dli_fname).replace_filename("mariadb-plugins");
  if (std::error_code ignored; !std::filesystem::exists(plugins, ignored)) return;
  if (std::getenv("MARIADB_PLUGIN_DIR") == nullptr)
    mysql_options(mysql, MYSQL_PLUGIN_DIR, plugins.c_str());
  const bool has_authorities =
      settings.Option("ssl_ca") != nullptr || settings.Option("ssl_capath") != nullptr ||
      std::getenv("SSL_CERT_FILE") != nullptr || std::getenv("SSL_CERT_DIR") != nullptr;
  if (settings.encryption == Encryption::kChecked && !has_authorities)
    mysql_options(mysql, MYSQL_OPT_SSL_CAPATH, "/etc/ssl/certs");
}

// These notice a server that vanished without a word within two minutes.
void KeepAlive(int socket) {
  const auto set = [&](int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof(value));
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_KEEPCNT, 6);
}

Result<Handle> Connect(const Settings& settings) {
  Handle handle(mysql_init(nullptr), mysql_close);
  MYSQL* mysql = handle.get();
  if (mysql == nullptr) return Fail(ErrorKind::kFailed, "no memory for a connection to MySQL");
  const Url& url = settings.url;
  const char* socket = settings.Option("unix_socket");
  const bool local = socket != nullptr || url.host.empty();
  // Left alone, the library would take "localhost" for the default socket, whatever the port.
  const unsigned protocol = local ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
  const unsigned no_local_files = 0;
  mysql_options(mysql, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &no_local_files);
  mysql_options(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &settings.connect_seconds);
  mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_options4(mysql, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "lakefeed");
  SetEncryption(mysql, settings);
  SetFoldersOfWheel(mysql, settings);
  const bool trusted =
      settings.encryption == Encryption::kChecked || settings.encryption == Encryption::kPinned;
  if (!trusted && !local) mysql_options(mysql, MARIADB_OPT_RESTRICTED_AUTH, kChallengePlugins);
  if (mysql_real_connect(mysql, local ? "localhost" : url.host.c_str(), settings.Option("user"),
                         settings.Option("password"),
                         url.database.empty() ? nullptr : url.database.c_str(),
                         url.port.value_or(MYSQL_PORT), socket, 0) == nullptr) {
    return ConnectError(mysql_errno(mysql), mysql_error(mysql));
  }
  KeepAlive(mysql_get_socket(mysql));
  return handle;
}

}  // namespace

Result<Handle> LogIn(const Settings& settings, const Cancellation& stop) {
  return AwaitUninterruptible([settings] { return Connect(settings); }, stop);
}

}  // namespace lakefeed::db::mysql
