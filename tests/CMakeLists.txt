set(kit ${CMAKE_CURRENT_BINARY_DIR}/kit)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${kit})
include_directories(SYSTEM ${CRITERION_HEADERS})

# A program that runs inside a sandbox, where a sanitizer couldn't.
function(add_guest name source)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all -pthread)
endfunction()
add_guest(probe support/probe.c)

add_library(support OBJECT support/support.c support/canary.c support/machine.c support/project.c)
target_include_directories(support PUBLIC support ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(support PUBLIC ${CRITERION} util)

file(GLOB integration_sources CONFIGURE_DEPENDS integration/*.c)
add_executable(integration ${integration_sources})
target_link_libraries(integration PRIVATE agentbox_static support)
configure_file(scenarios.tsv ${kit}/scenarios.tsv COPYONLY)
configure_file(support/edits.py ${kit}/edits.py COPYONLY)
configure_file(../docs/levels.md ${kit}/levels.md COPYONLY)
configure_file(../docs/isolation.md ${kit}/isolation.md COPYONLY)
add_custom_target(kit ALL DEPENDS agentbox_cli COMMENT "Generating the test kit"
  COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:agentbox_cli> ${kit})

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
set(proxy_parsers http.c inspect.c tls.c upstream.c)
list(TRANSFORM proxy_parsers PREPEND ${PROJECT_SOURCE_DIR}/lib/proxy/)
add_executable(unit ${unit_sources} ${proxy_parsers} ${PROJECT_SOURCE_DIR}/bindings/cli/screen.c
               ${PROJECT_SOURCE_DIR}/lib/bridge/lanes.c)
target_include_directories(unit PRIVATE ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/bindings/cli)
target_link_libraries(unit PRIVATE agentbox_static ${CRITERION})

foreach(program c_peer hosts_and_streams proxy worker)
  add_executable(${program} bench/${program}.c)
  target_link_libraries(${program} PRIVATE agentbox_static)
endforeach()

# A sanitizer's report from a helper process, or at a test's exit, shows only in the output.
function(add_checked_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600
    FAIL_REGULAR_EXPRESSION "Sanitizer|runtime error|Tested: 0 ")
endfunction()

add_checked_test(unit unit)
if(AGENTBOX_TSAN) # they have no threads, and use more of Criterion than its stand-in has
  set_target_properties(unit PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
# add_suite(NAME PROGRAM FILTER LEVEL...): as the caller and as an ordinary user, at each level.
function(add_suite name program filter)
  foreach(level IN LISTS ARGN)
    foreach(who caller user)
      add_checked_test(${name}.${level}.${who}
        ${PROJECT_SOURCE_DIR}/tests/run-suite ${kit} ${who} ${program} --filter ${filter})
      set_tests_properties(${name}.${level}.${who} PROPERTIES ENVIRONMENT AGENTBOX_TEST_ISOLATION=${level})
    endforeach()
  endforeach()
endfunction()

set(suites layers limits mounts exec jobs files bulk hosts explain audit tenants cells pools)
if(NOT AGENTBOX_SANITIZE)
  list(APPEND suites programs)
  add_suite(golang integration golang/* namespaces)
endif()
foreach(suite IN LISTS suites)
  add_suite(${suite} integration ${suite}/* namespaces landlock)
endforeach()
foreach(suite ahead templates cli cli_records cli_runs levels cow changes shields volumes roots guest_kernel) # which choose their levels themselves
  add_suite(${suite} integration ${suite}/* namespaces)
endforeach()

foreach(folder abi architecture containment fault formats soak)
  add_subdirectory(${folder})
endforeach()
