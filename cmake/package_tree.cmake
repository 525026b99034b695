# The last step of installing: where a package differs from any other installed tree.
if("$ENV{SHAKEDOWN_PACKAGE}" STREQUAL "DEB")
  set(share "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share")
  # Under /usr, Debian's zsh looks only there.
  file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
  file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/../packaging/lintian-overrides"
    DESTINATION "${CMAKE_INSTALL_PREFIX}/share/lintian/overrides" TYPE FILE RENAME shakedown)
endif()
if(DEFINED ENV{SHAKEDOWN_PACKAGE})
  # CPack makes folders under the builder's umask.
  execute_process(COMMAND chmod -R go=rX "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
endif()
