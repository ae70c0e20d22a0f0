# Finds a library, or stops with the names of the packages that provide it.
function(require_library variable file header debian fedora)
  find_library(${variable} NAMES ${file})
  find_path(${variable}_HEADERS NAMES ${header})
  if(NOT ${variable} OR NOT ${variable}_HEADERS)
    message(FATAL_ERROR "libagentbox needs ${file} and ${header} to build. Install ${debian} "
                        "(Debian, Ubuntu) or ${fedora} (Fedora, RHEL).")
  endif()
endfunction()

require_library(SECCOMP seccomp seccomp.h libseccomp-dev libseccomp-devel)
require_library(CAP_NG libcap-ng.a cap-ng.h libcap-ng-dev "libcap-ng-devel and libcap-ng-static")
require_library(BPF bpf bpf/libbpf.h libbpf-dev libbpf-devel)
require_library(MD libmd.a sha2.h libmd-dev "libmd built from source, named by -DMD=/path/to/libmd.a")
require_library(JANSSON libjansson.a jansson.h libjansson-dev
                "jansson built from source, named by -DJANSSON=/path/to/libjansson.a")
require_library(STATIC_LIBC libc.a stdio.h libc6-dev glibc-static)

# The unpacker loads the library itself, and only when an image is imported.
find_path(ARCHIVE_HEADERS NAMES archive_entry.h)
if(NOT ARCHIVE_HEADERS)
  message(FATAL_ERROR "libagentbox needs libarchive's headers to build. Install libarchive-dev "
                      "(Debian, Ubuntu) or libarchive-devel (Fedora, RHEL).")
endif()

# Only Debian's inih can be told at run time to take long lines. Elsewhere it is built from source.
set(INIH_SOURCE "" CACHE PATH "A folder with inih's ini.c and ini.h, in place of libinih-dev")
if(INIH_SOURCE)
  add_library(inih STATIC ${INIH_SOURCE}/ini.c)
  target_compile_options(inih PRIVATE -w)
  target_compile_definitions(inih PRIVATE INI_ALLOW_INLINE_COMMENTS=0 INI_ALLOW_MULTILINE=0
    INI_USE_STACK=0 INI_INITIAL_ALLOC=2097152) # LINE_ROOM in lib/policy/file/settings.c
  add_compile_definitions(ABX_INIH_PRESET)
  set(INIH $<TARGET_FILE:inih>)
  set(INIH_HEADERS ${INIH_SOURCE})
else()
  require_library(INIH libinih.a ini.h libinih-dev
                  "the source of github.com/benhoyt/inih, named by -DINIH_SOURCE=FOLDER")
endif()

if(AGENTBOX_TESTS)
  require_library(CRITERION criterion criterion/criterion.h libcriterion-dev "Criterion 2.4")
endif()
