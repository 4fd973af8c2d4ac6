add_executable(relay relay.c)
target_link_libraries(relay PRIVATE ws2_32)

if(NVTX_INCLUDE_DIR)
  add_executable(target target.c)
  target_include_directories(target SYSTEM PRIVATE ${NVTX_INCLUDE_DIR})
  target_link_options(target PRIVATE -municode)
endif()

# The same stand-ins as on Linux, under their names on Windows.
function(add_standin name source)
  add_library(${name} SHARED ../standin/${source})
  target_include_directories(${name} SYSTEM PUBLIC posix ${ARGN})
  target_compile_options(${name} PUBLIC -includedlfcn.h ${CUPTI_OPTIONS} -Wno-conversion
    -Wno-deprecated-declarations)
  target_link_libraries(${name} PUBLIC pthread)
  target_link_options(${name} PRIVATE -Wl,--export-all-symbols,--exclude-libs,libpthread.a)
  set_target_properties(${name} PROPERTIES PREFIX "" EXPORT_COMPILE_COMMANDS OFF
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/standin)
endfunction()

if(CUPTI_INCLUDE_DIRS)
  add_standin(nvcuda driver.c ${CUPTI_INCLUDE_DIRS})
  add_standin(cupti64_0.0.0 cupti.c)
  target_compile_definitions(cupti64_0.0.0 PRIVATE STANDIN_13)
  target_link_libraries(cupti64_0.0.0 PRIVATE nvcuda)
  add_executable(cuda_target cuda_target.c)
  target_link_libraries(cuda_target PRIVATE nvcuda)
endif()
if(NVML_INCLUDE_DIR)
  add_standin(nvml nvml.c ${NVML_INCLUDE_DIR})
  target_compile_definitions(nvml PRIVATE STANDIN_NEW NVML_STATIC_IMPORT)
endif()
