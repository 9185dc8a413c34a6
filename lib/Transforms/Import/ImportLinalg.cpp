#include "Buffers.h"

#include "HloGpu/Dialect/Hlo/HloOps.h"
#include "HloGpu/Transforms/Import/Passes.h"
#include "HloGpu/Transforms/Import/Programs.h"
#include "HloGpu/Transforms/Inline.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace hlogpu {
#define GEN_PASS_DEF_IMPORTLINALG
#include "HloGpu/Transforms/Import/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

/// A program, and the functions that it calls, directly or not.
llvm::SetVector<func::FuncOp> collectCallees(func::FuncOp program, const Functions &functions) {
  llvm::SetVector<func::FuncOp> all;
  all.insert(program);
  for (size_t next = 0; next < all.size(); ++next)
    func::FuncOp(all[next]).walk([&](func::CallOp call) {
      if (func::FuncOp callee = functions.lookup(call.getCalleeAttr().getAttr()))
        all.insert(callee);
    });
  return all;
}

void wrapScalars(func::FuncOp function) {
  Block &body = function.front();
  auto b = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &body);
  for (BlockArgument parameter : body.getArguments()) {
    if (!parameter.getType().isIntOrIndexOrFloat())
      continue;
    auto uses = llvm::to_vector(llvm::make_pointer_range(parameter.getUses()));
    Type type = parameter.getType();
    parameter.setType(RankedTensorType::get({}, type.isIndex() ? b.getI64Type() : type));
    Value scalar = tensor::ExtractOp::create(b, parameter, ValueRange());
    if (type.isIndex())
      scalar = arith::IndexCastOp::create(b, type, scalar);
    for (OpOperand *use : uses)
      use->set(scalar);
  }
  b.setInsertionPoint(&body.back());
  for (OpOperand &result : body.back().getOpOperands())
    if (Type type = result.get().getType(); type.isIntOrFloat())
      result.set(tensor::SplatOp::create(b, result.get(), RankedTensorType::get({}, type)));
  function.setType(b.getFunctionType(body.getArgumentTypes(), body.back().getOperandTypes()));
}

/// Erases the private functions among `candidates` that nothing else leads to.
void eraseUnused(ModuleOp module, ArrayRef<func::FuncOp> candidates) {
  llvm::SetVector<Operation *> used(llvm::from_range, llvm::make_pointer_range(module.getOps()));
  DenseSet<Operation *> unsure;
  for (func::FuncOp function : candidates)
    if (function.isPrivate() && function.getSymName() != "main")
      unsure.insert(function);
  if (unsure.empty())
    return;
  used.set_subtract(unsure);
  SymbolTable symbols(module);
  for (size_t next = 0; next < used.size(); ++next)
    used[next]->walk([&](Operation *op) {
      hlo::getAllAttributes(op)
          .getDictionary(module.getContext())
          .walk([&](FlatSymbolRefAttr name) {
            if (Operation *named = symbols.lookup(name.getAttr()))
              used.insert(named);
          });
    });
  for (Operation *function : unsure)
    if (!used.contains(function))
      function->erase();
}

struct ImportLinalg : hlogpu::impl::ImportLinalgBase<ImportLinalg> {
  void runOnOperation() override {
    Functions functions;
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.getBody().hasOneBlock())
        functions[function.getNameAttr()] = function;
    SmallVector<func::FuncOp> programs;
    llvm::SetVector<func::FuncOp> inlined;
    for (func::FuncOp program : findPrograms(getOperation())) {
      llvm::SetVector<func::FuncOp> all = collectCallees(program, functions);
      Origin origin = *llvm::max_element(llvm::map_to_vector(all, getOrigin));
      if (origin == Origin::Plain || origin == Origin::Lowered)
        continue;
      if (failed(inlineCalls(program, functions)))
        return signalPassFailure();
      programs.push_back(program);
      inlined.insert_range(all);
    }
    eraseUnused(getOperation(), inlined.takeVector());
    for (func::FuncOp function : programs) {
      if (!function.symbolKnownUseEmpty(getOperation()))
        continue;
      replaceBuffers(function);
      auto isTensor = llvm::IsaPred<TensorType>;
      if (llvm::any_of(function.getArgumentTypes(), isTensor) ||
          llvm::any_of(function.getResultTypes(), isTensor))
        wrapScalars(function);
    }
  }
};

} // namespace
