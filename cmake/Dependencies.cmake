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
require_library(STATIC_LIBC libc.a stdio.h libc6-dev glibc-static)
if(AGENTBOX_TESTS)
  require_library(CRITERION criterion criterion/criterion.h libcriterion-dev "Criterion 2.4")
endif()
