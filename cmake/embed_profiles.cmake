# Writes the profiles into a C file. Run with -DSOURCE=<profiles folder> -DOUTPUT=<file>.
file(GLOB profiles "${SOURCE}/*.yaml")
set(arrays "")
set(rows "")
foreach(path IN LISTS profiles)
  get_filename_component(name "${path}" NAME_WLE)
  string(MAKE_C_IDENTIFIER "profile_${name}" symbol)
  file(READ "${path}" bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND arrays "static const unsigned char ${symbol}[] = {${bytes}0};\n")
  string(APPEND rows "    {\"${name}\", (const char *)${symbol}},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"contract/profiles.h\"\n${arrays}"
  "const struct profile_text builtin_profiles[] = {\n${rows}    {0, 0},\n};\n")
