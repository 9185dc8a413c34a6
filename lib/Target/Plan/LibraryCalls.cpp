// The ops of the library dialect as steps of a plan.

#include "HloGpu/Dialect/Library/LibraryOps.h"
#include "HloGpu/Target/PlanExport.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace hlogpu;

static void describeRoutine(library::MatmulOp op, runtime::RoutineUnion &routine) {
  routine.Set(runtime::MatmulT{.scale = op.getScale().convertToDouble(),
                               .tf32 = op.getTf32(),
                               .gelu = op.getGelu(),
                               .relu = op.getRelu()});
}

static runtime::AttentionT describeScores(auto op) {
  return {.scale = op.getScale().convertToDouble(),
          .before = int64_t(op.getBefore().value_or(-1)),
          .after = int64_t(op.getAfter().value_or(-1))};
}

static void describeRoutine(library::AttentionOp op, runtime::RoutineUnion &routine) {
  runtime::AttentionT attention = describeScores(op);
  attention.cap = op.getCap() ? op.getCap()->convertToDouble() : 0;
  attention.has_statistics = bool(op.getStatistics());
  routine.Set(runtime::AttentionT(attention));
}

static void describeRoutine(library::AttentionGradientOp op, runtime::RoutineUnion &routine) {
  runtime::AttentionT attention = describeScores(op);
  attention.is_gradient = true;
  routine.Set(runtime::AttentionT(attention));
}

static void describeRoutine(library::ConvolutionOp op, runtime::RoutineUnion &routine) {
  routine.Set(runtime::ConvolutionT{.unknown = runtime::Unknown(op.getUnknown()),
                                    .strides = op.getStrides().vec(),
                                    .padding = op.getPadding().vec(),
                                    .dilations = op.getDilations().vec(),
                                    .tf32 = op.getTf32()});
}

static void describeRoutine(library::FftOp op, runtime::RoutineUnion &routine) {
  auto kind = runtime::FftKind(op.getKind());
  routine.Set(runtime::FftT{.kind = kind,
                            .lengths = op.getLengths().vec(),
                            .overwrites_input = kind == runtime::FftKind::ToReal});
}

static void describeRoutine(library::CholeskyOp op, runtime::RoutineUnion &routine) {
  routine.Set(runtime::CholeskyT{.is_complex = op.getIsComplex()});
}

static void describeRoutine(library::SolveOp op, runtime::RoutineUnion &routine) {
  routine.Set(runtime::SolveT{.is_complex = op.getIsComplex(),
                              .is_left = op.getIsLeft(),
                              .is_lower = op.getIsLower(),
                              .has_unit_diagonal = op.getHasUnitDiagonal(),
                              .flip = runtime::Flip(op.getFlip())});
}

std::optional<uint64_t> hlogpu::describeCall(Operation *op, runtime::CallT &call) {
  return TypeSwitch<Operation *, std::optional<uint64_t>>(op)
      .Case<library::MatmulOp, library::AttentionOp, library::AttentionGradientOp,
            library::ConvolutionOp, library::FftOp, library::CholeskyOp, library::SolveOp>(
          [&](auto known) {
            describeRoutine(known, call.routine);
            auto arrays = llvm::to_vector(llvm::concat<Value>(op->getOperands(), op->getResults()));
            for (auto [index, attribute] : llvm::enumerate(known.getViews())) {
              auto view = cast<library::ViewAttr>(attribute);
              // The plan's verifier reports a wrong number of views.
              Value array = arrays[std::min(index, arrays.size() - 1)];
              runtime::append(call.views) = {.element_type =
                                                 getXlaName(getElementTypeOrSelf(array)),
                                             .offset = view.getOffset(),
                                             .sizes = view.getSizes().vec(),
                                             .strides = view.getStrides().vec()};
            }
            return known.getWorkspace();
          })
      .Default(std::nullopt);
}
