# With clang, `./dev fuzz` links these with libFuzzer. Otherwise each replays its seeds as a test.
option(AGENTBOX_FUZZ "Link the fuzz targets with libFuzzer" OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib
                    ${PROJECT_SOURCE_DIR}/bindings/cli)

# Archives, so that a target can fake a whole file by defining its functions. If it misses one that
# is called, the real file is pulled in and the link fails on the duplicates.
add_library(fuzz_support STATIC target.c)
add_library(helper_parts STATIC $<TARGET_OBJECTS:helper> $<TARGET_OBJECTS:confine>)
target_link_libraries(helper_parts INTERFACE ${CAP_NG})

file(GLOB seed_files CONFIGURE_DEPENDS *.seeds)
add_custom_target(fuzzers)
foreach(seeds IN LISTS seed_files)
  get_filename_component(name ${seeds} NAME_WE)
  add_executable(fuzz_${name} ${name}.c)
  add_dependencies(fuzzers fuzz_${name})
  if(name MATCHES "^(wire|sentry|renames)$")
    target_link_libraries(fuzz_${name} PRIVATE helper_parts)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support agentbox_static)
  if(AGENTBOX_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE replay.c)
    add_test(NAME fuzz.${name} COMMAND fuzz_${name} ${seeds})
    set_tests_properties(fuzz.${name} PROPERTIES TIMEOUT 120)
  endif()
endforeach()

target_sources(fuzz_proxy PRIVATE ../lib/proxy/http.c ../lib/proxy/inspect.c ../lib/proxy/lookups.c
                                  ../lib/proxy/tls.c ../lib/proxy/upstream.c)
target_sources(fuzz_cli PRIVATE ../bindings/cli/screen.c)
target_sources(fuzz_keeper PRIVATE
  ../lib/keeper/jobs.c ../lib/keeper/outcome.c ../lib/keeper/patrol.c ../lib/keeper/watchdog.c
  ../lib/keeper/optional/census.c ../lib/keeper/optional/cells.c ../lib/keeper/intake.c ../lib/keeper/optional/chronicle.c ../lib/audit/log.c ../lib/audit/policy.c ../lib/audit/record.c
  ../lib/keeper/optional/admission.c ../lib/keeper/optional/rounds.c ../lib/keeper/optional/usage.c
  ../lib/ledger/streaks.c)

add_library(fuzz_bpf OBJECT bpf.c unshrunk.c ../lib/confine/syscalls.c)
target_include_directories(fuzz_bpf PUBLIC ${PROJECT_BINARY_DIR}/lib)
target_include_directories(fuzz_bpf SYSTEM PUBLIC ${SECCOMP_HEADERS})
target_link_libraries(fuzz_bpf PUBLIC ${SECCOMP})
add_dependencies(fuzz_bpf helper) # for filters.h
target_link_libraries(fuzz_filter PRIVATE fuzz_bpf)
target_link_libraries(fuzz_broker PRIVATE fuzz_bpf)
target_sources(fuzz_broker PRIVATE ../lib/confine/filter.c)

target_sources(fuzz_layer PRIVATE ../lib/unpacker/digest.c ../lib/unpacker/libarchive.c ../lib/unpacker/tar.c)
target_sources(fuzz_manifest PRIVATE ../lib/unpacker/config.c ../lib/unpacker/digest.c)
target_sources(fuzz_audit PRIVATE
  ../bindings/cli/escape.c ../bindings/cli/lines.c ../bindings/cli/summary.c
  ../bindings/cli/summary_text.c ../bindings/cli/system.c ../bindings/cli/tally.c)
foreach(name audit layer manifest patch sentry stored)
  target_include_directories(fuzz_${name} SYSTEM PRIVATE ${ARCHIVE_HEADERS} ${JANSSON_HEADERS} ${MD_HEADERS})
  target_link_libraries(fuzz_${name} PRIVATE ${JANSSON} ${MD} ${CMAKE_DL_LIBS})
endforeach()
