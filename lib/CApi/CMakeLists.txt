add_library(HloGpuRuntime SHARED Runtime.cpp)
target_link_libraries(HloGpuRuntime PRIVATE HloGpuRuntimeCore)

# Only the C functions are exported, so a process may hold another LLVM beside this one.
foreach(library HloGpuRuntime)
  target_include_directories(${library} INTERFACE ${PROJECT_SOURCE_DIR}/include)
  target_link_options(${library} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
endforeach()
