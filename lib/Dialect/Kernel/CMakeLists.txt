hlogpu_tablegen(Dialect/Kernel/KernelOps.td
  KernelDialect.h.inc -gen-dialect-decls KernelDialect.cpp.inc -gen-dialect-defs
  KernelEnums.h.inc -gen-enum-decls KernelEnums.cpp.inc -gen-enum-defs
  KernelAttrs.h.inc -gen-attrdef-decls KernelAttrs.cpp.inc -gen-attrdef-defs
  KernelOps.h.inc -gen-op-decls KernelOps.cpp.inc -gen-op-defs)

hlogpu_library(HloGpuKernelDialect KernelOps.cpp Shuffle.cpp Tiles.cpp)
