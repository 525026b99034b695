# Writes the source revision into a C file. Run with -DSOURCE=<checkout> -DOUTPUT=<file>.
execute_process(COMMAND git -C "${SOURCE}" describe --always --dirty --abbrev=12
  OUTPUT_VARIABLE revision OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT revision)
  set(revision "unknown")
endif()
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT
  "#include \"base/version.h\"\nconst char shakedown_revision[] = \"${revision}\";\n")
