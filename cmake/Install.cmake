include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/agentbox)

install(TARGETS agentbox agentbox_static EXPORT agentbox)
install(TARGETS agentbox_cli)
install(TARGETS agentbox-helper agentbox-proxy agentbox-tracer
        DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/agentbox)
install(FILES include/agentbox.h TYPE INCLUDE)
install(FILES LICENSE NOTICE TYPE DOC)
# Not into /etc/apparmor.d: the profile lifts a restriction, and AppArmor 3 can't parse it.
install(DIRECTORY deploy/ DESTINATION ${CMAKE_INSTALL_DATADIR}/agentbox)

install(EXPORT agentbox NAMESPACE agentbox:: FILE agentboxConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(agentboxConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/agentboxConfigVersion.cmake DESTINATION ${package_dir})

# Paths relative to the file itself, so that it holds under any prefix.
file(RELATIVE_PATH pc_to_includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/agentbox.pc.in agentbox.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/agentbox.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES docs/agentbox.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME libagentbox)
set(CPACK_PACKAGE_CONTACT "The libagentbox maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libarchive13, skopeo, runsc, qemu-system-x86, xz-utils") # for images and levels
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # which also has dpkg run ldconfig
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
include(CPack)
