# What `cmake --install` puts where. The packages hold the same.
include(GNUInstallDirs)
set(SHAKEDOWN_NATIVE "" CACHE FILEPATH
  "For a cross build: a shakedown of the same source that runs here, to write the man pages")

install(TARGETS shakedown)
install(FILES ${PROJECT_BINARY_DIR}/cluster-validate TYPE BIN)

set(bash_folder ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES packaging/completion.bash DESTINATION ${bash_folder} RENAME shakedown)
install(FILES packaging/completion.bash DESTINATION ${bash_folder} RENAME cluster-validate)
install(FILES packaging/completion.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions
  RENAME _shakedown)

install(CODE "
  set(program \"$<TARGET_FILE:shakedown>\")
  set(native \"${SHAKEDOWN_NATIVE}\")
  set(emulator \"${CMAKE_CROSSCOMPILING_EMULATOR}\")
  set(man_folder \"${CMAKE_INSTALL_MANDIR}/man1\")")
install(SCRIPT cmake/install_manual.cmake)

# As in the source, so that the links between the pages hold.
install(FILES README.md ARCHITECTURE.md LICENSE packaging/copyright TYPE DOC)
install(DIRECTORY docs examples TYPE DOC REGEX "[.](sh|sbatch)$"
  PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# The libraries that link statically ask that their terms go with each copy.
set(missing_notices "")
macro(install_notice name debian_path)
  find_file(NOTICE_${name} ${debian_path} PATHS /usr/share NO_DEFAULT_PATH)
  if(NOTICE_${name})
    get_filename_component(notice ${NOTICE_${name}} REALPATH)
    install(FILES ${notice} DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices RENAME ${name})
  else()
    list(APPEND missing_notices NOTICE_${name})
  endif()
endmacro()
install_notice(libarchive doc/libarchive-dev/copyright)
install_notice(libyaml doc/libyaml-dev/copyright)
install_notice(jansson doc/libjansson-dev/copyright)
install_notice(yajl doc/libyajl-dev/copyright)
install_notice(expat doc/libexpat1-dev/copyright)
install_notice(zlib doc/zlib1g-dev/copyright)
install_notice(nettle doc/nettle-dev/copyright)
install_notice(LGPL-3 common-licenses/LGPL-3)
install_notice(GPL-3 common-licenses/GPL-3)
