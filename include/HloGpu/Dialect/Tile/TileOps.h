#ifndef HLOGPU_DIALECT_TILE_TILEOPS_H
#define HLOGPU_DIALECT_TILE_TILEOPS_H

#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "HloGpu/Dialect/Tile/TileDialect.h.inc"

#define GET_OP_CLASSES
#include "HloGpu/Dialect/Tile/TileOps.h.inc"

#endif // HLOGPU_DIALECT_TILE_TILEOPS_H
