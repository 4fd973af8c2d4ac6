# The agent runs inside other programs: no sanitizer, no library but an old glibc, never unloaded.
#
#   lib/kymoprof/libkymoprof-agent.so         loaded by NVTX, CUDA and OpenCL
#   lib/kymoprof/i686/libkymoprof-agent.so    the same for NVTX in 32-bit programs
#   lib/kymoprof/*/libkymoprof-sampler.so     preloaded, for samples
#   lib/kymoprof/*/libkymoprof-tracer.so      preloaded in its place, for the heap and waits too
#
# The folders have the names that the loader gives $PLATFORM, so one LD_PRELOAD serves both widths.
set(agent_folder ${PROJECT_BINARY_DIR}/lib/kymoprof)
file(MAKE_DIRECTORY ${agent_folder})
file(CREATE_LINK x86_64 ${agent_folder}/haswell SYMBOLIC)
file(CREATE_LINK x86_64 ${agent_folder}/xeon_phi SYMBOLIC)
file(CREATE_LINK i686 ${agent_folder}/i586 SYMBOLIC)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cmake/glibc.txt)
file(STRINGS cmake/glibc.txt glibc_lines REGEX "^lib")
set(glibc_libraries libpthread.so.0 libdl.so.2 libc.so.6)

function(add_glibc_stub bits library)
  set(stem ${PROJECT_BINARY_DIR}/glibc/${bits}/${library})
  foreach(line ${glibc_lines})
    string(REPLACE " " ";" symbols ${line})
    list(POP_FRONT symbols owner version_64 version_32)
    if(owner STREQUAL library)
      list(APPEND versions ${version_${bits}})
      foreach(symbol ${symbols})
        string(APPEND source "void ${symbol}(void) {}\n")
        string(APPEND in_${version_${bits}} " ${symbol};")
      endforeach()
    endif()
  endforeach()
  list(REMOVE_DUPLICATES versions)
  foreach(version ${versions})
    string(APPEND script "GLIBC_${version} {${in_${version}} };\n")
  endforeach()
  file(GENERATE OUTPUT ${stem}.c CONTENT "${source}")
  file(GENERATE OUTPUT ${stem}.map CONTENT "${script}")
  add_custom_command(OUTPUT ${stem} DEPENDS ${stem}.c ${stem}.map VERBATIM
    COMMAND ${CMAKE_C_COMPILER} -m${bits} -w -fno-builtin -fPIC -shared -nostdlib -o ${stem} ${stem}.c
      -Wl,-soname,${library} -Wl,--version-script=${stem}.map)
  set(glibc_${bits} ${glibc_${bits}} ${stem} PARENT_SCOPE)
endfunction()

function(add_agent_objects name bits)
  list(TRANSFORM ARGN PREPEND src/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} OBJECT ${sources})
  target_include_directories(${name} PRIVATE src)
  target_compile_options(${name} PRIVATE -m${bits} -O2 -fno-plt -fasynchronous-unwind-tables
    -U_FORTIFY_SOURCE -Wmissing-prototypes ${options_${bits}})
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  # The linter reads each file once.
  if(bits EQUAL 32)
    set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endfunction()

function(add_agent name bits folder)
  list(TRANSFORM ARGN REPLACE "(.+)" "$<TARGET_OBJECTS:\\1${bits}>")
  add_library(${name}${bits} MODULE ${ARGN})
  add_dependencies(${name}${bits} glibc${bits})
  # Given the path of a library that isn't built yet, CMake would link the system's of that name.
  list(TRANSFORM glibc_libraries PREPEND -l: OUTPUT_VARIABLE stubs)
  target_link_libraries(${name}${bits} PRIVATE ${stubs} gcc)
  target_link_options(${name}${bits} PRIVATE -m${bits} -nostdlib -Wl,--hash-style=both
    -L${PROJECT_BINARY_DIR}/glibc/${bits}
    -Wl,-z,defs,-z,now,-z,nodelete,-z,noexecstack,-Bsymbolic-functions)
  set_target_properties(${name}${bits} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C
    LIBRARY_OUTPUT_DIRECTORY ${agent_folder}/${folder} LINK_DEPENDS "${glibc_${bits}}")
endfunction()

macro(add_agents bits folder)
  foreach(library ${glibc_libraries})
    add_glibc_stub(${bits} ${library})
  endforeach()
  add_custom_target(glibc${bits} DEPENDS ${glibc_${bits}})
  add_agent_objects(agent_core${bits} ${bits} agent/agent.c agent/descriptors.c agent/ring.c
    agent/libc.c)
  add_agent_objects(agent_nvtx${bits} ${bits} agent/thread_ring.c agent/nvtx/*.c)
  add_agent_objects(agent_preload${bits} ${bits} agent/preload/*.c)
  add_agent_objects(agent_unwind${bits} ${bits} unwind/*.c)
  set_target_properties(agent_unwind${bits} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_agent_objects(agent_hooks${bits} ${bits} agent/heap/*.c agent/wait/*.c)
  add_agent(kymoprof-sampler ${bits} ${folder} agent_core agent_preload agent_unwind)
  add_agent(kymoprof-tracer ${bits} ${folder} agent_core agent_preload agent_unwind agent_hooks)
  foreach(name sampler tracer)
    target_link_options(kymoprof-${name}${bits} PRIVATE -Wl,--undefined-version
      -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/agent/preload/versions.map)
  endforeach()
endmacro()

add_agents(64 x86_64)
set(device_sources agent/device.c agent/ticker.c)
if(CUPTI_INCLUDE_DIRS)
  list(APPEND device_sources agent/cuda/*.c)
endif()
if(OPENCL_INCLUDE_DIR)
  list(APPEND device_sources agent/opencl/*.c)
endif()
add_agent_objects(agent_devices64 64 ${device_sources})
target_include_directories(agent_devices64 SYSTEM PRIVATE ${CUPTI_INCLUDE_DIRS}
  $<$<BOOL:${OPENCL_INCLUDE_DIR}>:${OPENCL_INCLUDE_DIR}>)
add_agent(kymoprof-agent 64 "" agent_core agent_nvtx agent_devices)

# Without gcc-multilib, the kernel's headers are only in the 64-bit folder. Old code keeps its stack
# aligned to just four bytes. The layouts that gcc warns of are asserted.
set(options_32 "SHELL:-idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}" -mstackrealign
  -Wno-psabi)
set(CMAKE_REQUIRED_FLAGS "-m32 -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}")
if(NOT HAS_32_BIT)
  unset(HAS_32_BIT CACHE)
endif()
check_c_source_compiles("#include <errno.h>\nint main(void) { return errno; }" HAS_32_BIT)
unset(CMAKE_REQUIRED_FLAGS)
if(HAS_32_BIT)
  add_agents(32 i686)
  add_agent(kymoprof-agent 32 i686 agent_core agent_nvtx)
else()
  message(WARNING "The compiler can't build 32-bit programs, so the agent won't enter them.")
  # Empty libraries keep the loader from complaining on their standard error.
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/glibc/empty.c CONTENT "typedef int nothing;\n")
  foreach(name sampler tracer)
    add_library(kymoprof-${name}32 MODULE ${PROJECT_BINARY_DIR}/glibc/empty.c)
    target_compile_options(kymoprof-${name}32 PRIVATE -m32 -ffreestanding)
    target_link_options(kymoprof-${name}32 PRIVATE -m32 -nostdlib)
    set_target_properties(kymoprof-${name}32 PROPERTIES OUTPUT_NAME kymoprof-${name}
      LIBRARY_OUTPUT_DIRECTORY ${agent_folder}/i686)
  endforeach()
endif()
