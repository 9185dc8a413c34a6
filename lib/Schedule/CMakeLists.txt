hlogpu_library(HloGpuSchedule
  Candidates/Columns.cpp Candidates/Maps.cpp Candidates/Order.cpp Candidates/Reductions.cpp
  Candidates/Rows.cpp Candidates/Scatters.cpp Candidates/Scheduler.cpp Candidates/Stencils.cpp
  Candidates/Tilings.cpp Candidates/Transpositions.cpp Candidates/Warps.cpp
  Cost/DirectProducts.cpp Cost/Libraries.cpp Cost/Ops.cpp Cost/Parts.cpp Cost/Products.cpp Cost/Warps.cpp
  Domains/Cones.cpp Domains/FlatParts.cpp Domains/FlatRows.cpp Domains/MissingDomains.cpp
  Domains/Parts.cpp Domains/Products.cpp Domains/ReducingParts.cpp
  GivenTiles.cpp Legality.cpp PlanRewriter.cpp Planner.cpp
  ProductKernels.cpp Rewrites/Batches.cpp Rewrites/OnlineSoftmax.cpp Rewrites/SplitReductions.cpp
  Rewrites/StagedStores.cpp Rewrites/Versions.cpp Search.cpp TileForm/Reader.cpp TileForm/Writer.cpp TunedSchedules.cpp
  LINKS HloGpuAnalysis HloGpuHloDialect HloGpuTileDialect)
target_include_directories(HloGpuSchedule PRIVATE .)
