// A compiler with a dialect of its own, which lowers to `hlo` and prints HloGpu's PTX.

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Pipelines/Compiler.h"
#include "HloGpu/Pipelines/Emit.h"

#include "mlir/IR/PatternMatch.h"

#include "ToyDialect.h.inc"
#define GET_OP_CLASSES
#include "ToyOps.h.inc"

#include "ToyDialect.cpp.inc"
#define GET_OP_CLASSES
#include "ToyOps.cpp.inc"

using namespace mlir;
using namespace hlogpu;

void toy::ToyDialect::initialize() { addOperations<SwishOp>(); }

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
