cmake_minimum_required(VERSION 3.16)
project(kymoprof VERSION 0.1.0 LANGUAGES C)

set(KYMOPROF_SANITIZE "" CACHE STRING "Sanitizers, as in address,undefined or thread")
option(KYMOPROF_WERROR "Treat warnings as errors" OFF)
option(KYMOPROF_TESTS "Build the tests and the benchmarks' programs" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g") # assertions stay on
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wvla -Wno-missing-field-initializers
  "$<$<COMPILE_LANGUAGE:C>:-Wpedantic;-Wstrict-prototypes>"
  "$<$<BOOL:${KYMOPROF_WERROR}>:-Werror>")

include(cmake/vendors.cmake)
include(cmake/collectors.cmake)
if(NOT WIN32)
  include(cmake/agent.cmake)
endif()

set(project_definitions KYMOPROF_VERSION="${PROJECT_VERSION}"
  KYMOPROF_PROCESSOR="${CMAKE_SYSTEM_PROCESSOR}" KYMOPROF_HAS_32_BIT=$<BOOL:${HAS_32_BIT}>
  KYMOPROF_HAS_CUPTI=$<BOOL:${CUPTI_INCLUDE_DIRS}> KYMOPROF_HAS_NVML=$<BOOL:${NVML_INCLUDE_DIR}>
  KYMOPROF_HAS_OPENCL=$<BOOL:${OPENCL_INCLUDE_DIR}>)

# These loops handle every event; GCC vectorizes them only at -O3.
set_source_files_properties(src/report/format/codec.c src/report/read/scan.c src/report/zoom/rows.c
  src/collectors/nvtx/burst.c PROPERTIES COMPILE_OPTIONS -O3)

add_custom_command(OUTPUT install_script.c DEPENDS src/remote/install.sh cmake/embed.cmake
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${PROJECT_BINARY_DIR}/install_script.c
    -DPARTS=remote_install,src/remote/install.sh -P cmake/embed.cmake
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
add_custom_target(install_script DEPENDS install_script.c)

# The page is part of the binary.
function(add_viewer_page target)
  set(bundle ${PROJECT_BINARY_DIR}/web)
  find_program(ESBUILD esbuild REQUIRED)
  file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS web/src/*)
  add_custom_command(OUTPUT ${bundle}/bundle.c DEPENDS ${web_sources} cmake/embed.cmake
    COMMAND ${ESBUILD} script=src/main.ts style=src/style/main.css --bundle --minify --target=es2022
      --log-level=warning --outdir=${bundle}
    COMMAND ${CMAKE_COMMAND} -E chdir ${bundle} ${CMAKE_COMMAND} -DOUTPUT=bundle.c
      -DPARTS=viewer_script,script.js,viewer_style,style.css -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/web VERBATIM)
  target_sources(${target} PRIVATE ${bundle}/bundle.c)
endfunction()

if(WIN32)
  include(cmake/windows.cmake)
  return()
endif()
if(NOT KYMOPROF_SANITIZE)
  include(cmake/remote_recorder.cmake)
endif()
# A cross build for another processor makes only the remote recorder.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(REPORT_LIBRARIES REQUIRED IMPORTED_TARGET libzstd zlib libdeflate)
pkg_check_modules(SYMBOL_LIBRARIES REQUIRED IMPORTED_TARGET libdw libelf zlib)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)
find_library(UNISTRING_LIBRARY unistring REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(CIVETWEB_LIBRARY civetweb REQUIRED)

add_library(project_options INTERFACE)
target_include_directories(project_options INTERFACE src)
target_compile_definitions(project_options INTERFACE ${project_definitions})
target_compile_options(project_options INTERFACE -Wmissing-prototypes)
if(KYMOPROF_SANITIZE)
  set(sanitizers -fsanitize=${KYMOPROF_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(project_options INTERFACE ${sanitizers})
  target_link_options(project_options INTERFACE ${sanitizers})
  set_source_files_properties(src/record/supervise/recorder.c PROPERTIES COMPILE_DEFINITIONS KYMOPROF_FINDS_LEAKS)
endif()

# Adds a library for one folder of src. scripts/check_layers.py checks that includes follow the same
# layer order.
function(add_layer name)
  sources_under(sources ${name})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC project_options ${ARGN})
endfunction()

add_layer(base m ${IBERTY_LIBRARY})
add_layer(os base Threads::Threads)
add_layer(unwind)
sources_under(arch_sources ${arch_folder})
target_sources(unwind PRIVATE ${arch_sources})
add_layer(inject)
add_layer(symbols os PkgConfig::SYMBOL_LIBRARIES)
add_layer(report os PkgConfig::REPORT_LIBRARIES)
add_layer(remote report PkgConfig::SODIUM)
add_dependencies(remote install_script)
target_sources(remote PRIVATE install_script.c)
add_layer(record inject unwind symbols remote)
add_library(collectors STATIC ${collector_sources})
target_link_libraries(collectors PUBLIC record)
add_layer(import report PkgConfig::SQLITE ${UNISTRING_LIBRARY})
add_layer(query report PkgConfig::SQLITE)
add_layer(analysis query)
add_layer(render analysis)
add_layer(viewer analysis)
add_layer(export viewer PkgConfig::SQLITE)
add_layer(serve viewer ${CIVETWEB_LIBRARY})
add_layer(command collectors import export render)
add_layer(compat command)

add_viewer_page(viewer)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_library(commands OBJECT ${cli_sources})
target_link_libraries(commands PUBLIC compat serve)
add_executable(kymoprof)
target_link_libraries(kymoprof PRIVATE commands)
set_target_properties(kymoprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/install.cmake)

add_subdirectory(examples)
if(KYMOPROF_TESTS)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
