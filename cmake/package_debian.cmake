# The last step of installing: where the .deb differs from any other installed tree.
if("$ENV{SHAKEDOWN_PACKAGE}" STREQUAL "DEB")
  set(share "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share")
  # Under /usr, Debian's zsh looks only there.
  file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
  file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/../packaging/lintian-overrides"
    DESTINATION "${CMAKE_INSTALL_PREFIX}/share/lintian/overrides" TYPE FILE RENAME shakedown)
endif()
