# Nothing that is installed holds the prefix, so it can be moved.

include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/runnel)

install(TARGETS runnel_command)
install(TARGETS runnel runnel_tensorflow_compat EXPORT runnelTargets)
install(TARGETS runnel_static EXPORT runnelStaticTargets)
set(export_sets runnelTargets runnelStaticTargets)
set(modules runnel runnel-tensorflow-compat)
if(TARGET runnel_testing)
  install(TARGETS runnel_testing EXPORT runnelTestingTargets)
  list(APPEND export_sets runnelTestingTargets)
  list(APPEND modules runnel-testing)
endif()
foreach(export_set IN LISTS export_sets)
  install(EXPORT ${export_set} NAMESPACE runnel:: DESTINATION ${package_folder})
endforeach()

write_basic_package_version_file(runnelConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/runnelConfig.cmake cmake/runnelDependencies.cmake
  ${PROJECT_BINARY_DIR}/runnelConfigVersion.cmake DESTINATION ${package_folder})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cmake/public_headers.txt)
file(STRINGS cmake/public_headers.txt headers REGEX "^[a-z]")
foreach(header IN LISTS headers)
  get_filename_component(folder ${header} DIRECTORY)
  install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/runnel/${folder})
endforeach()
install(FILES ${wrappers}.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/runnel/cc_api)
file(GLOB proto_definitions proto/*.proto)
install(FILES ${proto_headers} ${proto_definitions}
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/runnel/proto)
install(DIRECTORY ${forwarding}/ DESTINATION ${forwarding_destination})

# For the pkg-config files, whose paths begin at their own folder.
set(pkgconfig_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH to_includes ${pkgconfig_folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM RUNNEL_ABSEIL_PARTS PREPEND absl_ OUTPUT_VARIABLE abseil_modules)
list(JOIN abseil_modules " " abseil_modules)
list(JOIN RUNNEL_TESTING_MODULES " " testing_modules)
set(private_libraries ${RUNNEL_PRIVATE_PLAIN_LIBRARIES})
foreach(name IN LISTS RUNNEL_PRIVATE_MODULES)
  list(APPEND private_libraries ${RUNNEL_${name}_LIBRARIES})
endforeach()
list(JOIN private_libraries " -l" private_libraries)
foreach(module IN LISTS modules)
  configure_file(cmake/${module}.pc.in ${module}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${module}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

# The command writes its own manual page and completions.
add_custom_command(
  OUTPUT runnel.1 completions/runnel
  COMMAND runnel_command manual > runnel.1
  COMMAND ${CMAKE_COMMAND} -E make_directory completions
  COMMAND runnel_command completion bash > completions/runnel
  DEPENDS runnel_command)
add_custom_target(runnel_command_help ALL DEPENDS runnel.1 completions/runnel)
install(FILES ${PROJECT_BINARY_DIR}/runnel.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(DIRECTORY ${PROJECT_BINARY_DIR}/completions
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
