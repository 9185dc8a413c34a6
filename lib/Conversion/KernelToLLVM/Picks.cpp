// Choices among many numbers or buffers, made by reading a table.

#include "HloGpu/Conversion/KernelToLLVM.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace hlogpu;

namespace {

/// The device's memory on NVIDIA and AMD. To a CPU it is the same as any other space.
constexpr unsigned kGlobalSpace = 1;
/// Where a pick's buffers stand among the kernel's arguments, which conversion replaces.
constexpr llvm::StringLiteral kArguments = "arguments";

struct LowerLookup : ConvertOpToLLVMPattern<kernel::LookupOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(kernel::LookupOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Type entry = getIndexType();
    auto entries = llvm::map_to_vector(op.getTable(), [&](int64_t value) {
      return APInt(entry.getIntOrFloatBitWidth(), value, /*isSigned=*/true);
    });
    auto function = op->getParentOfType<FunctionOpInterface>();
    unsigned tables = 0;
    auto name = SymbolTable::generateSymbolName<32>((function.getName() + "_table").str(),
                                                    [&](StringRef taken) {
                                                      return SymbolTable::lookupSymbolIn(
                                                          function->getParentOp(), taken);
                                                    },
                                                    tables);
    b.setInsertionPoint(function);
    auto table = LLVM::GlobalOp::create(
        b, LLVM::LLVMArrayType::get(entry, entries.size()), /*isConstant=*/true,
        LLVM::Linkage::Internal, name,
        DenseElementsAttr::get(RankedTensorType::get(std::ssize(entries), entry), entries),
        /*alignment=*/0, kGlobalSpace);
    b.setInsertionPoint(op);
    Value start = LLVM::AddressOfOp::create(b, table);
    rewriter.replaceOpWithNewOp<LLVM::LoadOp>(
        op, entry, LLVM::GEPOp::create(b, start.getType(), entry, start, adaptor.getNumber()));
    return success();
  }
};

/// The way for any buffers, on any target: a case for each.
LogicalResult lowerToSwitch(kernel::PickOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  auto cases = llvm::to_vector(llvm::seq<int64_t>(1, std::ssize(op.getBuffers())));
  auto choice = scf::IndexSwitchOp::create(b, op.getType(), op.getNumber(), cases, cases.size());
  for (auto [region, buffer] : llvm::zip_equal(choice->getRegions(), op.getBuffers())) {
    b.createBlock(&region);
    scf::YieldOp::create(b, Value(memref::CastOp::create(b, op.getType(), buffer)));
  }
  rewriter.replaceOp(op, choice);
  return success();
}

/// Each argument of a kernel is one pointer, and they lie one after the other.
struct LowerPickOfArguments : ConvertOpToLLVMPattern<kernel::PickOp> {
  LowerPickOfArguments(const LLVMTypeConverter &converter, ReadArgument read)
      : ConvertOpToLLVMPattern(converter, /*benefit=*/2), read(read) {}

  LogicalResult matchAndRewrite(kernel::PickOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    auto numbers = op->getAttrOfType<DenseI64ArrayAttr>(kArguments);
    if (!numbers)
      return rewriter.notifyMatchFailure(op, "not all buffers are arguments of the kernel");
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Value number = kernel::LookupOp::create(b, b.getIndexType(), numbers, op.getNumber());
    Value global =
        read(b, getPtrType(kGlobalSpace), arith::IndexCastOp::create(b, b.getI64Type(), number),
             op->getParentOfType<FunctionOpInterface>().getName());
    Value pointer = LLVM::AddrSpaceCastOp::create(b, getPtrType(), global);
    auto buffer = MemRefDescriptor::poison(b, b.getLoc(), typeConverter->convertType(op.getType()));
    buffer.setAllocatedPtr(b, b.getLoc(), pointer);
    buffer.setAlignedPtr(b, b.getLoc(), pointer);
    rewriter.replaceOp(op, Value(buffer));
    return success();
  }

  ReadArgument read;
};

} // namespace

void hlogpu::numberPickedArguments(gpu::GPUModuleOp kernels) {
  kernels.walk([](kernel::PickOp op) {
    auto kernel = op->getParentOfType<gpu::GPUFuncOp>();
    SmallVector<int64_t> numbers;
    for (Value buffer : op.getBuffers()) {
      auto argument = dyn_cast<BlockArgument>(buffer);
      if (!kernel || !kernel.isKernel() || !argument || argument.getOwner() != &kernel.front() ||
          argument.getArgNumber() >= kernel.getFunctionType().getNumInputs())
        return;
      numbers.push_back(argument.getArgNumber());
    }
    // LLVM cannot see that the pointer which is read aliases these.
    for (int64_t number : numbers)
      kernel.removeArgAttr(number, LLVM::LLVMDialect::getNoAliasAttrName());
    op->setAttr(kArguments, DenseI64ArrayAttr::get(op.getContext(), numbers));
  });
}

void hlogpu::populatePicksToLLVMPatterns(const LLVMTypeConverter &converter,
                                         RewritePatternSet &patterns, ReadArgument read) {
  if (read)
    patterns.add<LowerPickOfArguments>(converter, read);
  patterns.add<LowerLookup>(converter);
  patterns.add(lowerToSwitch);
}
