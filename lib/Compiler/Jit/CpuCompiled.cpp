//===- CpuCompiled.cpp - The CPU targets ----------------------------------===//

#include "Backends.h"
#include "LinkedCode.h"
#include "qops/Compiler/Pipelines.h"
#include "qops/Runtime/CheckValues.h"
#include "qops/Runtime/Cpu/CallContext.h"
#include "qops/Runtime/Cpu/CpuCount.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

static bool usesGuardPages() {
  return runtime::getGuardedSide() != runtime::GuardedSide::None;
}

/// The error of the check that has just failed on this thread.
static Error describeFailure(int32_t status, ArrayRef<std::string> messages) {
  QopsCheckValues values = qopsTakeCheckValues();
  if (static_cast<size_t>(status) >= messages.size())
    return createStringError("failed with status %d", status);
  std::vector<char> text(messages[status].size() + kQopsCheckValuesLength);
  qopsFormatCheck(text.data(), text.size(), messages[status].c_str(), &values);
  return createStringError(Twine(text.data()));
}

namespace {
class CpuCompiled : public Executable {
public:
  CpuCompiled(std::unique_ptr<LinkedCode> linked, std::string target,
              int threads)
      : Executable(linked->getImage().signature, linked->getImage().packingKey),
        target(std::move(target)), threads(threads), code(std::move(linked)) {}

  ArrayRef<runtime::Step> getSteps() const override {
    return code->getImage().steps;
  }

  Error save(StringRef path) const override {
    return saveImage(code->getImage(), target, /*chip=*/"", path);
  }

private:
  Error pack(ArrayRef<ArrayView> constants, SmallVectorImpl<OwnedArray> &arrays,
             const Placement &) const override {
    return call(code->getPrepareFunction(), constants, arrays);
  }
  Error invoke(ArrayRef<ArrayView> inputs, SmallVectorImpl<OwnedArray> &outputs,
               const Placement &) const override {
    return call(code->getFunction(), inputs, outputs);
  }
  Error call(const Entry &entry, ArrayRef<ArrayView> inputs,
             SmallVectorImpl<OwnedArray> &outputs) const {
    return isGuarded ? callGuarded(entry, inputs, outputs)
                     : callOn(nullptr, entry, inputs, outputs);
  }
  Error callGuarded(const Entry &entry, ArrayRef<ArrayView> inputs,
                    SmallVectorImpl<OwnedArray> &outputs) const;
  Error callOn(runtime::GuardedHeap *heap, const Entry &entry,
               ArrayRef<ArrayView> inputs,
               SmallVectorImpl<OwnedArray> &outputs) const;

  const std::string target;
  const int threads;
  const bool isGuarded = usesGuardPages();
  std::unique_ptr<LinkedCode> code;

  mutable runtime::LeaseList<runtime::CallContext> contexts;
};
} // namespace

Error CpuCompiled::callGuarded(const Entry &entry, ArrayRef<ArrayView> inputs,
                               SmallVectorImpl<OwnedArray> &outputs) const {
  runtime::GuardedHeap heap(runtime::getGuardedSide());
  SmallVector<ArrayView> copies(inputs);
  for (auto [index, input] : llvm::enumerate(copies)) {
    // Only prepared arrays are aligned for vectors.
    bool isPrepared = index < code->countPrepared(entry);
    size_t size = input.getNumBytes();
    if (!entry.signature.inputs[index].isCache())
      input.data =
          heap.copy(input.data, size, isPrepared ? runtime::kAlignment : 1);
    else if (void *copy = heap.allocate(size, 1))
      input.data = size ? std::memcpy(copy, input.data, size) : copy;
    else
      input.data = nullptr;
    if (!input.data)
      return createStringError("out of memory allocating %zu bytes", size);
  }
  Error error = callOn(&heap, entry, copies, outputs);
  for (auto [spec, input, copy] :
       llvm::zip_equal(entry.signature.inputs, inputs, copies))
    if (spec.isCache() && input.getNumBytes() != 0)
      std::memcpy(const_cast<void *>(input.data), copy.data,
                  input.getNumBytes());
  return error;
}

