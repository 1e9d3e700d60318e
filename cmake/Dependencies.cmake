include(${CMAKE_CURRENT_LIST_DIR}/Require.cmake)

option(LAKEFEED_PYARROW "Take Arrow from the pyarrow of Python_EXECUTABLE" ${SKBUILD})

find_package(Threads REQUIRED)
if(SKBUILD)
  lakefeed_find_package(Python python3-dev COMPONENTS Interpreter Development.Module)
endif()
lakefeed_find_package(CLI11 libcli11-dev)
lakefeed_find_package(EXPAT libexpat1-dev)
lakefeed_find_package(fmt libfmt-dev)
lakefeed_find_package(nlohmann_json nlohmann-json3-dev)
lakefeed_find_package(ODBC unixodbc-dev)
lakefeed_find_package(OpenSSL libssl-dev)
lakefeed_find_package(PostgreSQL libpq-dev)
lakefeed_find_package(simdjson libsimdjson-dev)
lakefeed_find_package(SQLite3 libsqlite3-dev)
lakefeed_find_package(yaml-cpp libyaml-cpp-dev)
lakefeed_find_library(MARIADB mariadb mariadb/mysql.h libmariadb-dev)
lakefeed_find_library(MINIZIP minizip minizip/unzip.h libminizip-dev)
lakefeed_find_library(ODBCINST odbcinst odbcinst.h unixodbc-dev)
lakefeed_find_library(ZSTD zstd zstd.h libzstd-dev)
# libcurl is loaded when the first request is sent, and minizip's headers include zlib's.
lakefeed_find_header(CURL curl/curl.h libcurl4-openssl-dev)
lakefeed_find_header(XXHASH xxhash.h libxxhash-dev)
lakefeed_find_header(ZLIB zlib.h zlib1g-dev)
lakefeed_stop_if_missing()

# Under pip, Arrow comes from the pyarrow wheel, so that a Python process holds only one Arrow.
add_library(lakefeed_arrow INTERFACE)
if(SKBUILD OR LAKEFEED_PYARROW)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.__path__[0], end='')"
    OUTPUT_VARIABLE pyarrow_dir ERROR_QUIET)
  file(GLOB arrow_libraries "${pyarrow_dir}/libparquet.so.*" "${pyarrow_dir}/libarrow.so.*"
                            "${pyarrow_dir}/libarrow_compute.so.*")
  if(NOT arrow_libraries)
    message(FATAL_ERROR "${Python_EXECUTABLE} has no pyarrow wheel. Install one with pip, "
                        "or choose another Python with -DPython_EXECUTABLE=")
  endif()
  target_include_directories(lakefeed_arrow SYSTEM INTERFACE $<BUILD_INTERFACE:${pyarrow_dir}/include>)
  target_link_libraries(lakefeed_arrow INTERFACE ${arrow_libraries})
else()
  foreach(package Arrow ArrowCompute Parquet)
    find_package(${package} QUIET)
    if(NOT ${package}_FOUND)
      message(FATAL_ERROR "${package} is missing. Add Arrow's prefix to CMAKE_PREFIX_PATH, "
                          "or take Arrow from the pyarrow wheel with -DLAKEFEED_PYARROW=ON")
    endif()
  endforeach()
  target_link_libraries(lakefeed_arrow INTERFACE Parquet::parquet_shared Arrow::arrow_shared
                                                 ArrowCompute::arrow_compute_shared)
endif()

# The wheel's libparquet exports private copies of OpenSSL and simdjson. The system's libraries must
# be found first, or libpq's and libcurl's TLS would run half in one copy and half in the other.
target_link_options(lakefeed_arrow INTERFACE
  "LINKER:--push-state,--no-as-needed,${OPENSSL_SSL_LIBRARY},${OPENSSL_CRYPTO_LIBRARY},$<TARGET_LINKER_FILE:simdjson::simdjson>,--pop-state")
