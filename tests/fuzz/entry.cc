// Compiled once for each fuzzer, with FUZZ_TARGET as one of the functions in targets.h.

#include <cstdint>
#include <cstdlib>
#include <tuple>

#include "lakefeed/core/secrets.h"
#include "targets.h"

// In place of the real one, whose list would grow with every input.
void lakefeed::RegisterSecret(std::string_view /*secret*/) {}

#pragma GCC visibility push(default)
extern "C" {

// No parser may reach the network or run a command, whatever its input names.
int socket(int /*domain*/, int /*type*/, int /*protocol*/) { std::abort(); }
int getaddrinfo(...) { std::abort(); }
int posix_spawnp(...) { std::abort(); }

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::ignore = lakefeed::fuzz::FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}
}
#pragma GCC visibility pop