Error CpuCompiled::callOn(runtime::GuardedHeap *heap, const Entry &entry,
                          ArrayRef<ArrayView> inputs,
                          SmallVectorImpl<OwnedArray> &outputs) const {
  Slots slots(entry, inputs);
  auto context = contexts.lease(threads);
  llvm::scope_exit finish([&] { context->getBlocks().finishCall(); });
  QopsCallResult outcome = context->call(entry.address, slots.data(), heap);
  if (outcome.isAborted)
    return createStringError("out of memory allocating %zu bytes",
                             outcome.refusedBytes);
  if (outcome.status != 0)
    return describeFailure(outcome.status, code->getImage().messages);

  for (auto [index, spec] : llvm::enumerate(entry.signature.outputs)) {
    Expected<ArrayView> result = slots.getOutput(index);
    if (!result)
      return result.takeError();
    if (spec.isScalar || heap) {
      if (Error error =
              OwnedArray::copyOf(*result).moveInto(outputs.emplace_back()))
        return error;
      continue;
    }
    runtime::OwnedBlock owner =
        context->getBlocks().detach(slots.getAllocation(index));
    if (!owner)
      return createStringError("the pipeline did not give output %zu an "
                               "allocation of its own",
                               index);
    OwnedArray &output = outputs.emplace_back();
    output.dtype = spec.dtype;
    llvm::append_range(output.shape, result->shape);
    output.data = const_cast<void *>(result->data);
    output.owner = std::move(owner);
  }
  return Error::success();
}

namespace {
class CpuBackend : public Backend {
public:
  CpuBackend(CpuTarget target, CpuTarget machine, CompileOptions options)
      : target(std::move(target)), machine(std::move(machine)),
        options(std::move(options)) {}

  std::string describe() const override {
    // The code is for a row of the table of targets, whatever else the CPU has.
    std::string text = target.name + " " + target.getFeatureString();
    if (target.hasSparePipes)
      text += " with spare pipes, tuned for " + target.tuneCpu;
    if (options.emulate)
      text += " emulated on " + machine.name;
    if (usesGuardPages())
      text += " guarded";
    return options.profile ? text + " profile" : text;
  }

  Expected<Image> compile(SourceModule source,
                          const Signature &signature) const override {
    CpuPipelineOptions pipeline;
    pipeline.target = target.getOptionValue();
    pipeline.emulate = options.emulate;
    CpuExtras extras;
    extras.profile = options.profile;
    extras.useArena = !usesGuardPages();
    Expected<NativeModule> native =
        NativeModule::lower(std::move(source), machine, pipeline, extras);
    if (!native)
      return native.takeError();
    return Image::compile(std::move(*native), signature);
  }

  Expected<std::unique_ptr<Executable>> link(Image image) const override {
    auto code = LinkedCode::create(std::move(image));
    if (!code)
      return code.takeError();
    return std::make_unique<CpuCompiled>(
        std::move(*code), target.name,
        options.threads != 0 ? options.threads : runtime::countUsableCpus());
  }

private:
  /// The code is for `machine`, which is the host if `target` is emulated.
  const CpuTarget target, machine;
  const CompileOptions options;
};
} // namespace

Expected<std::unique_ptr<Backend>>
qops::createCpuBackend(const CompileOptions &options) {
  Expected<CpuTarget> target = CpuTarget::lookup(options.target);
  if (!target)
    return target.takeError();
  std::vector<std::string> missing = target->getMissingOnHost();
  if (!missing.empty() && !options.emulate)
    return createStringError("this machine cannot run target '" + target->name +
                             "': it lacks " + llvm::join(missing, ", "));
  Expected<CpuTarget> machine =
      CpuTarget::lookup(options.emulate ? "host" : options.target);
  if (!machine)
    return machine.takeError();
  return std::make_unique<CpuBackend>(std::move(*target), std::move(*machine),
                                      options);
}
