add_executable(bench-locate locate.c locate_fabric.c)
target_link_libraries(bench-locate PRIVATE core)
set_target_properties(bench-locate PROPERTIES OUTPUT_NAME locate)

# rounds.py builds this itself; here it gets our warnings and the linter.
add_library(bench-stand-in OBJECT instant_perftest.c)

# Likewise for inference.py.
add_library(bench-inference-server OBJECT inference_server.c)

add_executable(bench-hunt hunt.c hunt_world.c)
target_link_libraries(bench-hunt PRIVATE core)
set_target_properties(bench-hunt PROPERTIES OUTPUT_NAME hunt)
target_sources(test_hunt PRIVATE hunt_world.c)
target_include_directories(test_hunt PRIVATE .)
