# Finds the files of each collector in src/collectors/list.h by its folder:
#
#   NAME/**.c          part of the recorder
#   NAME/inside/*.c    runs in the target
#   NAME/variable.c    optional; also built into the loader, and puts `inside` in the agent
#   NAME/preload.c     optional; also built into the loader, and makes `inside` preloaded
#   NAME/inside.cmake  optional; may change `inside_folders` and `inside_includes`
#
# A folder named posix or windows is built only for that system. A build that needs a file of
# os/libc names that file.
if(WIN32)
  set(own_system windows)
  set(other_system posix)
  set(collector_line "^COLLECTOR\\(.*EVERYWHERE")
else()
  set(own_system posix)
  set(other_system windows)
  set(collector_line "^COLLECTOR\\(")
endif()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(arch_folder arch/aarch64)
else()
  set(arch_folder arch/x86)
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/collectors/list.h)
file(STRINGS src/collectors/list.h collector_folders REGEX ${collector_line})
list(TRANSFORM collector_folders REPLACE "^COLLECTOR.([a-z0-9_]+),.*" "collectors/\\1")

# sources_under(VARIABLE FOLDER...): the recorder's files in and below these folders of src.
function(sources_under variable)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/(${other_system}|inside|libc)/")
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Sets `inside_patterns`, relative to src, and `inside_includes`.
function(find_inside folder)
  set(inside_folders inside inside/${own_system})
  set(inside_includes "")
  include(${PROJECT_SOURCE_DIR}/src/${folder}/inside.cmake OPTIONAL)
  list(TRANSFORM inside_folders REPLACE "(.+)" "${folder}/\\1/*.c")
  set(inside_patterns ${inside_folders} PARENT_SCOPE)
  set(inside_includes ${inside_includes} PARENT_SCOPE)
endfunction()

sources_under(collector_sources collectors/common ${collector_folders})
list(APPEND collector_sources src/collectors/all.c)

# folders_with(VARIABLE NAME): the collectors' folders that have the file NAME.c.
function(folders_with variable name)
  list(FILTER collector_sources INCLUDE REGEX "^src/collectors/[^/]+/${name}[.]c$")
  list(TRANSFORM collector_sources REPLACE "^src/(.*)/${name}[.]c$" "\\1")
  set(${variable} ${collector_sources} PARENT_SCOPE)
endfunction()

folders_with(tool_folders variable)
folders_with(preload_folders preload)
