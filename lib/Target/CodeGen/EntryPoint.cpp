// A whole plan as one C function that needs no runtime, and the header that declares it.

#include "Backend.h"

#include "HloGpu/Runtime/Tensor.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/Support/FormatVariadic.h"

using namespace hlogpu;
using namespace hlogpu::runtime;
using llvm::BasicBlock;
using llvm::formatv;
using llvm::StringRef;
using llvm::Value;

namespace {

/// The scratch memory is the arena, then the counters.
uint64_t getCountersOffset(const PlanT &plan) {
  return llvm::alignTo(plan.arena_bytes, kBufferAlignment);
}

class EntryBuilder : llvm::IRBuilder<> {
public:
  EntryBuilder(llvm::Module &module, const EntryPoint &entry)
      : IRBuilder<>(module.getContext()), module(module), entry(entry), plan(*entry.plan) {}

  void build() {
    size_t count = plan.parameters.size() + plan.results.size();
    bool isProfiled = entry.profile != Profiling::Off;
    llvm::SmallVector<llvm::Type *> types(count + 1 + isProfiled, getPtrTy());
    function = llvm::Function::Create(llvm::FunctionType::get(getInt32Ty(), types, false),
                                      llvm::GlobalValue::ExternalLinkage, entry.name, module);
    function->setDoesNotThrow();
    scratch = function->getArg(count);
    profile = isProfiled ? function->getArg(count + 1) : nullptr;
    SetInsertPoint(addBlock());

    for (const auto &constant : plan.constants)
      constants.push_back(addConstant(*constant));
    if (plan.run_count >= 0)
      constants[plan.run_count] = countRun();
    if (plan.counter_bytes)
      CreateMemSet(advance(scratch, getCountersOffset(plan)), getInt8(0), plan.counter_bytes, {});
    // The plan expects a donated parameter in its result's buffer.
    for (auto [index, result] : llvm::enumerate(plan.results))
      if (result->aliased_parameter >= 0)
        CreateMemMove(function->getArg(plan.parameters.size() + index), {},
                      function->getArg(result->aliased_parameter), {}, result->bytes);
    add(plan.steps);

    Value *status = getInt32(0);
    for (size_t number = plan.assertions.size(); number > 0; --number)
      status =
          CreateSelect(isSet(plan.assertions[number - 1]->predicate), status, getInt32(number));
    CreateRet(status);
  }

private:
  BasicBlock *addBlock() { return BasicBlock::Create(getContext(), "", function); }

  Value *addLocal(llvm::Type *type) {
    return IRBuilder<>(&function->front(), function->front().begin()).CreateAlloca(type);
  }

  Value *advance(Value *address, uint64_t bytes) { return CreatePtrAdd(address, getInt64(bytes)); }

  Value *addConstant(const ConstantT &constant) {
    std::vector<uint8_t> bytes;
    while (bytes.size() < constant.bytes)
      llvm::append_range(bytes, constant.data);
    llvm::Constant *data = llvm::ConstantDataArray::get(getContext(), bytes);
    auto *global = new llvm::GlobalVariable(module, data->getType(), /*isConstant=*/true,
                                            llvm::GlobalValue::PrivateLinkage, data, "constant.");
    global->setAlignment(llvm::Align(kBufferAlignment));
    return global;
  }

  /// The address of the number of calls before this one.
  Value *countRun() {
    auto *calls =
        new llvm::GlobalVariable(module, getInt32Ty(), /*isConstant=*/false,
                                 llvm::GlobalValue::PrivateLinkage, getInt32(0), "calls.");
    Value *before = CreateAtomicRMW(llvm::AtomicRMWInst::Add, calls, getInt32(1), {},
                                    llvm::AtomicOrdering::Monotonic);
    auto *count = llvm::cast<llvm::AllocaInst>(addLocal(getInt64Ty()));
    count->setAlignment(llvm::Align(kBufferAlignment));
    CreateStore(CreateZExt(before, getInt64Ty()), count);
    return count;
  }

  Value *getAddress(uint32_t index) {
    const BufferT &buffer = *plan.buffers[index];
    switch (buffer.space) {
    case Space::Parameter:
      return function->getArg(buffer.index);
    case Space::Result:
      return function->getArg(plan.parameters.size() + buffer.index);
    case Space::Constant:
      return constants[buffer.index];
    case Space::Arena:
      return advance(scratch, buffer.offset);
    case Space::Counters:
      return advance(scratch, getCountersOffset(plan) + buffer.offset);
    }
    llvm_unreachable("unknown space");
  }

