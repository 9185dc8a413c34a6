#ifndef HLOGPU_LIB_CONVERSION_LINALGTOSCF_SCATTEREMITTER_H
#define HLOGPU_LIB_CONVERSION_LINALGTOSCF_SCATTEREMITTER_H

#include "NodeEmitter.h"

namespace hlogpu {

/// Makes the updates of a scatter's output at the points of a fragment.
void emitScatter(ThreadBuilder &b, MemoryEmitter &memory, NodeEmitter &nodes, const Part &part,
                 const Output &output, llvm::ArrayRef<mlir::Value> memrefs, Fragment &fragment);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_LINALGTOSCF_SCATTEREMITTER_H
