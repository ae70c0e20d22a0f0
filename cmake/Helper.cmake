# The helper program, and the object that carries it inside a library. The tests use these too, to
# link helpers that have parts of their own.

# add_own_program(NAME SOURCE...): one of the library's own, with the code that it shares with the host.
function(add_own_program name)
  add_executable(${name} ${ARGN})
  if(AGENTBOX_TSAN) # which is for the host, so these get a plain copy of that code
    get_target_property(folder common SOURCE_DIR)
    get_target_property(shared common SOURCES)
    list(TRANSFORM shared PREPEND ${folder}/ REGEX "^[^/]")
    target_sources(${name} PRIVATE ${shared})
    target_include_directories(${name} PRIVATE $<TARGET_PROPERTY:common,INCLUDE_DIRECTORIES>)
    target_compile_options(${name} PRIVATE -fno-sanitize=thread)
    target_link_options(${name} PRIVATE -fno-sanitize=thread)
  else()
    target_sources(${name} PRIVATE $<TARGET_OBJECTS:common>)
  endif()
  target_link_libraries(${name} PRIVATE ${CAP_NG})
  target_link_options(${name} PRIVATE LINKER:--gc-sections)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
endfunction()

# add_helper(NAME [SOURCE...])
function(add_helper name)
  add_own_program(${name} ${ARGN} $<TARGET_OBJECTS:helper> $<TARGET_OBJECTS:confine>
                  $<TARGET_OBJECTS:proxy_carrier> $<TARGET_OBJECTS:tracer_carrier>
                  $<TARGET_OBJECTS:template_carrier> $<TARGET_OBJECTS:patch_carrier>)
  if(NOT AGENTBOX_SANITIZE) # whose runtimes can't be linked statically
    set_target_properties(${name} PROPERTIES STATIC_PIE ON)
    # A part of libcap-ng that is never called would pull in glibc's loadable name services.
    target_link_options(${name} PRIVATE -static-pie
      LINKER:--defsym=getpwuid=abort,--defsym=initgroups=abort)
  endif()
endfunction()

# embed(VARIABLE FILE SYMBOL): names in VARIABLE a source that has the file's bytes at SYMBOL.
function(embed variable image symbol)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/image.c.in ${image}.c @ONLY)
  set_source_files_properties(${image}.c PROPERTIES OBJECT_DEPENDS ${image})
  set(${variable} ${image}.c PARENT_SCOPE)
endfunction()

# add_carrier(NAME PROGRAM SYMBOL): an object library that has the program's bytes at SYMBOL.
function(add_carrier name helper symbol)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/${helper}.image)
  add_custom_command(OUTPUT ${image} DEPENDS ${helper}
    COMMAND ${CMAKE_STRIP} $<$<BOOL:${AGENTBOX_SANITIZE}>:--strip-debug> -o ${image}
            $<TARGET_FILE:${helper}> COMMAND_EXPAND_LISTS)
  embed(source ${image} ${symbol})
  add_library(${name} OBJECT ${source} ${image})
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  add_dependencies(${name} ${helper})
endfunction()
