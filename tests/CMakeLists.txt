find_library(CMOCKA cmocka REQUIRED)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE core ${CMOCKA})
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# Fake libraries, each with a check of our declarations against the vendor's header.
add_custom_target(header_checks)
file(GLOB fakes CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS fakes)
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

# The product with a stage that runs whatever tasks a test describes.
add_executable(shakedown-shapes stages/shapes.c stages/tally.c)
target_link_options(shakedown-shapes PRIVATE -Wl,--wrap=tool_find)
target_link_libraries(shakedown-shapes PRIVATE cli core)
set_target_properties(shakedown-shapes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
