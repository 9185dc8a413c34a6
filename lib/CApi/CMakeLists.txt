# The compiler's half, Compiler.cpp, is part of the plugin's library.
add_library(HloGpuRuntime SHARED Runtime.cpp)
set_target_properties(HloGpuRuntime PROPERTIES EXPORT_NAME Runtime)
target_link_libraries(HloGpuRuntime PRIVATE HloGpuRuntimeCore)
target_link_options(HloGpuRuntime PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
