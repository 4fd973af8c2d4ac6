# The rules for `cmake --install`, and the statically linked kymoprof for the tarball. The program
# finds lib/kymoprof relative to its own path, so `bin` and `lib` have fixed names.
set(generated ${PROJECT_BINARY_DIR}/share)

function(add_generated kind folder name)
  set(file ${generated}/${folder}/${name})
  file(MAKE_DIRECTORY ${generated}/${folder})
  add_custom_command(OUTPUT ${file} DEPENDS kymoprof COMMAND kymoprof generate ${kind} > ${file}
    VERBATIM)
  add_custom_target(generated_${kind} ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION share/${folder})
endfunction()

add_generated(man man/man1 kymoprof.1)
add_generated(bash bash-completion/completions kymoprof)
add_generated(zsh zsh/site-functions _kymoprof)

install(TARGETS kymoprof DESTINATION bin)
# Install the agents as a whole folder, because `make aarch64` adds files to it from another build.
set(runnable OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
install(DIRECTORY ${agent_folder} DESTINATION lib
  REGEX "/(bin/kymoprof|kymoprof-nvml)$" PERMISSIONS ${runnable})
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/kymoprof)
install(DIRECTORY docs examples DESTINATION share/doc/kymoprof PATTERN CMakeLists.txt EXCLUDE)

# The tarball's program has the same objects, linked with a static glibc. musl is not used, because
# its allocator and string functions are slower, and every file would have to be compiled again.
# Debian has no static CivetWeb, so CivetWeb is built here.
set(civetweb ${PROJECT_SOURCE_DIR}/build/tools/sources/civetweb)
if(KYMOPROF_SANITIZE OR NOT EXISTS ${civetweb}/src/civetweb.c OR NOT TARGET remote_recorder)
  add_custom_target(portable COMMAND false VERBATIM
    COMMENT "The tarball needs what `scripts/setup.sh build dist` installs, and no sanitizer")
  return()
endif()

add_library(static_civetweb OBJECT EXCLUDE_FROM_ALL ${civetweb}/src/civetweb.c)
target_include_directories(static_civetweb PRIVATE ${civetweb}/include)
target_compile_definitions(static_civetweb PRIVATE NDEBUG NO_SSL NO_CGI NO_FILES NO_CACHING)
target_compile_options(static_civetweb PRIVATE -w -O1 -g0)
set_target_properties(static_civetweb PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(portable EXCLUDE_FROM_ALL src/os/libc/static_glibc.c $<TARGET_OBJECTS:commands>
  $<TARGET_OBJECTS:static_civetweb>)
add_dependencies(portable kymoprof)
target_compile_options(portable PRIVATE -Wno-unused-parameter)
file(GLOB folders RELATIVE ${PROJECT_SOURCE_DIR}/src src/*)
foreach(folder ${folders})
  if(TARGET ${folder})
    list(APPEND layer_archives $<TARGET_FILE:${folder}>)
  endif()
endforeach()
set(wrapped getpwuid getpwnam getaddrinfo dlopen)
list(TRANSFORM wrapped PREPEND -Wl,--wrap=)
target_link_options(portable PRIVATE -static-pie -s ${wrapped})
target_link_libraries(portable PRIVATE -Wl,--start-group ${layer_archives} ${archives} sqlite3 unistring m
  -Wl,--end-group Threads::Threads)
set_target_properties(portable PROPERTIES OUTPUT_NAME kymoprof LINK_DEPENDS "${layer_archives}"
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/portable)
