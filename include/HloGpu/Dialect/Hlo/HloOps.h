#ifndef HLOGPU_DIALECT_HLO_HLOOPS_H
#define HLOGPU_DIALECT_HLO_HLOOPS_H

#include "HloGpu/Dialect/Hlo/HloTypes.h"
#include "HloGpu/Dialect/Hlo/Ties.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace hlogpu::hlo {

class Checker;

namespace detail {
mlir::LogicalResult verifyInferred(mlir::Operation *op, llvm::function_ref<bool(Checker &)> infer);
} // namespace detail

/// Verifies an op by the function that infers its result types.
template <typename Op>
struct Inferred : mlir::OpTrait::TraitBase<Op, Inferred> {
  static mlir::LogicalResult verifyRegionTrait(mlir::Operation *op) {
    return detail::verifyInferred(
        op, [op](Checker &check) { return Op::infer(check, mlir::cast<Op>(op)); });
  }
};

/// Each element of the result depends only on the operands' elements at the same index. The
/// predicate of `select` and the limits of `clamp` may be scalars.
template <typename Op>
struct Elementwise : mlir::OpTrait::TraitBase<Op, Elementwise> {};

/// Each element of the result is an element of an operand. Which one depends on attributes and on
/// indices alone, so the op treats all types of elements alike.
template <typename Op>
struct MovesElements : mlir::OpTrait::TraitBase<Op, MovesElements> {};

/// Result `i` comes from operand `i` of the devices in a group.
template <typename Op>
struct Collective : mlir::OpTrait::TraitBase<Op, Collective> {};

} // namespace hlogpu::hlo

#include "HloGpu/Dialect/Hlo/HloInterfaces.h.inc"

#define GET_OP_CLASSES
#include "HloGpu/Dialect/Hlo/HloOps.h.inc"

namespace hlogpu::hlo {

/// On a module, an op or an argument: a dictionary of the XLA attributes that mean nothing to
/// this compiler (`sharding`, `frontend_attributes`, ...), each as its text.
constexpr llvm::StringLiteral kTextAttrs = "hlo.attributes";

/// On the entry function: a `tensor<Nx2xi64>` of pairs (result, parameter) that may share a
/// buffer. Both count the leaves of tuples, from left to right.
constexpr llvm::StringLiteral kAliasesAttr = "hlo.aliases";

struct Alias {
  uint64_t result, parameter;
};
/// The pairs of `kAliasesAttr`, whose numbers may be out of range.
llvm::SmallVector<Alias> getAliases(mlir::Operation *function);
/// Leaves the function as it is if there are none.
void setAliases(mlir::Operation *function, llvm::ArrayRef<Alias> aliases);

/// On an `hlo.while` or the `scf.while` that it becomes: how often the body runs.
constexpr llvm::StringLiteral kTripCountAttr = "hlogpu.trip_count";
/// Beside it: the number of a scalar in the loop's state, its first value, and what each trip adds.
constexpr llvm::StringLiteral kCounterAttr = "hlogpu.counter";

/// On the entry's arguments and results once they are in physical order: the type as written.
constexpr llvm::StringLiteral kLogicalAttr = "hlogpu.logical";

/// The custom call that fails the run unless its first operand is true, and its message.
constexpr llvm::StringLiteral kAssertionTarget = "shape_assertion",
                              kAssertionMessageAttr = "error_message";

/// The attributes of an op along with its properties, also of an op that is not registered.
mlir::NamedAttrList getAllAttributes(mlir::Operation *op);

/// Whether an operand or a result `isUnbounded`.
bool hasUnboundedTypes(mlir::Operation *op);

/// Whether the passes on hlo work on `function`: it is one block that holds hlo ops, or that only
/// hands tensors on. Other functions belong to other compilers.
bool isHloFunction(mlir::Operation *function);

/// Whether `op` has the `Elementwise` trait, or is a `bitcast_convert` that keeps the width.
bool isElementwise(mlir::Operation *op);

/// Whether `op` is a loop or a branch.
inline bool isControl(mlir::Operation *op) { return mlir::isa<WhileOp, IfOp, CaseOp>(op); }

/// Whether `op` is a binary op that may combine any number of elements in any order.
inline bool isCommutativeMonoid(mlir::Operation *op) {
  return mlir::isa_and_nonnull<AddOp, MulOp, MaxOp, MinOp, AndOp, OrOp, XorOp>(op);
}

/// Whether `value` is a constant, at most broadcast or converted, in which no bit is set.
bool isZero(mlir::Value value);

/// The op of a body that only applies one binary op to its two arguments, in order; else null.
mlir::Operation *getSoleCombiner(mlir::Region &body);

/// Whether it has one result, which its initial value may enter any number of times, as padding
/// does.
bool ignoresPadding(ReduceWindowOp op);

/// Fills an empty region with the binary op named `combiner`, applied to scalars of `element`.
void buildCombiner(mlir::Region &body, mlir::Location loc, llvm::StringRef combiner,
                   mlir::Type element);

/// The op that made a handle; null if the handle came through a tuple or an argument.
AsyncStartOp getAsyncStart(mlir::Value handle);

/// Copies into `region` the constants that it uses from outside, as an isolated region needs.
void sinkConstants(mlir::Region &region);

} // namespace hlogpu::hlo

#endif // HLOGPU_DIALECT_HLO_HLOOPS_H
