option(SHAKEDOWN_LIBFUZZER "Drive the fuzz targets with clang's libFuzzer" OFF)

add_executable(shakedown-fuzz entry.c guards.c
  targets_evidence.c targets_files.c targets_readers.c targets_replies.c targets_wire.c)
target_link_libraries(shakedown-fuzz PRIVATE cli core)
set_target_properties(shakedown-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The targets call the product's own main. The rest are in guards.c.
foreach(name main fork socket kill open fopen opendir stat mkdir getrandom clock_gettime)
  target_link_options(shakedown-fuzz PRIVATE -Wl,--wrap=${name})
endforeach()

# A target of its own in every build, so that clang-tidy knows its flags.
add_library(libfuzzer_main OBJECT EXCLUDE_FROM_ALL libfuzzer.c)
target_link_libraries(libfuzzer_main PRIVATE core)

if(SHAKEDOWN_LIBFUZZER)
  execute_process(COMMAND ${CMAKE_C_COMPILER}
    -print-file-name=libclang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}.a
    OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE)
  target_link_libraries(shakedown-fuzz PRIVATE libfuzzer_main ${libfuzzer} stdc++)
else()
  target_sources(shakedown-fuzz PRIVATE driver.c mutate.c)
endif()
