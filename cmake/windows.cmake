# The Windows build, made with mingw-w64. kymoprof.exe needs the other two files only to record:
#
#   bin/kymoprof.exe
#   lib/kymoprof/kymoprof-agent.dll    loaded by NVTX and CUDA
#   lib/kymoprof/kymoprof-nvml.exe
include(cmake/windows_libraries.cmake)

add_compile_definitions(WIN32_LEAN_AND_MEAN _WIN32_WINNT=0x0a00 _POSIX_THREAD_SAFE_FUNCTIONS)
add_compile_options(-g1 -Wno-float-conversion) # mingw's isnan converts to float
add_link_options(-static)

# sources_of(VARIABLE PATTERN...): the files in src that match the patterns.
function(sources_of variable)
  list(TRANSFORM ARGN PREPEND src/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

function(use_project target folder)
  target_include_directories(${target} PRIVATE src)
  target_compile_definitions(${target} PRIVATE ${project_definitions})
  target_compile_options(${target} PRIVATE -Wmissing-prototypes)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder} PREFIX "")
endfunction()

sources_under(sources base os report remote record import query analysis viewer export serve render
  command compat)
list(APPEND sources ${collector_sources})
set(for_linux_only
  "remote/(cipher|clock_exchange|forwarder|gatherer|handshake|orders|rendezvous|tunnel)[.]c"
  "remote/ssh_process[.]c"
  "record/(perf|naming|sampling)/" "collectors/common/preload/")
foreach(pattern ${for_linux_only})
  list(FILTER sources EXCLUDE REGEX "^src/${pattern}")
endforeach()
sources_of(commands cli/*.c os/libc/semaphore.c)

add_executable(kymoprof ${sources} ${commands} install_script.c)
use_project(kymoprof bin)
add_viewer_page(kymoprof)
add_dependencies(kymoprof install_script)
target_include_directories(kymoprof SYSTEM PRIVATE src/os/windows)
target_compile_options(kymoprof PRIVATE -include os/windows/libc.h)
target_link_libraries(kymoprof PRIVATE zstd deflate sqlite civetweb iberty sodium z pthread bcrypt ntdll)
target_link_options(kymoprof PRIVATE -Wl,--stack,8388608)

sources_of(sources agent/ring.c agent/thread_ring.c agent/device.c agent/windows/*.c)
add_library(kymoprof-agent MODULE ${sources})
foreach(folder ${tool_folders})
  find_inside(${folder})
  if(inside_patterns)
    sources_of(sources ${inside_patterns})
    target_sources(kymoprof-agent PRIVATE ${sources})
    target_include_directories(kymoprof-agent SYSTEM PRIVATE ${inside_includes})
  endif()
endforeach()
use_project(kymoprof-agent lib/kymoprof)
target_compile_options(kymoprof-agent PRIVATE ${CUPTI_OPTIONS})
target_link_libraries(kymoprof-agent PRIVATE pthread) # only for clock_gettime

if(NVML_INCLUDE_DIR)
  add_executable(kymoprof-nvml src/nvml/main.c src/nvml/library.c src/nvml/windows/system.c)
  use_project(kymoprof-nvml lib/kymoprof)
  target_include_directories(kymoprof-nvml SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
  target_link_libraries(kymoprof-nvml PRIVATE pthread)
endif()

if(KYMOPROF_TESTS)
  add_subdirectory(tests/windows)
endif()
