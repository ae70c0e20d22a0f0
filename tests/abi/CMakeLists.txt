if(AGENTBOX_SANITIZE OR AGENTBOX_TSAN) # whose runtimes add imports and exports of their own
  return()
endif()

# The library once more, with each raw system call as an import that bears its name.
set(lib ${PROJECT_SOURCE_DIR}/lib)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     ${lib}/base/*.c ${lib}/wire/*.c ${lib}/net/*.c ${lib}/ledger/*.c ${lib}/policy/*.c
     ${lib}/store/*.c ${lib}/image/*.c ${lib}/changes/*.c ${lib}/host/*.c)
add_library(named_calls MODULE ${sources} $<TARGET_OBJECTS:carrier> $<TARGET_OBJECTS:bundle>
            $<TARGET_OBJECTS:wasi_carrier>)
add_dependencies(named_calls agentbox)
target_include_directories(named_calls PRIVATE
  ${PROJECT_SOURCE_DIR}/include ${lib} ${PROJECT_BINARY_DIR}/lib)
target_include_directories(named_calls SYSTEM PRIVATE ${INIH_HEADERS})
target_link_libraries(named_calls PRIVATE ${PROJECT_BINARY_DIR}/lib/inih.o
                      ${PROJECT_BINARY_DIR}/lib/sha256.o)
target_compile_definitions(named_calls PRIVATE ABX_HELPER_PATH="")
target_compile_options(named_calls PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/named_calls.h)
target_link_options(named_calls PRIVATE LINKER:--version-script=${lib}/agentbox.map,--gc-sections)
set_target_properties(named_calls PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                      EXPORT_COMPILE_COMMANDS OFF) # or clang-tidy would check each file twice

set(pins ${CMAKE_CURRENT_SOURCE_DIR}/pins.py --cc ${CMAKE_C_COMPILER} $<TARGET_FILE:agentbox>)
add_custom_target(abi-pins COMMAND ${pins} --write DEPENDS agentbox VERBATIM)

add_test(NAME abi COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh $<TARGET_FILE:agentbox>
         $<TARGET_FILE:agentbox-helper> WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME abi.pins COMMAND ${pins})
add_test(NAME abi.imports COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/imports.sh $<TARGET_FILE:agentbox>
         $<TARGET_FILE:named_calls>)
add_test(NAME abi.controls COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/controls.sh ${CMAKE_C_COMPILER}
         $<TARGET_FILE:agentbox>)
