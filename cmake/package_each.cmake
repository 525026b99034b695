# CPack reads this before it makes each package, when the program has been built.
if(CPACK_SHAKEDOWN_MISSING_NOTICES)
  message(FATAL_ERROR "A package must carry the terms of the libraries in it. "
    "Configure with the path of each licence in: ${CPACK_SHAKEDOWN_MISSING_NOTICES}")
endif()

# It links only glibc. Unlike dpkg-shlibdeps, this also reads a build for another architecture.
file(STRINGS "${CPACK_SHAKEDOWN_PROGRAM}" versions REGEX "^GLIBC_[0-9.]+$")
list(SORT versions COMPARE NATURAL)
list(GET versions -1 newest)
string(REPLACE GLIBC_ "" newest ${newest})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${newest})")

# The install scripts see none of CPack's variables.
set(ENV{SHAKEDOWN_PACKAGE} ${CPACK_GENERATOR})
