set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/kit)
add_executable(hog hog.c)
target_compile_options(hog PRIVATE -fno-sanitize=all)
target_link_options(hog PRIVATE -fno-sanitize=all)

add_executable(soak crowd.c cycles.c growth.c main.c neighbours.c routines.c soak.c
               ../fault/archive.c ../fault/logs.c ../fault/machine.c ../fault/servers.c)
target_include_directories(soak PRIVATE ../fault)
target_link_libraries(soak PRIVATE agentbox_static)
add_dependencies(soak hog)

foreach(part cycles crowd neighbours features)
  foreach(who caller user)
    add_checked_test(soak.${part}.${who} ${PROJECT_SOURCE_DIR}/tests/fault/run-apart
      ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${who} soak 1000 ${part})
  endforeach()
endforeach()
# The hogs use up what the kernel counts for each user, and the other tests run as the same users.
set_tests_properties(soak.neighbours.caller soak.neighbours.user PROPERTIES RUN_SERIAL ON)
