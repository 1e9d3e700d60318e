find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # These settings let checkouts in different folders share results, precompiled header included.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${CCACHE_PROGRAM})
endif()

# The flags of every target. They must be the same for the precompiled header to be shared.
add_library(lakefeed_base INTERFACE)
target_include_directories(lakefeed_base INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
target_include_directories(lakefeed_base SYSTEM INTERFACE ${XXHASH_INCLUDE_DIR})
target_link_libraries(lakefeed_base INTERFACE lakefeed_arrow fmt::fmt nlohmann_json::nlohmann_json
                                              Threads::Threads)
# GCC 12 reports overlaps and uninitialised reads inside the standard library that are not there.
target_compile_options(lakefeed_base INTERFACE $<BUILD_INTERFACE:
  -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${LAKEFEED_WERROR}>:-Werror>
  $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess -Wno-restrict -Wno-maybe-uninitialized>>)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cc CONTENT "")
add_library(lakefeed_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cc)
target_link_libraries(lakefeed_precompiled PRIVATE lakefeed_base)
target_precompile_headers(lakefeed_precompiled PRIVATE
  <arrow/api.h> <arrow/io/interfaces.h> <fmt/format.h> <nlohmann/json.hpp>
  <condition_variable> <ranges> <span> <thread>)

# Makes the layer's build fail if it includes a layer that is not below it.
function(lakefeed_check_includes name layers)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${name}/*.cc ${name}/*.h)
  list(JOIN layers "," allowed)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckLayer.cmake)
  add_custom_command(
    OUTPUT ${name}.checked
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${name} -DALLOWED=${allowed} -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch ${name}.checked
    DEPENDS ${files} ${script}
    COMMENT "Checking the includes of ${name}" VERBATIM)
  add_custom_target(lakefeed_${name}_includes DEPENDS ${name}.checked)
  add_dependencies(lakefeed_${name} lakefeed_${name}_includes)
endfunction()

# lakefeed_layer(NAME dependency...) makes the library lakefeed::NAME from the folder NAME.
function(lakefeed_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_library(lakefeed_${name} STATIC ${sources})
  add_library(lakefeed::${name} ALIAS lakefeed_${name})
  target_link_libraries(lakefeed_${name} PUBLIC lakefeed_base ${ARGN})
  target_precompile_headers(lakefeed_${name} REUSE_FROM lakefeed_precompiled)

  # LAKEFEED_LAYERS has this layer and all below it.
  set(layers ${name})
  list(FILTER ARGN INCLUDE REGEX "^lakefeed::")
  foreach(dependency IN LISTS ARGN)
    get_target_property(below ${dependency} LAKEFEED_LAYERS)
    list(APPEND layers ${below})
  endforeach()
  list(REMOVE_DUPLICATES layers)
  set_target_properties(lakefeed_${name} PROPERTIES LAKEFEED_LAYERS "${layers}")
  lakefeed_check_includes(${name} "${layers}")
endfunction()
