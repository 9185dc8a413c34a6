# add_tool(<folder and name> <function of Tools.h> <library of ours>)
function(add_tool name main library)
  hlogpu_library(${name}-main ${name}/main.cpp LINKS ${library})
  hlogpu_tool(${name} Main.cpp LINKS ${name}-main)
  target_compile_definitions(${name} PRIVATE HLOGPU_MAIN=${main})
endfunction()

add_tool(hlogpu-opt optMain HloGpuRunner)
add_tool(hlogpu-run runMain HloGpuRunner)
add_tool(hlogpu-lsp-server lspServerMain HloGpuPipelines)

# The whole compiler on MLIR's shared library. Stock mlir-opt loads it, and other projects link it
# as HloGpu::Compiler, so that their own plugins and this one agree on every type's identity.
add_library(HloGpuPlugin SHARED plugin/Plugin.cpp ${PROJECT_SOURCE_DIR}/lib/CApi/Compiler.cpp)
set_target_properties(HloGpuPlugin PROPERTIES PREFIX "" DEFINE_SYMBOL "" EXPORT_NAME Compiler)
hlogpu_use_mlir(HloGpuPlugin)
target_compile_definitions(HloGpuPlugin PRIVATE HLOGPU_VERSION="${PROJECT_VERSION}")
target_compile_features(HloGpuPlugin INTERFACE cxx_std_20)
target_link_libraries(HloGpuPlugin
  PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,HloGpuPipelines> z zstd PUBLIC MLIR LLVM)
# A symbol that the shared libraries lack shows on loading, not in the middle of a pass.
target_link_options(HloGpuPlugin PRIVATE LINKER:-z,now)
