# Writes the source revision into a C file. Run with -DSOURCE=<checkout> -DOUTPUT=<file>.
# `git archive` fills in the commit below. Another copy outside git takes it from SHAKEDOWN_REVISION.
set(archived "$Format:%H$")
# Git would otherwise describe whichever repository lies around the source.
if(EXISTS "${SOURCE}/.git")
  execute_process(COMMAND git -C "${SOURCE}" describe --always --dirty --abbrev=12
    OUTPUT_VARIABLE revision OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT revision)
  set(revision "$ENV{SHAKEDOWN_REVISION}")
endif()
if(NOT revision AND archived MATCHES "^[0-9a-f]+$")
  string(SUBSTRING ${archived} 0 12 revision)
endif()
if(NOT revision)
  set(revision "unknown")
endif()
file(WRITE "${OUTPUT}.new"
  "#include \"base/version.h\"\nconst char shakedown_revision[] = \"${revision}\";\n")
configure_file("${OUTPUT}.new" "${OUTPUT}" COPYONLY)
