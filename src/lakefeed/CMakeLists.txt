# A layer may include only the layers it names here, and those below them. Else its build fails.
lakefeed_layer(core)
lakefeed_layer(expr lakefeed::core)
lakefeed_layer(storage lakefeed::core EXPAT::EXPAT OpenSSL::Crypto ${CMAKE_DL_LIBS})
target_include_directories(lakefeed_storage SYSTEM PRIVATE ${CURL_INCLUDE_DIR})
lakefeed_layer(delta lakefeed::storage lakefeed::expr simdjson::simdjson ${ZSTD_LIBRARY})
lakefeed_layer(db lakefeed::core PostgreSQL::PostgreSQL SQLite::SQLite3 simdjson::simdjson
               ODBC::ODBC ${ODBCINST_LIBRARY} ${MARIADB_LIBRARY})
lakefeed_layer(files lakefeed::core EXPAT::EXPAT ${MINIZIP_LIBRARY})
lakefeed_layer(history lakefeed::delta lakefeed::db)
lakefeed_layer(sync lakefeed::history lakefeed::files yaml-cpp)
lakefeed_layer(cli lakefeed::sync CLI11::CLI11)

add_executable(lakefeed main.cc)
target_link_libraries(lakefeed PRIVATE lakefeed::cli)

if(SKBUILD)
  # pip puts the command in bin/, and pyarrow in one of these folders beside it.
  set(python python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
  foreach(packages lib/${python}/site-packages lib64/${python}/site-packages lib/${python}/dist-packages)
    set_property(TARGET lakefeed APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../${packages}/pyarrow")
  endforeach()
  install(TARGETS lakefeed RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python EXCLUDE_FROM_ALL)
endif()
