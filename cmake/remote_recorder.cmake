# What `record --ssh` uploads, laid out like an installation:
#
#   lib/kymoprof/targets/PROCESSOR/bin/kymoprof     static, with only the commands that record
#   lib/kymoprof/targets/PROCESSOR/lib/kymoprof/    the agents and the NVML helper
#
# It is linked with musl, because a static glibc needs the system calls of newer kernels.
set(KYMOPROF_TARGETS ${agent_folder}/targets CACHE PATH "Where the remote recorders for ssh targets go")
set(KYMOPROF_SYSROOT "" CACHE PATH "Holds the usr folder of another processor's libraries")
set(usr ${KYMOPROF_SYSROOT}/usr)
set(gnu ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
set(musl ${CMAKE_SYSTEM_PROCESSOR}-linux-musl)
set(archives libdw.a libelf.a libzstd.a libz.a libdeflate.a liblzma.a libbz2.a libiberty.a
  libsodium.a)
list(TRANSFORM archives PREPEND ${usr}/lib/${gnu}/)

foreach(file ${usr}/lib/${musl}/libc.a ${archives})
  if(NOT EXISTS ${file})
    message(WARNING "There is no ${file}, so this build can't record over ssh.")
    return()
  endif()
endforeach()

sources_under(sources base os inject unwind ${arch_folder} symbols report remote record command/record)
list(APPEND sources ${collector_sources})
foreach(name cli/main cli/record cli/control command/command command/arguments command/dialect
    command/message command/connecting command/progress_bar os/libc/musl os/libc/semaphore)
  list(APPEND sources src/${name}.c)
endforeach()
add_executable(remote_recorder ${sources} install_script.c)
add_dependencies(remote_recorder install_script)
target_include_directories(remote_recorder PRIVATE src)
target_compile_definitions(remote_recorder PRIVATE ${project_definitions} KYMOPROF_REMOTE_RECORDER)
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=include
  OUTPUT_VARIABLE compiler_headers OUTPUT_STRIP_TRAILING_WHITESPACE)
# musl's macros mix signed and unsigned types. The main build still checks these warnings.
target_compile_options(remote_recorder PRIVATE -g0 -ffunction-sections -fdata-sections -nostdinc -w
  -U_FORTIFY_SOURCE -fno-stack-protector -isystem${usr}/include/${musl} -isystem${compiler_headers}
  -idirafter${usr}/include/${gnu} -idirafter${usr}/include)
# musl reads the stack size of new threads from the ELF program header.
target_link_options(remote_recorder PRIVATE -static -nostdlib -s -Wl,--gc-sections,-z,stack-size=8388608
  ${usr}/lib/${musl}/crt1.o ${usr}/lib/${musl}/crti.o)
target_link_libraries(remote_recorder PRIVATE -Wl,--start-group ${archives} ${usr}/lib/${musl}/libc.a gcc
  -Wl,--end-group ${usr}/lib/${musl}/crtn.o)

set(target_folder ${KYMOPROF_TARGETS}/${CMAKE_SYSTEM_PROCESSOR})
set_target_properties(remote_recorder PROPERTIES OUTPUT_NAME kymoprof EXPORT_COMPILE_COMMANDS OFF
  RUNTIME_OUTPUT_DIRECTORY ${target_folder}/bin)

get_property(agents GLOBAL PROPERTY agents)
foreach(agent ${agents})
  get_target_property(folder ${agent} LIBRARY_OUTPUT_DIRECTORY)
  string(REGEX REPLACE "^kymoprof-(.*)(32|64)$" "libkymoprof-\\1.so" name ${agent})
  if(NOT folder)
    set(folder ${agent_folder})
  endif()
  string(REPLACE ${PROJECT_BINARY_DIR} ${target_folder} folder ${folder})
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${folder}/${name} DEPENDS ${agent} VERBATIM
    COMMAND ${CMAKE_STRIP} --strip-debug -o ${folder}/${name} $<TARGET_FILE:${agent}>)
  list(APPEND stripped ${folder}/${name})
endforeach()
add_custom_target(remote_recorder_agents ALL DEPENDS ${stripped})
link_platforms(${target_folder}/lib/kymoprof)
