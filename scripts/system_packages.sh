#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that one kind of work needs, if any are missing.
set -euo pipefail

case "${1:?usage: system_packages.sh build|test|lint|clang|bench|go|npm}" in
  build)
    packages=(g++ cmake ninja-build ccache python3-dev python3-venv libpq-dev libssl-dev libsqlite3-dev
      libsimdjson-dev nlohmann-json3-dev libxxhash-dev libzstd-dev libfmt-dev libcli11-dev libgtest-dev
      unixodbc-dev tdsodbc libmariadb-dev libcurl4-openssl-dev libexpat1-dev libyaml-cpp-dev
      libminizip-dev zlib1g-dev) ;;
  test)
    packages=(postgresql pgbouncer openssl default-jre-headless maven
      mariadb-server-core mariadb-client-core odbc-postgresql odbc-mariadb zsh) ;;
  clang) packages=(clang-19 lld-19 llvm-19 libclang-rt-19-dev) ;;
  bench) packages=(time) ;;
  go) packages=(golang-go) ;;
  npm) packages=(npm) ;;
  *) exit 0 ;;
esac

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu. Install the equivalents of: ${packages[*]}" >&2
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  status=$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null || true)
  [ "$status" = installed ] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing system packages: ${missing[*]}"
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
