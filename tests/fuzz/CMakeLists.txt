# Without fuzzer-no-link among the sanitizers these have no guidance, and only replay inputs.
add_library(fuzz_entry OBJECT entry.c)
target_link_libraries(fuzz_entry PUBLIC collect import export sql)
target_link_options(fuzz_entry PUBLIC -fsanitize=fuzzer)
add_custom_target(fuzzers)

file(GLOB fuzzers CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_entry)
  add_dependencies(fuzzers ${name})
endforeach()

# Guidance is for what reads the inputs, not for what makes them.
target_sources(fuzz_report PRIVATE report_mutator.c)
set_source_files_properties(report_mutator.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
