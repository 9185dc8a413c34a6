hlogpu_tablegen(Transforms/Passes.td Passes.h.inc "-gen-pass-decls -name HloGpuTransforms")
add_subdirectory(Hlo)
add_subdirectory(Math)
add_subdirectory(Fusion)
