find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cc)
nanobind_add_module(_engine NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(_engine PRIVATE lakefeed::cli)
set_target_properties(_engine PROPERTIES INSTALL_RPATH "$ORIGIN/../pyarrow")
install(TARGETS _engine LIBRARY DESTINATION lakefeed COMPONENT python EXCLUDE_FROM_ALL)
