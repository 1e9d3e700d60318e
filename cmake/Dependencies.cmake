# Under pip, Arrow comes from the pyarrow wheel, so that a Python process holds only one Arrow.
add_library(lakefeed_arrow INTERFACE)
option(LAKEFEED_PYARROW "Take Arrow from the pyarrow of Python_EXECUTABLE" ${SKBUILD})
if(SKBUILD OR LAKEFEED_PYARROW)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.__path__[0], end='')"
    OUTPUT_VARIABLE pyarrow_dir COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB arrow_libraries "${pyarrow_dir}/libparquet.so.*" "${pyarrow_dir}/libarrow.so.*"
                            "${pyarrow_dir}/libarrow_compute.so.*")
  target_include_directories(lakefeed_arrow SYSTEM INTERFACE "${pyarrow_dir}/include")
  target_link_libraries(lakefeed_arrow INTERFACE ${arrow_libraries})
else()
  find_package(Arrow REQUIRED)
  find_package(ArrowCompute REQUIRED)
  find_package(Parquet REQUIRED)
  target_link_libraries(lakefeed_arrow INTERFACE Parquet::parquet_shared Arrow::arrow_shared
                                                 ArrowCompute::arrow_compute_shared)
endif()

function(lakefeed_missing debian_package)
  message(FATAL_ERROR "A library is missing. On Debian or Ubuntu: apt-get install ${debian_package}")
endfunction()

macro(lakefeed_require package debian_package)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    lakefeed_missing(${debian_package})
  endif()
endmacro()

find_package(Threads REQUIRED)
lakefeed_require(CLI11 libcli11-dev)
lakefeed_require(EXPAT libexpat1-dev)
lakefeed_require(fmt libfmt-dev)
lakefeed_require(nlohmann_json nlohmann-json3-dev)
lakefeed_require(ODBC unixodbc-dev)
lakefeed_require(OpenSSL libssl-dev)
lakefeed_require(PostgreSQL libpq-dev)
lakefeed_require(simdjson libsimdjson-dev)
lakefeed_require(SQLite3 libsqlite3-dev)
lakefeed_require(yaml-cpp libyaml-cpp-dev)

find_path(XXHASH_INCLUDE_DIR xxhash.h)
if(NOT XXHASH_INCLUDE_DIR)
  lakefeed_missing(libxxhash-dev)
endif()

# Only its headers: the library is loaded when the first request is sent.
find_path(CURL_INCLUDE_DIR curl/curl.h)
if(NOT CURL_INCLUDE_DIR)
  lakefeed_missing(libcurl4-openssl-dev)
endif()

find_library(ODBCINST_LIBRARY odbcinst)
if(NOT ODBCINST_LIBRARY)
  lakefeed_missing(unixodbc-dev)
endif()

find_library(MARIADB_LIBRARY mariadb PATH_SUFFIXES mariadb)
if(NOT MARIADB_LIBRARY)
  lakefeed_missing(libmariadb-dev)
endif()

find_library(MINIZIP_LIBRARY minizip)
if(NOT MINIZIP_LIBRARY)
  lakefeed_missing(libminizip-dev)
endif()

find_library(ZSTD_LIBRARY zstd)
if(NOT ZSTD_LIBRARY)
  lakefeed_missing(libzstd-dev)
endif()

# The wheel's libparquet exports private copies of OpenSSL and simdjson. The system's libraries must
# be found first, or libpq's and libcurl's TLS would run half in one copy and half in the other.
target_link_options(lakefeed_arrow INTERFACE
  "LINKER:--push-state,--no-as-needed,${OPENSSL_SSL_LIBRARY},${OPENSSL_CRYPTO_LIBRARY},$<TARGET_LINKER_FILE:simdjson::simdjson>,--pop-state")
