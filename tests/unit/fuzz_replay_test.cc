#include <fstream>
#include <iterator>

#include "../fuzz/targets.h"
#include "support.h"

namespace lakefeed::fuzz {
namespace {

namespace fs = std::filesystem;

struct Target {
  std::string name;
  Status (*run)(std::string_view);
};

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

class Fuzzed : public testing::TestWithParam<Target> {};

// An input's name says whether it is to be refused.
TEST_P(Fuzzed, KeptInputsAreAcceptedOrRefused) {
  for (const fs::path& path : fs::directory_iterator(fs::path(FUZZ_INPUTS) / GetParam().name)) {
    SCOPED_TRACE(path);
    std::ifstream file(path, std::ios::binary);
    // Without a string's spare room, a sanitizer sees a read past the end.
    const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
    const std::vector<char> exact(bytes.begin(), bytes.end());
    Status status;
    EXPECT_NO_THROW(status = GetParam().run({exact.data(), exact.size()}));
    EXPECT_EQ(status.ok(), !path.filename().string().starts_with("refused")) << status;
  }
}

INSTANTIATE_TEST_SUITE_P(
    , Fuzzed,
    testing::Values(Target{"connection_string", ConnectionString}, Target{"copy", Copy},
                    Target{"csv", Csv}, Target{"deletion_vector", DeletionVector},
                    Target{"job_file", JobFile}, Target{"log_actions", LogActions},
                    Target{"pgoutput", Pgoutput}, Target{"predicate", Predicate}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace lakefeed::fuzz
