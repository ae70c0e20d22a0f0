# What goes into the wheel beside the Python sources.

# A wheel can't hold symbolic links, so the library is one file with no version in its name.
set_property(TARGET agentbox PROPERTY VERSION)
set_property(TARGET agentbox PROPERTY SOVERSION)

install(TARGETS agentbox LIBRARY DESTINATION agentbox)
install(TARGETS agentbox_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
