enable_language(CXX)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE collect import analysis PkgConfig::CMOCKA)
endforeach()

# As built for Windows, which has no 32-bit agent.
target_sources(test_windows PRIVATE ../src/collect/windows/reach.c ../src/collect/nvtx/collector.c)
target_compile_options(test_windows PRIVATE -UKYMOPROF_HAS_32_BIT -DKYMOPROF_HAS_32_BIT=0)

find_path(OCCUPANCY_INCLUDE_DIR cuda_occupancy.h HINTS ${CUDA_INCLUDE_DIR} ${vendor_places})
if(OCCUPANCY_INCLUDE_DIR)
  target_include_directories(test_occupancy SYSTEM PRIVATE ${OCCUPANCY_INCLUDE_DIR})
  target_compile_definitions(test_occupancy PRIVATE HAVE_CUDA_OCCUPANCY)
endif()

add_executable(make_report programs/make_report.c)
target_link_libraries(make_report PRIVATE report)

add_executable(kymoprof_with_faults programs/faults.c)
target_link_libraries(kymoprof_with_faults PRIVATE commands)
set_source_files_properties(programs/faults.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

if(KYMOPROF_SANITIZE MATCHES address)
  add_subdirectory(fuzz)
endif()

# Programs to profile: optimized, without frame pointers and without sanitizers.
function(add_target name source)
  add_executable(${name} programs/${source})
  target_compile_options(${name} PRIVATE -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls)
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS} ${ARGN})
endfunction()

add_target(split split.c)
add_target(split_static split.c -static)
add_target(stacks stacks.c)
add_target(behaviour behaviour.c)
add_target(shapes shapes.cc)
add_target(allocating allocating.c)
add_target(operators operators.cc)
add_target(own_allocator own_allocator.c)
add_target(waiting waiting.c)
add_target(racing racing.c)
add_target(masks masks.c)
add_target(old_kernel old_kernel.c -static)
add_library(skewed_clocks MODULE programs/skewed_clocks.c)
target_link_libraries(skewed_clocks PRIVATE ${CMAKE_DL_LIBS})
add_library(own_operators MODULE programs/own_operators.cc)
add_library(operators_library MODULE programs/operators.cc)
set_target_properties(operators operators_library PROPERTIES CXX_STANDARD 17)
if(NVTX_INCLUDE_DIR)
  add_target(annotated annotated.c)
  add_target(faulty faulty.c)
  add_target(steady steady.c)
  add_target(awkward awkward.c -Wl,-z,now) # binding a call takes kilobytes of stack
  add_library(awkward_library MODULE programs/awkward_library.cc)
  foreach(name annotated faulty steady awkward awkward_library)
    use_nvtx(${name})
  endforeach()
endif()

foreach(family ompi-c mpich)
  pkg_check_modules(MPI_${family} QUIET IMPORTED_TARGET ${family})
  if(MPI_${family}_FOUND AND NVTX_INCLUDE_DIR)
    add_target(ranked_${family} ranked.c PkgConfig::MPI_${family})
    use_nvtx(ranked_${family})
    # MPICH's constants are small numbers cast to pointers.
    target_compile_options(ranked_${family} PRIVATE $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
  endif()
endforeach()

function(add_32_bit_target name)
  add_target(${name}_32 ${name}.c -m32)
  target_compile_options(${name}_32 PRIVATE -m32 ${options_32})
  # The linter reads each file once, as 64-bit code.
  set_target_properties(${name}_32 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

if(HAS_32_BIT)
  foreach(name split allocating waiting)
    add_32_bit_target(${name})
  endforeach()
  if(NVTX_INCLUDE_DIR)
    add_32_bit_target(annotated)
    use_nvtx(annotated_32)
  endif()
endif()

foreach(name first second)
  add_library(plugin_${name} MODULE programs/plugin.c)
  target_compile_definitions(plugin_${name} PRIVATE PLUGIN_WORK=${name}_plugin_work
    PLUGIN_ALLOCATION=${name}_plugin_allocation)
  target_compile_options(plugin_${name} PRIVATE -O2 -fno-optimize-sibling-calls)
endforeach()

add_library(standin_pmu MODULE programs/standin_pmu.c)
target_link_libraries(standin_pmu PRIVATE ${CMAKE_DL_LIBS})

if(OPENCL_INCLUDE_DIR AND OPENCL_LIBRARY)
  add_target(opencl opencl.c)
  use_opencl(opencl)
endif()

if(CUPTI_INCLUDE_DIRS)
  add_library(raw_records MODULE gpu_kit/raw_records.c)
  target_include_directories(raw_records SYSTEM PRIVATE ${CUPTI_INCLUDE_DIRS})
endif()

add_subdirectory(standin)
