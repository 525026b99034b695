# Writes the source revision into a C file. Run with -DSOURCE=<checkout> -DOUTPUT=<file>.
# A copy of the source that is outside git takes it from SHAKEDOWN_REVISION.
execute_process(COMMAND git -C "${SOURCE}" describe --always --dirty --abbrev=12
  OUTPUT_VARIABLE revision OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT revision)
  set(revision "$ENV{SHAKEDOWN_REVISION}")
endif()
if(NOT revision)
  set(revision "unknown")
endif()
file(WRITE "${OUTPUT}.new"
  "#include \"base/version.h\"\nconst char shakedown_revision[] = \"${revision}\";\n")
configure_file("${OUTPUT}.new" "${OUTPUT}" COPYONLY)
