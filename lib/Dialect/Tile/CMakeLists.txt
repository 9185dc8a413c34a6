hlogpu_tablegen(Dialect/Tile/TileOps.td
  TileDialect.h.inc "-gen-dialect-decls -dialect=tile"
  TileDialect.cpp.inc "-gen-dialect-defs -dialect=tile"
  TileOps.h.inc -gen-op-decls TileOps.cpp.inc -gen-op-defs)

hlogpu_library(HloGpuTileDialect TileOps.cpp LINKS HloGpuKernelDialect)
