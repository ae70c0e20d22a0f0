# Warnings and hardening for every target.
include(CheckCCompilerFlag)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(
  -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
  -Wundef -Wvla -Wwrite-strings -Wno-missing-field-initializers
  -fstack-protector-strong -fstack-clash-protection -ffunction-sections -fdata-sections
  "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack)

set(is_program "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")
add_link_options("$<$<AND:${is_program},$<NOT:$<BOOL:$<TARGET_PROPERTY:STATIC_PIE>>>>:-pie>")

foreach(flag -fcf-protection=full -mbranch-protection=standard)
  string(MAKE_C_IDENTIFIER "has${flag}" supported)
  check_c_compiler_flag("-Werror ${flag}" ${supported})
  if(${supported})
    add_compile_options(${flag})
  endif()
endforeach()

if(AGENTBOX_WERROR)
  add_compile_options(-Werror)
endif()
if(AGENTBOX_SANITIZE)
  add_compile_definitions(ABX_SANITIZED)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
else()
  add_compile_options("$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
endif()

if(AGENTBOX_TSAN AND AGENTBOX_SANITIZE)
  message(FATAL_ERROR "AGENTBOX_TSAN and AGENTBOX_SANITIZE can't be combined; use two build folders")
elseif(AGENTBOX_TSAN) # but for the helper: see add_helper
  add_compile_definitions(ABX_THREAD_SANITIZED)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()