  Value *isSet(uint32_t buffer) {
    return CreateIsNotNull(CreateLoad(getInt8Ty(), getAddress(buffer)));
  }

  void add(const Steps &steps) {
    for (const auto &step : steps) {
      if (const LaunchT *launch = step->action.AsLaunch())
        add(*launch);
      else if (const CopyT *copy = step->action.AsCopy())
        CreateMemCpy(getAddress(copy->target), {}, getAddress(copy->source), {},
                     plan.buffers[copy->source]->bytes);
      else if (const WhileT *loop = step->action.AsWhile())
        add(*loop);
      else
        add(*step->action.AsBranch());
    }
  }

  void add(const LaunchT &launch) {
    Value *arguments = addLocal(llvm::ArrayType::get(getPtrTy(), launch.arguments.size()));
    for (auto [index, buffer] : llvm::enumerate(launch.arguments))
      CreateStore(getAddress(buffer), CreateConstGEP1_64(getPtrTy(), arguments, index));
    llvm::Function *kernel = module.getFunction(plan.kernels[launch.kernel]->symbol);

    Value *start = profile ? readTime() : nullptr;
    CreateCall(kernel, {arguments, getInt64(0), getInt64(uint64_t(launch.grid_x) * launch.grid_y),
                        getInt64(launch.grid_x)});
    if (!profile)
      return;
    Value *elapsed = CreateSub(readTime(), start);
    // 32-bit Arm's counter has 32 bits, and wraps every few seconds.
    if (entry.profile == Profiling::Cycles && module.getTargetTriple().isARM())
      elapsed = CreateAnd(elapsed, UINT32_MAX);
    Value *counter = CreateConstGEP1_64(getInt64Ty(), profile, launches++);
    CreateStore(CreateAdd(CreateLoad(getInt64Ty(), counter), elapsed), counter);
  }

  Value *readTime() {
    if (entry.profile == Profiling::Clock)
      return readClock();
    // Unlike rdtsc, this waits for the instructions before it.
    if (module.getTargetTriple().isX86())
      return CreateExtractValue(CreateIntrinsic(llvm::Intrinsic::x86_rdtscp, {}), 0);
    return CreateIntrinsic(llvm::Intrinsic::readcyclecounter, {});
  }

