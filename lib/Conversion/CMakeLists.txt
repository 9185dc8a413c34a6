hlogpu_tablegen(Conversion/Passes.td Passes.h.inc "-gen-pass-decls -name HloGpuConversion")
add_subdirectory(HloToLinalg)
add_subdirectory(KernelToLLVM)
add_subdirectory(GPUToHost)
