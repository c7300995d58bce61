//===- JitCompiled.cpp - CPU code, linked into this process ---------------===//
//
// Upstream's C interface differs from function to function:
//
//   void _mlir_ciface_f({memref, memref, i32 status} *, memref *, float)
//
// so each gets a wrapper of the one type that C++ can call, whose slots point
// to the inputs and then the outputs, be they descriptors or scalars:
//
//   i32 qops_entry.f(void **slots)
//
//===----------------------------------------------------------------------===//

#include "Backends.h"
#include "NativeModule.h"
#include "qops/Codegen/Prepared.h"
#include "qops/Runtime/CallContext.h"
#include "qops/Runtime/CpuCount.h"
#include "qops/Runtime/MemRef.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"

#include <dlfcn.h>

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using runtime::CallContext;
using runtime::MemRef;
namespace orc = llvm::orc;

/// The prefix keeps a user's @memcpy from catching the backend's own calls.
constexpr llvm::StringLiteral kHiddenPrefix = "qops.";

static void hideDefinitions(llvm::Module &module) {
  for (llvm::GlobalValue &symbol : module.global_values()) {
    if (symbol.isDeclaration())
      continue;
    symbol.setLinkage(llvm::GlobalValue::InternalLinkage);
    symbol.setName(kHiddenPrefix + symbol.getName().str());
  }
}

namespace {
/// A function of the compiled module.
struct Entry {
  explicit Entry(Signature function) : signature(std::move(function)) {
    for (const ArraySpec &spec :
         llvm::concat<const ArraySpec>(signature.inputs, signature.outputs))
      numWords += MemRef::getNumWords(static_cast<int64_t>(spec.shape.size()));
  }

  std::string getSymbol() const { return "qops_entry." + signature.name; }

  Signature signature;
  /// Room for a descriptor of every input and output.
  int64_t numWords = 0;
  CallContext::Entry address = nullptr;
};
} // namespace

/// Exports the wrapper of a hidden function.
static Error addWrapper(llvm::Module &module, const Entry &function) {
  const Signature &signature = function.signature;
  llvm::Function *callee = module.getFunction(
      (kHiddenPrefix + "_mlir_ciface_" + signature.name).str());
  size_t numInputs = signature.inputs.size();
  size_t numOutputs = signature.outputs.size();
  if (!callee || callee->arg_size() != numInputs + (numOutputs != 0))
    return createStringError("the pipeline left no C interface for @" +
                             signature.name);
  llvm::Type *resultsType =
      module.getFunction((kHiddenPrefix + signature.name).str())
          ->getReturnType();

  llvm::IRBuilder<> builder(module.getContext());
  llvm::Type *pointerType = builder.getPtrTy();
  auto *entry = llvm::Function::Create(
      llvm::FunctionType::get(builder.getInt32Ty(), pointerType, false),
      llvm::GlobalValue::ExternalLinkage, function.getSymbol(), module);
  builder.SetInsertPoint(
      llvm::BasicBlock::Create(module.getContext(), "", entry));
  auto loadSlot = [&](size_t index) {
    return builder.CreateLoad(
        pointerType,
        builder.CreateConstGEP1_64(pointerType, entry->getArg(0), index));
  };

  SmallVector<llvm::Value *> arguments;
  if (numOutputs != 0)
    arguments.push_back(builder.CreateAlloca(resultsType));
  for (auto [index, input] : llvm::enumerate(signature.inputs)) {
    llvm::Value *argument = loadSlot(index);
    if (input.isScalar)
      argument = builder.CreateLoad(callee->getArg(arguments.size())->getType(),
                                    argument);
    arguments.push_back(argument);
  }
  llvm::Value *status = builder.CreateCall(callee, arguments);
  if (numOutputs != 0) {
    llvm::Value *results = builder.CreateLoad(resultsType, arguments.front());
    for (unsigned index = 0; index < numOutputs; ++index) {
      llvm::Value *output = builder.CreateExtractValue(results, index);
      if (output->getType()->isIntegerTy(1))
        output = builder.CreateZExt(output, builder.getInt8Ty());
      builder.CreateStore(output, loadSlot(numInputs + index));
    }
    status = builder.CreateExtractValue(results, numOutputs);
  }
  builder.CreateRet(status);
  return Error::success();
}

