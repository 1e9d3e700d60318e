# What `cmake --install` installs. pip takes only the component `python`, which has none of this.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(NOT SKBUILD)
  set_target_properties(lakefeed PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS lakefeed)
endif()

get_target_property(layers lakefeed_sync LAKEFEED_LAYERS)
foreach(name arrow base ${layers})
  set_target_properties(lakefeed_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS lakefeed_${name} EXPORT lakefeed INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endforeach()
list(TRANSFORM layers PREPEND src/lakefeed/ OUTPUT_VARIABLE folders)
install(DIRECTORY ${folders} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lakefeed
        FILES_MATCHING PATTERN *.h)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/lakefeed)
install(EXPORT lakefeed NAMESPACE lakefeed:: FILE lakefeedTargets.cmake DESTINATION ${config_dir})
configure_file(cmake/lakefeedConfig.cmake.in package/lakefeedConfig.cmake @ONLY)
write_basic_package_version_file(package/lakefeedConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${config_dir})
