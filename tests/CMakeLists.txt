lakefeed_require(GTest libgtest-dev)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(lakefeed_tests ${sources})
target_link_libraries(lakefeed_tests PRIVATE lakefeed::sync GTest::gtest_main)
target_precompile_headers(lakefeed_tests PRIVATE
  <arrow/api.h> <fmt/format.h> <gtest/gtest.h> <nlohmann/json.hpp> <random>)
set_property(SOURCE unit/fuzz_replay_test.cc PROPERTY COMPILE_DEFINITIONS
  FUZZ_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/inputs")
add_subdirectory(fuzz)

# Loaded into the real command with LD_PRELOAD, so the product itself needs no test hooks.
add_library(fault_injection MODULE support/fault_injection.cc)
target_link_libraries(fault_injection PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(fault_injection PROPERTIES CXX_VISIBILITY_PRESET default)
