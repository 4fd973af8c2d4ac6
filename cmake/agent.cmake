# Builds the agents, which run inside other programs. They therefore have no sanitizer, need no
# library but an old glibc, and are never unloaded.
#
#   lib/kymoprof/libkymoprof-agent.so         loaded by NVTX, CUDA and OpenCL
#   lib/kymoprof/i686/libkymoprof-agent.so    the same for NVTX in 32-bit programs
#   lib/kymoprof/*/libkymoprof-loader.so      preloaded; chooses the libraries for child programs
#   lib/kymoprof/*/libkymoprof-sampler.so     the loader, plus sampling
#   lib/kymoprof/*/libkymoprof-waits.so       the sampler, plus waits
#   lib/kymoprof/*/libkymoprof-tracer.so      the waits library, plus the heap
#   lib/kymoprof/*/libkymoprof-NAME.so        an extra preloaded library, for a collector like mpi
#
# The folders are named after ld.so's values of $PLATFORM, so that one LD_PRELOAD works for both
# 32-bit and 64-bit programs.
set(agent_folder ${PROJECT_BINARY_DIR}/lib/kymoprof)
file(MAKE_DIRECTORY ${agent_folder})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(width_64 -m64)
  # Only on x86-64 can the recorder tell our own calls through the GOT from a hook's forwarded call.
  set(options_64 -fno-plt)
  set(width_32 -m32)
  set(platform_links haswell=x86_64 xeon_phi=x86_64 i586=i686)
else()
  # Outline atomics and the stack protector would need symbols from ld.so and from a newer libc.
  set(options_64 -mno-outline-atomics -fno-stack-protector)
endif()

function(link_platforms folder)
  foreach(link ${platform_links})
    string(REPLACE "=" ";" link ${link})
    list(POP_FRONT link name target)
    file(CREATE_LINK ${target} ${folder}/${name} SYMBOLIC)
  endforeach()
endfunction()

link_platforms(${agent_folder})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cmake/glibc.txt)
file(STRINGS cmake/glibc.txt glibc_lines REGEX "^lib")
set(glibc_libraries libpthread.so.0 libdl.so.2 libc.so.6)

function(add_glibc_stub bits library)
  set(stem ${PROJECT_BINARY_DIR}/glibc/${bits}/${library})
  foreach(line ${glibc_lines})
    string(REPLACE " " ";" symbols ${line})
    list(POP_FRONT symbols owner version_64 version_32)
    if(NOT width_64)
      set(version_64 2.17)
      string(REGEX REPLACE "librt.*" libc.so.6 owner ${owner})
    endif()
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
    COMMAND ${CMAKE_C_COMPILER} ${width_${bits}} -w -fno-builtin -fPIC -shared -nostdlib -o ${stem} ${stem}.c
      -Wl,-soname,${library} -Wl,--version-script=${stem}.map)
  set(glibc_${bits} ${glibc_${bits}} ${stem} PARENT_SCOPE)
endfunction()

function(add_agent_objects name bits)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} OBJECT ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${name} PRIVATE ${width_${bits}} -O2 -fasynchronous-unwind-tables
    -U_FORTIFY_SOURCE -Wmissing-prototypes ${options_${bits}})
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  # Hide the 32-bit build from the linter, so that it reads each file only once.
  if(bits EQUAL 32)
    set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endfunction()

