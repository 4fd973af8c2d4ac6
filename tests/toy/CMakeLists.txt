# Builds a second kymoprof with two more collectors. The files that depend on the list of collectors
# are compiled again with this folder's list.h. Everything else comes from the main build.
set(installation ${CMAKE_CURRENT_BINARY_DIR})
set(agent_folder ${installation}/lib/kymoprof)
set(toy ../tests/toy/collectors/toy) # from src
set(seeds ../tests/toy/collectors/seeds)
list(FILTER glibc_64 EXCLUDE REGEX librt) # which only the NVML helper links

file(GLOB sources CONFIGURE_DEPENDS collectors/*/*.c)
add_executable(toy_kymoprof ${sources} ${PROJECT_SOURCE_DIR}/src/collectors/all.c)
target_link_libraries(toy_kymoprof PRIVATE commands)
set_target_properties(toy_kymoprof PROPERTIES OUTPUT_NAME kymoprof
  RUNTIME_OUTPUT_DIRECTORY ${installation}/bin)

add_inside(${toy} 64)
add_agent(toy-agent 64 "" ${agent_parts} agent_toy)
add_own_library(${seeds} 64 ${CMAKE_SYSTEM_PROCESSOR})
add_agent_objects(toy_tables64 64 ${table_files} ${toy}/variable.c ${seeds}/preload.c)
list(TRANSFORM loader REPLACE agent_tables toy_tables)
add_preloaded(toy-loader 64 ${CMAKE_SYSTEM_PROCESSOR} ${loader})
foreach(name agent loader)
  set_target_properties(toy-${name}64 PROPERTIES OUTPUT_NAME kymoprof-${name})
endforeach()
foreach(target toy_kymoprof agent_toy64 agent_seeds64 toy_tables64)
  target_include_directories(${target} BEFORE PRIVATE .)
endforeach()

add_executable(levels levels.c)
target_link_libraries(levels PRIVATE ${CMAKE_DL_LIBS})
if(NVTX_INCLUDE_DIR)
  use_nvtx(levels)
  target_compile_definitions(levels PRIVATE HAS_NVTX)
endif()
add_dependencies(toy_kymoprof toy-agent64 toy-loader64 kymoprof-seeds64 levels)
