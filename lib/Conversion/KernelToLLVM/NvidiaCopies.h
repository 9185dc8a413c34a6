#ifndef HLOGPU_LIB_CONVERSION_KERNELTOLLVM_NVIDIACOPIES_H
#define HLOGPU_LIB_CONVERSION_KERNELTOLLVM_NVIDIACOPIES_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"

namespace hlogpu {

/// Lowers the asynchronous copies into shared memory, and the mbarriers of the bulk ones.
void populateNvidiaCopyPatterns(const mlir::LLVMTypeConverter &converter,
                                mlir::RewritePatternSet &patterns);

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_KERNELTOLLVM_NVIDIACOPIES_H
