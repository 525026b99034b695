option(SHAKEDOWN_LIBFUZZER "Drive the fuzz targets with clang's libFuzzer" OFF)

add_executable(shakedown-fuzz answers.c child.c entry.c guards.c mutate.c peers.c
  targets_clients.c targets_drill.c targets_evidence.c targets_files.c targets_launchers.c
  targets_nodes.c targets_orders.c targets_probes.c targets_readers.c targets_replies.c
  targets_samplers.c targets_seal.c targets_wire.c)
target_link_libraries(shakedown-fuzz PRIVATE cli core)
set_target_properties(shakedown-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The targets call the product's own main. The rest are each a WRAP in this folder.
foreach(name main
    fork posix_spawnp dlopen socket kill open fopen opendir stat mkdir fsync getrandom clock_gettime
    scratch_make scratch_remove
    bind listen getsockname connect accept4 send recv poll usleep waitpid waitid
    mail_fork mail_fork_apart process_spawn tcp_resolve interrupt_catch
    process_run http_open http_close http_library_from http_perform
    _exit channel_open watcher_start errand_start errand_tend fault_has_ended
    vendor_open data_prepare train_relay_finish
    storage_job_parse work_from_json pthread_create pthread_join)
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
  target_sources(shakedown-fuzz PRIVATE driver.c)
endif()
