# The filter compiler, which runs during the build; the proxy, the tracer and the template's library;
# the helper, which is spawner, steward, keeper, init and runner, and carries those three; and the
# library, which carries the helper, the unpacker and the interpreter's source.

function(sources_of variable)
  list(TRANSFORM ARGN APPEND "/*.c")
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

include_directories(${PROJECT_SOURCE_DIR}/include . ${CMAKE_CURRENT_BINARY_DIR})

set(compiler_sources confine/compile_filters.c confine/shrink.c confine/syscalls.c)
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

sources_of(common_sources base wire net ledger)
list(FILTER common_sources EXCLUDE REGEX "ledger/streaks\\.c$")
add_library(common OBJECT ${common_sources} policy/names.c)

add_library(confine OBJECT confine/confine.c confine/filter.c confine/landlock.c filters.h)
target_include_directories(confine SYSTEM PRIVATE ${CAP_NG_HEADERS})

foreach(sentry proxy tracer)
  sources_of(sentry_sources sentry ${sentry})
  add_own_program(agentbox-${sentry} ${sentry_sources} $<TARGET_OBJECTS:confine>)
  add_carrier(${sentry}_carrier agentbox-${sentry} abx_${sentry}_image)
endforeach()
target_link_libraries(agentbox-proxy PRIVATE -pthread)
target_link_libraries(agentbox-tracer PRIVATE ${BPF})
target_include_directories(agentbox-tracer SYSTEM PRIVATE ${BPF_HEADERS})

# A guest's Python loads this, so it has no sanitizer, and its own copy of the code that it shares.
sources_of(shared_sources base wire runner broker)
add_library(template_parts OBJECT ${shared_sources} confine/confine.c confine/filter.c confine/landlock.c)
add_dependencies(template_parts confine)
target_include_directories(template_parts SYSTEM PRIVATE ${CAP_NG_HEADERS})
set_target_properties(template_parts PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_library(agentbox-template MODULE template/template.c $<TARGET_OBJECTS:template_parts>)
target_compile_options(template_parts PRIVATE -fno-sanitize=all -UABX_SANITIZED)
target_compile_options(agentbox-template PRIVATE -fno-sanitize=all)
target_link_options(agentbox-template PRIVATE -fno-sanitize=all LINKER:--gc-sections,--exclude-libs,ALL)
target_link_libraries(agentbox-template PRIVATE ${CAP_NG})
add_carrier(template_carrier agentbox-template abx_template_image)

add_library(agentbox-patch MODULE patch/stat.c)
target_compile_options(agentbox-patch PRIVATE -fno-sanitize=all -fno-stack-protector)
# Every program loads it, and each further segment costs a fault under gVisor.
target_link_options(agentbox-patch PRIVATE -fno-sanitize=all -nostdlib LINKER:-z,noseparate-code,-z,norelro)
add_carrier(patch_carrier agentbox-patch abx_patch_image)

sources_of(helper_sources spawner ids gauge mold steward keeper cgroup audit init runner broker clerk
           bridge runtime inner)
add_library(helper OBJECT ${helper_sources} ledger/streaks.c build_id.h)
add_dependencies(helper confine)
target_include_directories(helper SYSTEM PRIVATE ${CAP_NG_HEADERS})
if(AGENTBOX_TSAN)
  target_compile_options(helper PRIVATE -fno-sanitize=thread)
  target_compile_options(confine PRIVATE -fno-sanitize=thread)
endif()
add_helper(agentbox-helper)
add_carrier(carrier agentbox-helper abx_helper_image)

sources_of(host_sources host policy store image changes)
list(FILTER host_sources EXCLUDE REGEX "policy/(names|file/file|file/settings)\\.c$")
file(GLOB_RECURSE interpreter_sources CONFIGURE_DEPENDS interpreter/*.py)
set(bundle ${CMAKE_CURRENT_BINARY_DIR}/interpreter.bundle)
add_custom_command(OUTPUT ${bundle} DEPENDS ${interpreter_sources}
  COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR}/interpreter -DOUTPUT=${bundle}
          -P ${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake)
embed(bundle_source ${bundle} abx_interpreter_source)

sources_of(unpacker_sources unpacker)
add_own_program(agentbox-unpacker ${unpacker_sources})
target_link_libraries(agentbox-unpacker PRIVATE ${JANSSON} ${MD} ${CMAKE_DL_LIBS})
target_include_directories(agentbox-unpacker SYSTEM PRIVATE
  ${ARCHIVE_HEADERS} ${JANSSON_HEADERS} ${MD_HEADERS})

sources_of(wasi_sources wasi)
add_own_program(agentbox-wasi ${wasi_sources})
target_link_libraries(agentbox-wasi PRIVATE ${CMAKE_DL_LIBS})
add_carrier(wasi_carrier agentbox-wasi abx_wasi_image)
configure_file(interpreter/pyodide.js pyodide.js COPYONLY)
embed(pyodide_source ${CMAKE_CURRENT_BINARY_DIR}/pyodide.js abx_pyodide_source)

# All that the library hands to guests.
add_carrier(bundle agentbox-unpacker abx_unpacker_image)
target_sources(bundle PRIVATE ${bundle_source} ${bundle} ${pyodide_source})

add_library(host OBJECT ${host_sources})
add_dependencies(host helper)
set_source_files_properties(host/helper.c PROPERTIES COMPILE_DEFINITIONS
  "ABX_HELPER_PATH=\"${CMAKE_INSTALL_FULL_LIBEXECDIR}/agentbox/agentbox-helper\"")

# These go inside both libraries under names of our own, so that their users need nothing more, and a
# host with its own copy shares neither code nor settings with this one.
function(take_in name archive)
  foreach(symbol IN LISTS ARGN)
    list(APPEND wanted -u ${symbol})
    list(APPEND kept --keep-global-symbol ${symbol})
    list(APPEND renamed --redefine-sym ${symbol}=abx_${symbol})
  endforeach()
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${object} DEPENDS ${archive} VERBATIM
    COMMAND ${CMAKE_C_COMPILER} -nostdlib -r ${wanted} ${archive} -o ${object}
    COMMAND ${CMAKE_OBJCOPY} ${kept} ${object} # apart: GNU and LLVM order these differently
    COMMAND ${CMAKE_OBJCOPY} ${renamed} ${object})
  add_custom_target(private_${name} DEPENDS ${object})
  set(${name}_object ${object} PARENT_SCOPE)
endfunction()
take_in(inih ${INIH} ini_parse_stream ini_allow_inline_comments ini_allow_multiline ini_initial_alloc
        ini_use_stack)
take_in(sha256 ${MD} SHA256Init SHA256Update SHA256Final SHA1Init SHA1Update SHA1Final)
add_dependencies(host private_sha256)
target_include_directories(host SYSTEM PRIVATE ${MD_HEADERS})
add_library(policy_files OBJECT policy/file/file.c policy/file/settings.c)
add_dependencies(policy_files private_inih)
target_include_directories(policy_files SYSTEM PRIVATE ${INIH_HEADERS})

set(objects $<TARGET_OBJECTS:host> $<TARGET_OBJECTS:common> $<TARGET_OBJECTS:carrier>
            $<TARGET_OBJECTS:wasi_carrier>
            $<TARGET_OBJECTS:bundle> $<TARGET_OBJECTS:policy_files> ${inih_object} ${sha256_object})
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