function(add_agent name bits folder)
  list(TRANSFORM ARGN REPLACE "(.+)" "$<TARGET_OBJECTS:\\1${bits}>")
  add_library(${name}${bits} MODULE ${ARGN})
  add_dependencies(${name}${bits} glibc${bits})
  # Link by file name. Given the path of a stub that isn't built yet, CMake would link the system's
  # library of that name.
  list(TRANSFORM glibc_libraries PREPEND -l: OUTPUT_VARIABLE stubs)
  target_link_libraries(${name}${bits} PRIVATE ${stubs} gcc)
  target_link_options(${name}${bits} PRIVATE ${width_${bits}} -nostdlib -Wl,--hash-style=both
    -L${PROJECT_BINARY_DIR}/glibc/${bits}
    -Wl,-z,defs,-z,now,-z,nodelete,-z,noexecstack,-z,separate-code,-Bsymbolic-functions)
  set_target_properties(${name}${bits} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C
    LIBRARY_OUTPUT_DIRECTORY ${agent_folder}/${folder} LINK_DEPENDS "${glibc_${bits}}")
  set_property(GLOBAL APPEND PROPERTY agents ${name}${bits})
endfunction()

function(add_preloaded name bits)
  add_agent(${name} ${bits} ${ARGN})
  if(width_${bits})
    target_link_options(${name}${bits} PRIVATE -Wl,--undefined-version
      -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/agent/loader/versions.map)
  endif()
endfunction()

# Adds the object library agent_NAME, and appends its name to `tools`. A collector may have no
# `inside` files.
function(add_inside folder bits)
  get_filename_component(name ${folder} NAME)
  find_inside(${folder})
  if(inside_patterns)
    add_agent_objects(agent_${name}${bits} ${bits} ${inside_patterns})
    target_include_directories(agent_${name}${bits} SYSTEM PRIVATE ${inside_includes})
    set(tools ${tools} agent_${name} PARENT_SCOPE)
  endif()
endfunction()

# Adds libkymoprof-NAME.so, built from the collector's `inside` folder.
function(add_own_library collector bits folder)
  get_filename_component(name ${collector} NAME)
  set(tools "")
  add_inside(${collector} ${bits})
  if(tools)
    add_agent(kymoprof-${name} ${bits} ${folder} agent_core agent_ring agent_next agent_symbols agent_plan
      ${tools})
  endif()
endfunction()

