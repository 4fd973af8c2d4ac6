# The vendors' headers. Each is optional, and none of their libraries is linked into the product.
foreach(folder nvtx nvml cupti)
  file(GLOB found "${PROJECT_SOURCE_DIR}/build/tools/${folder}/targets/*/include")
  list(APPEND installed_hints ${found})
endforeach()
set(vendor_places HINTS ${installed_hints} ENV CUDA_HOME ENV CONDA_PREFIX /usr/local/cuda
  PATH_SUFFIXES include extras/CUPTI/include targets/x86_64-linux/include)

# Only the examples, tests and benchmarks need NVTX's headers.
find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h ${vendor_places})
if(EXISTS ${NVTX_INCLUDE_DIR}/nvtx3/nvToolsExtSemanticsTime.h)
  set(NVTX_HAS_PAYLOADS ON) # with the deferred events of NVTX 3.3
endif()
find_path(NVML_INCLUDE_DIR nvml.h ${vendor_places})
find_path(CUPTI_INCLUDE_DIR cupti.h ${vendor_places})
find_path(CUDA_INCLUDE_DIR crt/host_defines.h HINTS ${CUPTI_INCLUDE_DIR} ${vendor_places})
find_path(OPENCL_INCLUDE_DIR CL/cl_icd.h)
find_library(OPENCL_LIBRARY OpenCL)

include(CheckCSourceCompiles)
if(CUPTI_INCLUDE_DIR AND CUDA_INCLUDE_DIR)
  if(WIN32)
    # On Windows, CUPTI's headers expect Microsoft's compiler.
    file(WRITE ${PROJECT_BINARY_DIR}/pragma.h.new "#define __pragma(text) _Pragma(#text)\n")
    configure_file(${PROJECT_BINARY_DIR}/pragma.h.new pragma.h COPYONLY)
    set(CUPTI_OPTIONS -include${PROJECT_BINARY_DIR}/pragma.h)
    set(CMAKE_REQUIRED_DEFINITIONS ${CUPTI_OPTIONS})
  endif()
  set(CMAKE_REQUIRED_INCLUDES ${CUPTI_INCLUDE_DIR} ${CUDA_INCLUDE_DIR})
  check_c_source_compiles("#include <cupti.h>\nCUpti_ActivityKernel9 kernel; int main(void) {}"
    CUPTI_IS_12_OR_LATER)
  if(CUPTI_IS_12_OR_LATER)
    set(CUPTI_INCLUDE_DIRS ${CMAKE_REQUIRED_INCLUDES})
  endif()
  unset(CMAKE_REQUIRED_INCLUDES)
endif()

set(CUPTI_COUNTERS_FOLDER without_counters)
if(CUPTI_INCLUDE_DIRS AND NOT WIN32 AND EXISTS ${CUPTI_INCLUDE_DIR}/cupti_range_profiler.h)
  set(CUPTI_COUNTERS_FOLDER counters)
  # Up to 13.0, cupti_profiler_host.h includes C++'s <string>, and uses nothing of it.
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/cupti-in-c/string CONTENT "")
  list(APPEND CUPTI_INCLUDE_DIRS ${PROJECT_BINARY_DIR}/cupti-in-c)
endif()

foreach(part CUPTI_INCLUDE_DIRS NVML_INCLUDE_DIR OPENCL_INCLUDE_DIR)
  if(NOT ${part})
    string(REGEX REPLACE "_.*" "" name ${part})
    message(WARNING "The headers of ${name} were not found, so this build can't record with it.")
  endif()
endforeach()

function(use_nvtx target)
  target_include_directories(${target} SYSTEM PRIVATE ${NVTX_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
endfunction()

function(use_opencl target)
  target_include_directories(${target} SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE CL_TARGET_OPENCL_VERSION=300
    CL_USE_DEPRECATED_OPENCL_1_2_APIS)
  target_link_libraries(${target} PRIVATE ${OPENCL_LIBRARY})
endfunction()