static orc::ExecutorSymbolDef define(const void *address) {
  return {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
}

namespace {
/// Binds what generated code refers to: the runtime, then the C libraries.
class HostSymbols : public orc::DefinitionGenerator {
  static void *find(StringRef name) {
#define QOPS_BIND(symbol)                                                      \
  if (name == #symbol)                                                         \
  return reinterpret_cast<void *>(&(symbol))
    QOPS_BIND(qopsParallelFor);
    QOPS_BIND(_mlir_memref_to_llvm_alloc);
    QOPS_BIND(_mlir_memref_to_llvm_aligned_alloc);
    QOPS_BIND(_mlir_memref_to_llvm_free);
    QOPS_BIND(_mlir_ciface_qopsGroupWeights);
    QOPS_BIND(memrefCopy);
#undef QOPS_BIND
    // Unlike a handle to the process, this also searches the dependencies of a
    // library that was loaded with RTLD_LOCAL, as Python loads us.
    return dlsym(RTLD_DEFAULT, name.str().c_str());
  }

  Error tryToGenerate(orc::LookupState &, orc::LookupKind,
                      orc::JITDylib &library, orc::JITDylibLookupFlags,
                      const orc::SymbolLookupSet &wanted) override {
    orc::SymbolMap found;
    for (const auto &[name, flags] : wanted) {
      void *address = find(*name);
      if (!address)
        return createStringError("the module calls @" + *name +
                                 ", which is not defined");
      found[name] = define(address);
    }
    return library.define(orc::absoluteSymbols(std::move(found)));
  }
};

class JitCompiled : public Executable {
public:
  /// `entries` are the function, and then its prepare function if it has one.
  JitCompiled(const Signature &signature, std::vector<Entry> entries,
              NativeModule &native, int threads)
      : Executable(signature, native.packings.lookup(signature.name).key),
        threads(threads), entries(std::move(entries)),
        weights(std::move(native.weights)),
        messages(std::move(native.messages)) {}

  Error link(SmallVector<char, 0> object);

private:
  Error pack(ArrayRef<ArrayView> constants,
             SmallVectorImpl<OwnedArray> &arrays) const override {
    return call(entries.back(), constants, arrays);
  }
  Error invoke(ArrayRef<ArrayView> inputs,
               SmallVectorImpl<OwnedArray> &outputs) const override {
    return call(entries.front(), inputs, outputs);
  }
  Error call(const Entry &entry, ArrayRef<ArrayView> inputs,
             SmallVectorImpl<OwnedArray> &outputs) const;

  const int threads;
  std::vector<Entry> entries;
  Weights weights;
  std::vector<std::string> messages;
  std::string linkProblems;
  std::unique_ptr<orc::LLJIT> jit;

  mutable runtime::LeaseList<CallContext> contexts;
};
} // namespace

Error JitCompiled::link(SmallVector<char, 0> object) {
  if (Error error = orc::LLJITBuilder()
                        .setLinkProcessSymbolsByDefault(false)
                        .setPlatformSetUp(orc::setUpInactivePlatform)
                        .create()
                        .moveInto(jit))
    return error;
  jit->getExecutionSession().setErrorReporter(
      [this](Error error) { linkProblems += toString(std::move(error)); });

  orc::JITDylib &library = jit->getMainJITDylib();
  library.addGenerator(std::make_unique<HostSymbols>());
  orc::SymbolMap constants;
  for (const Weights::Symbol &symbol : weights.symbols)
    constants[jit->mangleAndIntern(symbol.name)] =
        define(weights.getData(symbol));
  if (Error error = library.define(orc::absoluteSymbols(std::move(constants))))
    return error;
  if (Error error =
          jit->addObjectFile(std::make_unique<llvm::SmallVectorMemoryBuffer>(
              std::move(object), /*RequiresNullTerminator=*/false)))
    return error;

  for (Entry &entry : entries) {
    Expected<orc::ExecutorAddr> address = jit->lookup(entry.getSymbol());
    if (!address) {
      // The lookup knows only that linking failed; the reporter was told why.
      std::string problem = toString(address.takeError());
      return createStringError(linkProblems.empty() ? problem : linkProblems);
    }
    entry.address = address->toPtr<CallContext::Entry>();
  }
  return Error::success();
}

Error JitCompiled::call(const Entry &entry, ArrayRef<ArrayView> inputs,
                        SmallVectorImpl<OwnedArray> &outputs) const {
  const Signature &signature = entry.signature;
  SmallVector<int64_t, 512> words;
  words.resize_for_overwrite(entry.numWords);
  SmallVector<void *, 64> slots;
  int64_t *next = words.data();
  auto addSlot = [&](const ArraySpec &spec) {
    MemRef slot{static_cast<int64_t>(spec.shape.size()), next};
    slots.push_back(next);
    next += MemRef::getNumWords(slot.rank);
    return slot;
  };
  for (auto [spec, input] : llvm::zip_equal(signature.inputs, inputs)) {
    MemRef slot = addSlot(spec);
    if (spec.isScalar)
      std::memcpy(slot.words, input.data, getSize(spec.dtype));
    else
      slot.assign(input.data, input.shape.data());
  }
  for (const ArraySpec &spec : signature.outputs)
    addSlot(spec);

  auto context = contexts.lease(threads);
  llvm::scope_exit finish([&] { context->getBlocks().finishCall(); });
  std::optional<int32_t> status = context->call(entry.address, slots.data());
  if (!status)
    return createStringError("out of memory allocating %zu bytes",
                             context->getRefusedBytes());
  if (*status != 0)
    return static_cast<size_t>(*status) < messages.size()
               ? createStringError(messages[*status])
               : createStringError("failed with status %d", *status);

  for (auto [spec, slot] : llvm::zip_equal(
           signature.outputs, ArrayRef(slots).drop_front(inputs.size()))) {
    if (spec.isScalar) {
      Expected<OwnedArray> copy = OwnedArray::copyOf({spec.dtype, {}, slot});
      if (!copy)
        return copy.takeError();
      outputs.push_back(std::move(*copy));
      continue;
    }
    MemRef result{static_cast<int64_t>(spec.shape.size()),
                  static_cast<int64_t *>(slot)};
    ArrayRef<int64_t> shape(result.getSizes(), result.rank);
    // Upstream ops take a size from the data without checking it.
    if (llvm::any_of(shape, [](int64_t size) { return size < 0; }))
      return createStringError("output %zu has a negative dimension",
                               outputs.size());
    runtime::OwnedBlock owner =
        context->getBlocks().detach(result.getAllocated());
    if (!owner)
      return createStringError("the pipeline did not give output %zu an "
                               "allocation of its own",
                               outputs.size());
    outputs.push_back(
        {spec.dtype, llvm::to_vector(shape),
         result.getData(static_cast<int64_t>(getSize(spec.dtype))),
         std::move(owner)});
  }
  return Error::success();
}

/// The functions that the pipeline has made of the one with `signature`.
static std::vector<Entry> getEntries(const Signature &signature,
                                     const NativeModule &native) {
  auto packing = native.packings.find(signature.name);
  if (packing == native.packings.end())
    return {Entry(signature)};
  Signature run = signature.select(/*isConstant=*/false);
  Signature prepare = signature.select(/*isConstant=*/true);
  prepare.name = PreparedInterface::getPrepareName(signature.name);
  prepare.outputs = packing->second.arrays;
  run.inputs.insert(run.inputs.begin(), prepare.outputs.begin(),
                    prepare.outputs.end());
  return {Entry(run), Entry(prepare)};
}

Expected<std::unique_ptr<Executable>>
qops::createJitCompiled(SourceModule source, const Signature &signature,
                        const CompileOptions &options) {
  Expected<CpuTarget> target = CpuTarget::lookup(options.target);
  if (!target)
    return target.takeError();
  std::vector<std::string> missing = target->getMissingOnHost();
  if (!missing.empty() && !options.emulate)
    return createStringError("this machine cannot run target '" + target->name +
                             "': it lacks " + llvm::join(missing, ", "));

  Expected<NativeModule> native =
      NativeModule::lower(std::move(source), *target, options.emulate);
  if (!native)
    return native.takeError();
  std::vector<Entry> entries = getEntries(signature, *native);
  hideDefinitions(*native->ir);
  for (const Entry &entry : entries)
    if (Error error = addWrapper(*native->ir, entry))
      return error;
  native->optimize();
  auto object = native->emit(llvm::CodeGenFileType::ObjectFile);
  if (!object)
    return object.takeError();

  auto executable = std::make_unique<JitCompiled>(
      signature, std::move(entries), *native,
      options.threads != 0 ? options.threads : runtime::countUsableCpus());
  if (Error error = executable->link(std::move(*object)))
    return error;
  return executable;
}
