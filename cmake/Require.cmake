# Finding system libraries, so that one message names the Debian packages of all that are missing.

macro(lakefeed_find_package package debian_package)
  find_package(${package} QUIET ${ARGN})
  if(NOT ${package}_FOUND)
    list(APPEND lakefeed_missing ${debian_package})
  endif()
endmacro()

# Sets NAME_INCLUDE_DIR.
macro(lakefeed_find_header name header debian_package)
  find_path(${name}_INCLUDE_DIR ${header})
  if(NOT ${name}_INCLUDE_DIR)
    list(APPEND lakefeed_missing ${debian_package})
  endif()
endmacro()

# Sets NAME_LIBRARY.
macro(lakefeed_find_library name library header debian_package)
  lakefeed_find_header(${name} ${header} ${debian_package})
  find_library(${name}_LIBRARY ${library} PATH_SUFFIXES ${library})
  if(NOT ${name}_LIBRARY)
    list(APPEND lakefeed_missing ${debian_package})
  endif()
endmacro()

function(lakefeed_stop_if_missing)
  if(lakefeed_missing)
    list(REMOVE_DUPLICATES lakefeed_missing)
    list(JOIN lakefeed_missing " " packages)
    # CMake does not wrap a line that is indented.
    message(FATAL_ERROR "Libraries are missing. On Debian or Ubuntu:\n apt-get install ${packages}")
  endif()
endfunction()

macro(lakefeed_require package debian_package)
  lakefeed_find_package(${package} ${debian_package})
  lakefeed_stop_if_missing()
endmacro()
