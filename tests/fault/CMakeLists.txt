# The sanitizers' runtimes replace the allocator, and can't be linked statically.
if(AGENTBOX_SANITIZE OR AGENTBOX_TSAN)
  return()
endif()

# The names of this architecture's system calls, from its own headers.
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include sys/syscall.h -x c /dev/null
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "define SYS_[a-z0-9_]+" names "${macros}")
list(TRANSFORM names REPLACE "define SYS_(.+)" "[SYS_\\1] = \"\\1\",\n")
string(JOIN "" names ${names})
file(CONFIGURE OUTPUT call_names.inc CONTENT "${names}")

# Static, so that the wrappers also see what libc allocates on the library's behalf.
set(wrapped LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free)
add_helper(fault-helper allocations.c)
target_link_options(fault-helper PRIVATE ${wrapped})
add_carrier(fault_carrier fault-helper abx_helper_image)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/kit)
add_executable(witness witness.c)
file(GLOB features CONFIGURE_DEPENDS features/*.c)
add_executable(fault allocations.c archive.c calls.c catalog.c controls.c limits_seen.c logs.c
               machine.c main.c registers.c roles.c scenario.c servers.c steps.c tracer.c verdict.c
               ${features} $<TARGET_OBJECTS:policy_files>
               $<TARGET_OBJECTS:host> $<TARGET_OBJECTS:bundle> $<TARGET_OBJECTS:wasi_carrier>
               $<TARGET_OBJECTS:common> $<TARGET_OBJECTS:fault_carrier>)
target_link_libraries(fault PRIVATE ${PROJECT_BINARY_DIR}/lib/sha256.o ${PROJECT_BINARY_DIR}/lib/inih.o)
target_include_directories(fault PRIVATE . ${CMAKE_CURRENT_BINARY_DIR})
target_link_options(fault PRIVATE ${wrapped} -pthread)
foreach(program fault witness)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  set_target_properties(${program} PROPERTIES STATIC_PIE ON)
  target_link_options(${program} PRIVATE -static-pie)
endforeach()

foreach(part controls life second kills)
  foreach(who caller user)
    add_checked_test(fault.${part}.${who}
      ${CMAKE_CURRENT_SOURCE_DIR}/run-apart ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${who} fault ${part})
  endforeach()
endforeach()
# In a live sandbox an ordinary user's code is the caller's, but for the limits.
foreach(part timeouts files copies)
  add_checked_test(fault.${part}.caller
    ${CMAKE_CURRENT_SOURCE_DIR}/run-apart ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} caller fault ${part})
  add_checked_test(fault.${part}.user ${CMAKE_CURRENT_SOURCE_DIR}/run-apart
    ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} user fault --every 5 ${part})
endforeach()
add_checked_test(fault.spares.caller
  ${CMAKE_CURRENT_SOURCE_DIR}/run-apart ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} caller fault spares)
foreach(part life kills)
  add_checked_test(fault.${part}.landlock ${CMAKE_CURRENT_SOURCE_DIR}/run-apart
    ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} user fault --every 3 ${part})
  set_tests_properties(fault.${part}.landlock PROPERTIES ENVIRONMENT AGENTBOX_TEST_ISOLATION=landlock)
endforeach()

# A sample, by strides that are prime so that they pick different faults. `./dev sweep` tries all.
set(stride_for_caller 19)
set(stride_for_user 37)
foreach(part molds proxy audit tenants cells pools templates cow changes shields volumes images
             roots policies pulls)
  foreach(who caller user)
    add_checked_test(fault.${part}.${who} ${CMAKE_CURRENT_SOURCE_DIR}/run-apart
      ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${who} fault --every ${stride_for_${who}} ${part})
  endforeach()
endforeach()
# It takes root.
add_checked_test(fault.traces.caller ${CMAKE_CURRENT_SOURCE_DIR}/run-apart
  ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} caller fault --every ${stride_for_caller} traces)
set_tests_properties(fault.traces.caller PROPERTIES SKIP_REGULAR_EXPRESSION "isn't tried")