# These collectors are parts of the sampler and of the libraries that contain it.
set(base_folders collectors/python collectors/wait collectors/heap)
set(own_library_folders ${preload_folders})
list(REMOVE_ITEM own_library_folders ${base_folders})
list(TRANSFORM tool_folders APPEND /variable.c OUTPUT_VARIABLE variable_files)
list(TRANSFORM preload_folders APPEND /preload.c OUTPUT_VARIABLE preload_files)
set(table_files collectors/inside/*.c ${variable_files} ${preload_files})

macro(add_agents bits folder)
  foreach(library ${glibc_libraries})
    add_glibc_stub(${bits} ${library})
  endforeach()
  add_custom_target(glibc${bits} DEPENDS ${glibc_${bits}})
  add_agent_objects(agent_core${bits} ${bits} agent/agent.c agent/descriptors.c agent/ring.c
    agent/slot.c agent/libc.c)
  add_agent_objects(agent_ring${bits} ${bits} agent/thread_ring.c agent/thread_key.c)
  add_agent_objects(agent_next${bits} ${bits} agent/hooking/*.c)
  add_agent_objects(agent_symbols${bits} ${bits} agent/symbol_table.c)
  add_agent_objects(agent_loader${bits} ${bits} agent/loader/*.c)
  add_agent_objects(agent_preload${bits} ${bits} agent/preload/*.c ${arch_folder}/inside/*.c)
  add_agent_objects(agent_tables${bits} ${bits} ${table_files})
  add_agent_objects(agent_plan${bits} ${bits} inject/plan.c)
  add_agent_objects(agent_inject${bits} ${bits} inject/elf_file.c inject/injection.c inject/program.c)
  add_agent_objects(agent_unwind${bits} ${bits} unwind/*.c ${arch_folder}/*.c)
  set_target_properties(agent_plan${bits} agent_inject${bits} agent_unwind${bits} PROPERTIES
    EXPORT_COMPILE_COMMANDS OFF)
  foreach(collector ${base_folders})
    add_inside(${collector} ${bits})
  endforeach()
  set(loader agent_core agent_next agent_symbols agent_plan agent_inject agent_loader agent_tables)
  set(sampler ${loader} agent_preload agent_unwind agent_python)
  set(waits ${sampler} agent_wait)
  set(tracer ${waits} agent_heap)
  foreach(collector ${own_library_folders})
    add_own_library(${collector} ${bits} ${folder})
  endforeach()
  set(tools "")
  foreach(tool ${tool_folders})
    file(STRINGS src/${tool}/variable.c serves_32_bit REGEX name_in_32_bit)
    if(${bits} EQUAL 64 OR serves_32_bit)
      add_inside(${tool} ${bits})
    endif()
  endforeach()
  foreach(name loader sampler waits tracer)
    add_preloaded(kymoprof-${name} ${bits} ${folder} ${${name}})
  endforeach()
endmacro()

add_agents(64 ${CMAKE_SYSTEM_PROCESSOR})
add_agent_objects(agent_devices64 64 agent/device.c agent/ticker.c)
set(agent_parts agent_core agent_ring agent_symbols agent_devices ${tools})
add_agent(kymoprof-agent 64 "" ${agent_parts})

if(NVML_INCLUDE_DIR)
  add_executable(kymoprof-nvml src/nvml/main.c src/nvml/library.c src/nvml/system.c)
  target_include_directories(kymoprof-nvml PRIVATE src)
  target_include_directories(kymoprof-nvml SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
  target_compile_options(kymoprof-nvml PRIVATE -U_FORTIFY_SOURCE -Wmissing-prototypes ${options_64})
  if(width_64)
    add_glibc_stub(64 librt.so.1)
    target_link_libraries(kymoprof-nvml PRIVATE -l:librt.so.1)
  endif()
  add_custom_target(helper_glibc DEPENDS ${glibc_64})
  add_dependencies(helper_glibc glibc64)
  add_dependencies(kymoprof-nvml helper_glibc)
  target_link_libraries(kymoprof-nvml PRIVATE -l:libdl.so.2 -l:libc.so.6)
  target_link_options(kymoprof-nvml PRIVATE -nodefaultlibs -Wl,--hash-style=both
    -L${PROJECT_BINARY_DIR}/glibc/64)
  set_target_properties(kymoprof-nvml PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${agent_folder}
    LINK_DEPENDS "${glibc_64}")
  set_property(GLOBAL APPEND PROPERTY agents kymoprof-nvml)
endif()

if(NOT width_32)
  return()
endif()

# Without gcc-multilib, the kernel's headers are only in the 64-bit include folder. Old 32-bit code
# aligns its stack to only four bytes. gcc's warnings about struct layout are off, because static
# assertions check those layouts.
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
  add_agent(kymoprof-agent 32 i686 agent_core agent_ring ${tools})
else()
  message(WARNING "The compiler can't build 32-bit programs, so the agent won't enter them.")
  # Build empty 32-bit libraries. Otherwise ld.so would warn when a static program passes our
  # LD_PRELOAD on to a 32-bit program.
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/glibc/empty.c CONTENT "typedef int nothing;\n")
  list(TRANSFORM own_library_folders REPLACE ".*/" "" OUTPUT_VARIABLE own_libraries)
  foreach(name sampler waits tracer loader ${own_libraries})
    set_property(GLOBAL APPEND PROPERTY agents kymoprof-${name}32)
    add_library(kymoprof-${name}32 MODULE ${PROJECT_BINARY_DIR}/glibc/empty.c)
    target_compile_options(kymoprof-${name}32 PRIVATE -m32 -ffreestanding)
    target_link_options(kymoprof-${name}32 PRIVATE -m32 -nostdlib)
    set_target_properties(kymoprof-${name}32 PROPERTIES OUTPUT_NAME kymoprof-${name}
      LIBRARY_OUTPUT_DIRECTORY ${agent_folder}/i686)
  endforeach()
endif()
