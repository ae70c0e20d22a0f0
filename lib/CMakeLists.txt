# Three programs' worth of code: the filter compiler, which runs during the build; the helper, which
# is spawner, keeper, init and runner; and the library, which carries the helper inside it.

function(sources_of variable)
  list(TRANSFORM ARGN APPEND "/*.c")
  file(GLOB found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

include_directories(${PROJECT_SOURCE_DIR}/include . ${CMAKE_CURRENT_BINARY_DIR})

set(compiler_sources confine/compile_filters.c confine/syscalls.c)
add_executable(compile_filters ${compiler_sources})
target_link_libraries(compile_filters PRIVATE ${SECCOMP})
target_include_directories(compile_filters SYSTEM PRIVATE ${SECCOMP_HEADERS})
set_target_properties(compile_filters PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT filters.h call_names.h COMMAND compile_filters filters.h call_names.h
  DEPENDS compile_filters)

file(GLOB_RECURSE everything CONFIGURE_DEPENDS *.[ch] ${PROJECT_SOURCE_DIR}/include/*.h)
add_custom_command(OUTPUT build_id.h DEPENDS ${everything}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=build_id.h
          -P ${PROJECT_SOURCE_DIR}/cmake/BuildId.cmake)

sources_of(common_sources base wire)
add_library(common OBJECT ${common_sources} policy/names.c)

sources_of(helper_sources spawner keeper cgroup init confine runner broker)
list(FILTER helper_sources EXCLUDE REGEX "confine/(compile_filters|syscalls)\\.c$")
add_library(helper OBJECT ${helper_sources} filters.h build_id.h)
target_include_directories(helper SYSTEM PRIVATE ${CAP_NG_HEADERS})
add_helper(agentbox-helper)
add_carrier(carrier agentbox-helper)

sources_of(host_sources host policy)
list(FILTER host_sources EXCLUDE REGEX "policy/(names|file|settings)\\.c$")
add_library(host OBJECT ${host_sources})
add_dependencies(host helper)
set_source_files_properties(host/helper.c PROPERTIES COMPILE_DEFINITIONS
  "ABX_HELPER_PATH=\"${CMAKE_INSTALL_FULL_LIBEXECDIR}/agentbox/agentbox-helper\"")

# inih goes inside both libraries under names of our own, so that their users need nothing more,
# and a host with its own inih shares neither code nor settings with this one.
set(inih_symbols ini_parse_stream ini_allow_inline_comments ini_allow_multiline ini_initial_alloc
                 ini_use_stack)
foreach(symbol IN LISTS inih_symbols)
  list(APPEND inih_edits --redefine-sym ${symbol}=abx_${symbol} --keep-global-symbol abx_${symbol})
endforeach()
set(inih_object ${CMAKE_CURRENT_BINARY_DIR}/inih.o)
add_custom_command(OUTPUT ${inih_object} DEPENDS ${INIH} VERBATIM
  COMMAND ${CMAKE_LINKER} -r --whole-archive ${INIH} -o ${inih_object}
  COMMAND ${CMAKE_OBJCOPY} ${inih_edits} ${inih_object})
add_custom_target(private_inih DEPENDS ${inih_object})
add_library(policy_files OBJECT policy/file.c policy/settings.c)
add_dependencies(policy_files private_inih)
target_include_directories(policy_files SYSTEM PRIVATE ${INIH_HEADERS})

set(objects $<TARGET_OBJECTS:host> $<TARGET_OBJECTS:common> $<TARGET_OBJECTS:carrier>
            $<TARGET_OBJECTS:policy_files> ${inih_object})
add_library(agentbox SHARED ${objects})
add_library(agentbox_static STATIC ${objects})
set_target_properties(agentbox PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/agentbox.map)
set_target_properties(agentbox_static PROPERTIES OUTPUT_NAME agentbox EXPORT_NAME static)
# nodelete: the link to the spawner must outlive a dlclose.
target_link_options(agentbox PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/agentbox.map,--gc-sections,-z,nodelete)
foreach(library agentbox agentbox_static)
  target_link_libraries(${library} PRIVATE -pthread)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
add_library(agentbox::agentbox ALIAS agentbox)
