set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${kit})
add_guest(attack guests/attack.c)
add_guest(verdicts guests/verdicts.c)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(attempts OBJECT ${sources})
target_link_libraries(attempts PUBLIC support)
add_executable(containment)
target_link_libraries(containment PRIVATE attempts support agentbox_static)

add_helper(rigged-helper rig/sabotage.c rig/fake_init.c)
target_include_directories(rigged-helper PRIVATE ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/include)
foreach(name abx_choose_ids abx_init_main abx_serve abx_shed_memory abx_write_text_at capng_apply
        chdir ioctl prctl setdomainname sethostname setrlimit stat syscall unshare)
  target_link_options(rigged-helper PRIVATE LINKER:--wrap=${name})
endforeach()
add_carrier(rigged_carrier rigged-helper abx_helper_image)
add_executable(rigged rig/pass_on.c rig/takeover.c)
target_link_libraries(rigged PRIVATE attempts support host common bundle wasi_carrier rigged_carrier
                      ${PROJECT_BINARY_DIR}/lib/sha256.o -pthread)
target_link_options(rigged PRIVATE LINKER:--wrap=posix_spawn)

set(run ${CMAKE_CURRENT_SOURCE_DIR}/../run-suite ${kit})
add_suite(containment containment "!(destructive)/*" namespaces landlock)
add_checked_test(containment.takeover ${run} caller rigged --filter "takeover/*" --jobs 8)
if(NOT AGENTBOX_SANITIZE)
  add_test(NAME containment.sweep COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/sweep.py ${kit})
endif()
# Their controls cross between a fork and a command, or they count on one runner for each script.
set(not_for_forks "signals|unix_sockets|tampering*|the_helpers_memory*|the_helpers_cannot_be_traced*")
foreach(who caller user)
  add_checked_test(containment.warm.${who} ${run} ${who} containment
                   --filter "!(destructive|interpreter|workspaces)/*")
  set_tests_properties(containment.warm.${who} PROPERTIES ENVIRONMENT AGENTBOX_TEST_WARM=1)
  add_checked_test(containment.forked.${who} ${run} ${who} containment
                   --filter "!(destructive|workspaces)/!(${not_for_forks})")
  set_tests_properties(containment.forked.${who} PROPERTIES ENVIRONMENT AGENTBOX_TEST_FORKED=1)
endforeach()
