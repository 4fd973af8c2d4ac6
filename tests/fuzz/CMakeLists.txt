# Without -fsanitize=fuzzer-no-link, these programs have no coverage guidance and only replay
# inputs.
add_library(fuzz_entry OBJECT entry.c)
target_link_libraries(fuzz_entry PUBLIC collectors import export render)
target_link_options(fuzz_entry PUBLIC -fsanitize=fuzzer)
add_custom_target(fuzzers)

file(GLOB fuzzers CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_entry)
  add_dependencies(fuzzers ${name})
endforeach()

# Only the code that reads inputs is instrumented for coverage, and not the code that makes them.
target_sources(fuzz_report PRIVATE report_mutator.c)
set_source_files_properties(report_mutator.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
foreach(hook cmp1 cmp4 cmp8 const_cmp1 const_cmp4 const_cmp8)
  target_link_options(fuzz_report PRIVATE LINKER:--wrap=__sanitizer_cov_trace_${hook}
    LINKER:--defsym=__wrap___sanitizer_cov_trace_${hook}=ignore_comparison)
endforeach()

add_library(fuzz_importing OBJECT importing.c reused_blocks.c)
target_link_libraries(fuzz_importing PUBLIC import)
target_link_options(fuzz_importing PUBLIC LINKER:--wrap=block_create,--wrap=block_free)
foreach(kind databases json protobuf sheets stacks)
  target_link_libraries(fuzz_import_${kind} PRIVATE fuzz_importing)
endforeach()
