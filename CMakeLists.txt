cmake_minimum_required(VERSION 3.18)
project(shakedown VERSION 0.1.0 LANGUAGES C)

option(SHAKEDOWN_TESTS "Build the tests; needs cmocka" OFF)
option(SHAKEDOWN_WERROR "Make compiler warnings errors" OFF)
option(SHAKEDOWN_SANITIZE "Build with ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE SHAKEDOWN_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
  -Wvla -Wno-missing-field-initializers -fstack-protector-strong)
if(SHAKEDOWN_WERROR)
  add_compile_options(-Werror)
endif()
if(SHAKEDOWN_SANITIZE)
  add_compile_definitions(SHAKEDOWN_SANITIZE)
  add_compile_options(-Og -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# The small libraries link statically, so that one file is all that a node needs.
set(static_libraries "")
foreach(name archive yaml jansson yajl_s expat z nettle)
  find_library(LIBRARY_${name} lib${name}.a)
  if(NOT LIBRARY_${name})
    message(FATAL_ERROR "lib${name}.a is missing: scripts/install-deps installs it")
  endif()
  list(APPEND static_libraries ${LIBRARY_${name}})
endforeach()

file(GLOB profiles CONFIGURE_DEPENDS profiles/*.yaml)
add_custom_command(OUTPUT profiles.c
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}/profiles -DOUTPUT=profiles.c
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_profiles.cmake
  DEPENDS ${profiles} cmake/embed_profiles.cmake)

add_custom_command(OUTPUT figures.c
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}/profiles/figures/known.yaml
          -DSYMBOL=known_figures_yaml -DOUTPUT=figures.c -P ${PROJECT_SOURCE_DIR}/cmake/embed_text.cmake
  DEPENDS profiles/figures/known.yaml cmake/embed_text.cmake)

file(GLOB workload CONFIGURE_DEPENDS workloads/train/*.py)
add_custom_command(OUTPUT workload.c
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}/workloads/train -DOUTPUT=workload.c
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_workload.cmake
  DEPENDS ${workload} cmake/embed_workload.cmake)

foreach(file style.css script.js)
  string(MAKE_C_IDENTIFIER report_${file} symbol)
  add_custom_command(OUTPUT ${symbol}.c
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}/src/report/html/${file}
            -DSYMBOL=${symbol} -DOUTPUT=${symbol}.c -P ${PROJECT_SOURCE_DIR}/cmake/embed_text.cmake
    DEPENDS src/report/html/${file} cmake/embed_text.cmake)
  list(APPEND page_parts ${PROJECT_BINARY_DIR}/${symbol}.c)
endforeach()

# Our GPU kernels, as PTX that is old enough for any CUDA 12 driver to compile.
find_program(CLANG NAMES clang)
if(NOT CLANG)
  message(FATAL_ERROR "clang is missing: scripts/install-deps installs it")
endif()
add_custom_command(OUTPUT kernels.c BYPRODUCTS kernels.ptx
  COMMAND ${CLANG} -x cuda --cuda-device-only --cuda-gpu-arch=sm_70 --cuda-path=none
          -nocudainc -nocudalib -Xclang -target-feature -Xclang +ptx64 -O2 -Wall -Wextra
          -I${PROJECT_SOURCE_DIR}/src -S ${PROJECT_SOURCE_DIR}/src/probes/gpu/kernels.cu -o kernels.ptx
  COMMAND ${CMAKE_COMMAND} -DSOURCE=kernels.ptx -DSYMBOL=gpu_kernels_ptx -DOUTPUT=kernels.c
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_text.cmake
  DEPENDS src/probes/gpu/kernels.cu src/probes/gpu/kernels.h src/probes/gpu/values.h
          cmake/embed_text.cmake)

# Rewritten only when the revision changes, so that nothing else is rebuilt.
add_custom_target(revision
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=revision.c
          -P ${PROJECT_SOURCE_DIR}/cmake/revision.cmake
  BYPRODUCTS revision.c)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
list(REMOVE_ITEM sources ${cli_sources})

add_library(core STATIC ${sources} ${PROJECT_BINARY_DIR}/profiles.c ${PROJECT_BINARY_DIR}/figures.c
  ${PROJECT_BINARY_DIR}/kernels.c ${PROJECT_BINARY_DIR}/revision.c ${PROJECT_BINARY_DIR}/workload.c
  ${page_parts})
add_dependencies(core revision)
target_include_directories(core PUBLIC src)
target_link_libraries(core PUBLIC ${static_libraries} m pthread ${CMAKE_DL_LIBS})
# Drops the parts of libarchive that we never call, some of which bind a newer glibc.
target_link_options(core PUBLIC -Wl,--gc-sections)
if(SHAKEDOWN_SANITIZE)
  # Relocating the sanitizers' tables would take a quarter of a short command's time.
  target_link_options(core PUBLIC -no-pie)
endif()

add_library(cli OBJECT ${cli_sources})
target_link_libraries(cli PUBLIC core)

add_executable(shakedown)
target_link_libraries(shakedown PRIVATE cli core)
add_custom_command(TARGET shakedown POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink shakedown cluster-validate)

include(cmake/install.cmake)
include(cmake/package.cmake)

if(SHAKEDOWN_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
