set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
foreach(example hello agent_tool demo)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE agentbox::agentbox)
endforeach()

add_test(NAME example.demo COMMAND demo)
add_test(NAME example.hello COMMAND hello)
add_test(NAME example.agent_tool COMMAND sh -c "echo 'print(42); 1 / 0' | $<TARGET_FILE:agent_tool>")
set_tests_properties(example.hello PROPERTIES PASS_REGULAR_EXPRESSION "^42\n$")
set_tests_properties(example.agent_tool PROPERTIES
  PASS_REGULAR_EXPRESSION "^42\n.*ZeroDivisionError.*exited with status 1.\n$")