  Value *readClock() {
    constexpr unsigned linuxMonotonic = 1;
    llvm::Type *word = getIntPtrTy(module.getDataLayout());
    Value *timespec = addLocal(llvm::ArrayType::get(word, 2));
    CreateCall(module.getOrInsertFunction("clock_gettime", getInt32Ty(), getInt32Ty(), getPtrTy()),
               {getInt32(linuxMonotonic), timespec});
    auto getField = [&](unsigned index) {
      return CreateZExt(CreateLoad(word, CreateConstGEP1_32(word, timespec, index)), getInt64Ty());
    };
    Value *seconds = getField(0), *nanoseconds = getField(1);
    return CreateAdd(CreateMul(seconds, getInt64(1'000'000'000)), nanoseconds);
  }

  void add(const WhileT &loop) {
    BasicBlock *condition = addBlock(), *body = addBlock(), *after = addBlock();
    CreateBr(condition);
    SetInsertPoint(condition);
    add(loop.condition);
    CreateCondBr(isSet(loop.predicate), body, after);
    SetInsertPoint(body);
    add(loop.body);
    CreateBr(condition);
    SetInsertPoint(after);
  }

  void add(const BranchT &branch) {
    Value *number = plan.buffers[branch.selector]->bytes == 1
                        ? CreateZExt(CreateNot(isSet(branch.selector)), getInt32Ty())
                        : CreateLoad(getInt32Ty(), getAddress(branch.selector));
    BasicBlock *after = addBlock();
    llvm::SwitchInst *jump = CreateSwitch(number, after);
    for (auto [index, option] : llvm::enumerate(branch.cases)) {
      SetInsertPoint(addBlock());
      jump->addCase(getInt32(index), GetInsertBlock());
      jump->setDefaultDest(GetInsertBlock());
      add(option->steps);
      CreateBr(after);
    }
    SetInsertPoint(after);
  }

  llvm::Module &module;
  const EntryPoint &entry;
  const PlanT &plan;
  llvm::Function *function = nullptr;
  Value *scratch = nullptr, *profile = nullptr;
  llvm::SmallVector<Value *> constants;
  uint64_t launches = 0;
};

/// The C type of an element, where there is one.
std::string getCType(const TensorT &tensor) {
  const ElementType &type = ElementType::get(tensor.element_type);
  if (type.kind <= ElementType::Unsigned && type.bits >= 8)
    return formatv("{0}int{1}_t", type.kind == ElementType::Signed ? "" : "u", type.bits);
  return llvm::StringSwitch<const char *>(type.name)
      .Case("f32", "float")
      .Case("f64", "double")
      .Default("void");
}

/// A C string literal. It is also safe after `//`, as it ends in a quote and has no line break.
std::string quote(StringRef text) {
  std::string quoted;
  llvm::raw_string_ostream(quoted).write_escaped(text);
  return '"' + quoted + '"';
}

} // namespace

llvm::Error hlogpu::addEntryPoint(llvm::Module &module, const EntryPoint &entry) {
  // Several programs may end up in one binary.
  for (llvm::Function &function : module)
    if (!function.isDeclaration())
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
  if (module.getNamedValue(entry.name))
    return llvm::createStringError("the entry point '" + entry.name +
                                   "' is a name that the code uses");
  std::optional<std::string> custom;
  walk(entry.plan->steps, [&](const StepT &step) {
    if (const CustomCallT *call = step.action.AsCustomCall())
      custom = call->target;
  });
  if (custom)
    return llvm::createStringError("the custom target '" + *custom +
                                   "' needs the runtime, which an object file does without");
  EntryBuilder(module, entry).build();
  return llvm::Error::success();
}

std::string hlogpu::generateHeader(const EntryPoint &entry) {
  const PlanT &plan = *entry.plan;
  std::string prefix = StringRef(entry.name).upper(), text;
  llvm::raw_string_ostream out(text);
  out << formatv("// {0}, compiled by HloGpu for {1}.\n\n#ifndef {2}_H\n#define {2}_H\n\n"
                 "#include <stdint.h>\n\n// Every buffer must have this alignment.\n"
                 "#define {2}_ALIGNMENT {3}\n#define {2}_SCRATCH_BYTES {4}\n",
                 quote(plan.name), quote(plan.target), prefix, kBufferAlignment,
                 std::max(kBufferAlignment, getCountersOffset(plan) + plan.counter_bytes));

  llvm::SmallVector<std::string> arguments;
  auto declare = [&](const auto &tensors, StringRef role, StringRef qualifier) {
    for (auto [index, tensor] : llvm::enumerate(tensors)) {
      out << formatv("#define {0}_{1}{2}_BYTES {3} // {4}", prefix, role.upper(), index,
                     tensor->bytes, toString(*tensor));
      if (!tensor->minor_to_major.empty())
        out << formatv(", minor to major: {0}", llvm::iterator_range(tensor->minor_to_major));
      out << (tensor->name.empty() ? "" : " " + quote(tensor->name)) << "\n";
      arguments.push_back(formatv("{0}{1} *{2}{3}", qualifier, getCType(*tensor), role, index));
    }
  };
  declare(plan.parameters, "parameter", "const ");
  declare(plan.results, "result", "");
  arguments.push_back("void *scratch");

  if (entry.profile != Profiling::Off) {
    llvm::SmallVector<std::string> names;
    walk(plan.steps, [&](const StepT &step) {
      if (const LaunchT *launch = step.action.AsLaunch())
        names.push_back(quote(launch->instructions.empty()
                                  ? plan.kernels[launch->kernel]->symbol
                                  : llvm::join(launch->instructions, " ")));
    });
    out << formatv("\n// Each run adds to every counter the {0} that its instructions took.\n"
                   "#define {1}_COUNTERS {2}\n#define {1}_COUNTER_NAMES {3}\n",
                   entry.profile == Profiling::Clock ? "nanoseconds" : "cycles", prefix,
                   names.size(), llvm::join(names, ", "));
    arguments.push_back("uint64_t *counters");
  }

  out << "\n// Returns 0 on success.\n";
  for (auto [index, assertion] : llvm::enumerate(plan.assertions))
    out << formatv("// Returns {0} for {1}\n", index + 1, quote(assertion->message));
  out << formatv("#ifdef __cplusplus\nextern \"C\"\n#endif\nint32_t {0}({1});\n\n#endif\n",
                 entry.name, llvm::join(arguments, ", "));
  return text;
}
