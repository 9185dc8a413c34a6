// A compiler with a dialect of its own, which prints HloGpu's PTX. Each of its ops gets into the
// kernels in another way.

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Pipelines/Compiler.h"
#include "HloGpu/Pipelines/Emit.h"

#include "mlir/Conversion/ConvertToLLVM/ToLLVMInterface.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/PatternMatch.h"

// The declarations of upstream's interface name its types without a namespace.
using namespace mlir;

#include "ToyDialect.h.inc"
#define GET_OP_CLASSES
#include "ToyOps.h.inc"

#include "ToyDialect.cpp.inc"
#define GET_OP_CLASSES
#include "ToyOps.cpp.inc"

using namespace hlogpu;

namespace {

struct ToyToLLVM : ConvertToLLVMPatternInterface {
  using ConvertToLLVMPatternInterface::ConvertToLLVMPatternInterface;

  void populateConvertToLLVMConversionPatterns(ConversionTarget &, LLVMTypeConverter &converter,
                                               RewritePatternSet &patterns) const override {
    patterns.add<OneToOneConvertToLLVMPattern<toy::MirrorOp, LLVM::BitReverseOp>>(converter);
  }
};

} // namespace

void toy::ToyDialect::initialize() {
  addOperations<MirrorOp, SquareOp, SwishOp>();
  addInterfaces<ToyToLLVM>();
}

FailureOr<SmallVector<Value>> toy::SquareOp::decomposeOperation(OpBuilder &b) {
  return SmallVector<Value>{arith::MulFOp::create(b, getLoc(), getX(), getX())};
}

static void lowerToHlo(ModuleOp program) {
  IRRewriter rewriter(program.getContext());
  program.walk([&](toy::SwishOp op) {
    rewriter.setInsertionPoint(op);
    Value gate = hlo::LogisticOp::create(rewriter, op.getLoc(), op.getX());
    rewriter.replaceOpWithNewOp<hlo::MulOp>(op, op.getX(), gate);
  });
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.loadDialect<hlo::HloDialect, toy::ToyDialect>();

  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics(sources, &context);
  OwningOpRef<ModuleOp> program = loadProgram(argc > 1 ? argv[1] : "-", sources, context);
  if (!program)
    return EXIT_FAILURE;
  lowerToHlo(*program);

  PipelineOptions options;
  options.target = "sm_80";
  const Stage *ptx = llvm::find_if(getStages(), [](const Stage &s) { return s.name == "ptx"; });
  if (failed(lower(*program, options, ptx->level)))
    return EXIT_FAILURE;
  FailureOr<std::string> text = ptx->translate(*program, options);
  if (failed(text))
    return EXIT_FAILURE;
  llvm::outs() << *text;
}
