cmake_minimum_required(VERSION 3.22)

file(STRINGS src/lakefeed/core/version.h version_line REGEX "kVersion")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(lakefeed VERSION ${version} LANGUAGES CXX)

option(LAKEFEED_TESTS "Build the C++ tests" OFF)
option(LAKEFEED_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Sanitizers.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layer.cmake)

add_subdirectory(src/lakefeed)
include(cmake/Install.cmake)
if(SKBUILD)
  add_subdirectory(python)
endif()
if(LAKEFEED_TESTS)
  add_subdirectory(tests)
  add_subdirectory(bench)
  # For clang-tidy. The tests build it against an installed copy.
  add_executable(current_rows EXCLUDE_FROM_ALL examples/cpp/current_rows.cc)
  target_link_libraries(current_rows PRIVATE lakefeed::history)
endif()
