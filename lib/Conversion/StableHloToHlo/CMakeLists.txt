hlogpu_library(HloGpuStableHloToHlo
  Bytecode/Properties.cpp Bytecode/Values.cpp Bytecode/Vhlo.cpp
  Claims.cpp OutlinePieces.cpp Piece.cpp Restate.cpp StableHloToHlo.cpp StandIns.cpp
  LINKS HloGpuHloDialect HloGpuHloTransforms)
