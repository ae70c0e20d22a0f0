include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/agentbox)

install(TARGETS agentbox agentbox_static EXPORT agentbox)
install(TARGETS agentbox_cli)
install(TARGETS agentbox-helper DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/agentbox)
install(FILES include/agentbox.h TYPE INCLUDE)
install(FILES LICENSE NOTICE TYPE DOC)

install(EXPORT agentbox NAMESPACE agentbox:: FILE agentboxConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(agentboxConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/agentboxConfigVersion.cmake DESTINATION ${package_dir})

# Paths relative to the file itself, so that it holds under any prefix.
file(RELATIVE_PATH pc_to_includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/agentbox.pc.in agentbox.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/agentbox.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
