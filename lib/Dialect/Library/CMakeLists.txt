hlogpu_tablegen(Dialect/Library/LibraryOps.td
  LibraryDialect.h.inc -gen-dialect-decls LibraryDialect.cpp.inc -gen-dialect-defs
  LibraryAttrs.h.inc -gen-attrdef-decls LibraryAttrs.cpp.inc -gen-attrdef-defs
  LibraryOps.h.inc -gen-op-decls LibraryOps.cpp.inc -gen-op-defs)

hlogpu_library(HloGpuLibraryDialect LibraryOps.cpp)
