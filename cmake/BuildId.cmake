# Run as a script: writes to OUTPUT a digest of the sources beneath ROOT. The library and its
# helper compare it, since their messages have no stable layout.
file(GLOB_RECURSE sources "${ROOT}/lib/*.[ch]" "${ROOT}/include/*.h")
set(digests "")
foreach(source IN LISTS sources)
  file(SHA256 "${source}" digest)
  string(APPEND digests "${digest}")
endforeach()
string(SHA256 digest "${digests}")
file(WRITE "${OUTPUT}" "#define ABX_BUILD_ID \"${digest}\"\n")
