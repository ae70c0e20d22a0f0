# With clang, `./dev fuzz` links these with libFuzzer. Otherwise each replays its corpus as a test.
option(AGENTBOX_FUZZ "Link the fuzz targets with libFuzzer" OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(name listing options output)
  add_executable(fuzz_${name} ${name}.c ${PROJECT_SOURCE_DIR}/bindings/cli/screen.c)
  target_include_directories(fuzz_${name} PRIVATE
    ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/bindings/cli)
  target_link_libraries(fuzz_${name} PRIVATE agentbox_static)
  if(AGENTBOX_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE replay.c)
    add_test(NAME fuzz.${name} COMMAND fuzz_${name} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.seeds)
  endif()
endforeach()
