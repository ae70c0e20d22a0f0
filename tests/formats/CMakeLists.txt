# What no later release may break. Never edit a line of command.txt or a file in samples: add one.
add_executable(policy_sample policy_sample.c)
target_link_libraries(policy_sample PRIVATE agentbox_static)
add_test(NAME formats.policy COMMAND policy_sample ${CMAKE_CURRENT_SOURCE_DIR}/samples)

set(python ${CMAKE_COMMAND} -E env AGENTBOX=$<TARGET_FILE:agentbox_cli> /usr/bin/python3 -B)
foreach(part command audit stores)
  add_test(NAME formats.${part} COMMAND ${python} -m unittest test_${part}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(formats.${part} PROPERTIES TIMEOUT 240)
endforeach()
add_custom_target(command-pins COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/pins.py
                  DEPENDS agentbox_cli VERBATIM)
