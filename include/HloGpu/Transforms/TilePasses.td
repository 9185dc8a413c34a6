// The passes on the tile dialect, in the order of the pipeline.

#ifndef HLOGPU_TRANSFORMS_TILE_PASSES
#define HLOGPU_TRANSFORMS_TILE_PASSES

include "HloGpu/Target/TargetOption.td"

class TilePass<string name> : Pass<"hlogpu-tile-" # name, "::mlir::func::FuncOp"> {
  let options = SchedulerOptions;
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect"];
}

def TileBatchTensors : TilePass<"batch-tensors"> {
  let summary = "Serve the tensors of a batch with one copy of their code";
  let description = [{
    Parts with the same `batch` number become one part with a `tile.member` for each. They must do
    the same work, and access each buffer at the point's own position or at one fixed element.
  }];
}

def TileOnlineSoftmax : TilePass<"online-softmax"> {
  let summary = "Sum exponentials in the same pass as their maximum";
  let description = [{
    A sum of `exp(x - max(x))`, times other factors, joins the reduction that finds the maximum, and
    is rescaled whenever that rises. This is done on a GPU, where the schedule does not hold a whole
    row in one block.
  }];
}

def TileOccupancy : TilePass<"occupancy"> {
  let summary = "Say how few blocks of a looping kernel share an SM";
  let description = [{
    Sets `resident_blocks` where few blocks loop over a reduced axis. Without it, `ptxas` would save
    registers for threads that never come.
  }];
}

def TileSplitReductions : TilePass<"split-reductions"> {
  let summary = "Finish the reductions that several blocks share";
  let description = [{
    The blocks along a reduced axis store their partial results in a `tile.scratch`. A new part that
    `follows` them combines those, and computes all that depends on the reduction.
  }];
}

def TilePrivatizeScatters : TilePass<"privatize-scatters"> {
  let summary = "Collect contended updates in shared memory";
  let description = [{
    A scatter with many updates for a small target gets `copies` of it in each block. One whose
    updates may crowd onto a few elements of a large target gets a table of `slots`.
  }];
}

def TileStageStores : TilePass<"stage-stores"> {
  let summary = "Send long runs of results through shared memory";
  let description = [{
    Marks a store as `staged` if each thread has more neighbouring elements than one instruction
    writes, as far as the shared memory allows.
  }];
}

def TileAddVersions : TilePass<"add-versions"> {
  let summary = "Add schedules for rows that are shorter than their bound";
  let description = [{
    A part that reduces or scans a bounded dimension gets a `tile.version` for each of several
    shorter sizes, if idle threads would otherwise waste much time.
  }];
}

def TileUpdateInPlace : TilePass<"update-in-place"> {
  let summary = "Write results over inputs that nothing else needs";
  let description = [{
    A kernel that is the last to read a donated parameter, or the state of a loop, takes it as an
    init of the result that replaces it. Each element must be read only by the thread that then
    writes it.
  }];
}

#endif // HLOGPU_TRANSFORMS_TILE_PASSES
