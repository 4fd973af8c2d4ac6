enable_language(CXX)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE collect import analysis PkgConfig::CMOCKA)
endforeach()

add_executable(make_report programs/make_report.c)
target_link_libraries(make_report PRIVATE report)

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
add_library(operators_library MODULE programs/operators.cc)
set_target_properties(operators operators_library PROPERTIES CXX_STANDARD 17)
if(NVTX_INCLUDE_DIR)
  add_target(annotated annotated.c)
  add_target(awkward awkward.c -Wl,-z,now) # binding a call takes kilobytes of stack
  add_library(awkward_library MODULE programs/awkward_library.cc)
  foreach(name annotated awkward awkward_library)
    use_nvtx(${name})
  endforeach()
endif()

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
