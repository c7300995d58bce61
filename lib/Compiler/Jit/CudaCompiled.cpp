//===- CudaCompiled.cpp - The `cuda` and `cuda-sim` targets ---------------===//

#include "CudaCompiled.h"

#include "Backends.h"
#include "Codegen/GPU/TuningFile.h"
#include "Compiler/Native/CudaModule.h"
#include "LinkedCode.h"
#include "qops/Compiler/CacheBuffer.h"
#include "qops/CudaSim/Driver.h"
#include "qops/Runtime/Cuda/Call.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

Error qops::toError(const cuda::Failure &failure) {
  return failure ? createStringError(Twine(failure.getMessage()))
                 : Error::success();
}

cuda::Driver &qops::getCudaDriver(StringRef target) {
  static cuda::Driver simulator(sim::findDriverFunction);
  return target == kCudaSimTarget ? simulator : cuda::Driver::getSystem();
}

namespace {
/// Strings, as a `ModuleDescription` wants them.
class StringTable {
public:
  explicit StringTable(ArrayRef<std::string> strings) {
    for (const std::string &string : strings)
      pointers.push_back(string.c_str());
  }
  cuda::ModuleDescription::Strings get() const {
    return {pointers.data(), pointers.size()};
  }

private:
  std::vector<const char *> pointers;
};

class CudaCompiled : public Executable {
public:
  CudaCompiled(std::unique_ptr<LinkedCode> linked, const std::string &target,
               StringRef chip)
      : Executable(linked->getImage().signature,
                   target + ":" + linked->getImage().packingKey,
                   /*usesDevice=*/true),
        target(target), chip(chip), code(std::move(linked)),
        image(code->getImage()), kernels(image.device.kernels),
        messages(image.messages), deviceMessages(image.device.messages),
        description{image.device.ptx.c_str(),
                    image.device.capability,
                    kernels.get(),
                    image.device.constants.data(),
                    image.device.constants.size(),
                    messages.get(),
                    deviceMessages.get()},
        module(description, &getCudaDriver(target)) {}

  ~CudaCompiled() override { module.unload(); }

  Expected<OwnedArray> upload(ArrayView array,
                              const Placement &placement) const override;
  Error wait(const Placement &placement) const override;
  Error save(StringRef path) const override {
    return saveImage(image, target, chip, path);
  }

  Error repeat(ArrayRef<ArrayView> inputs, const Placement &placement,
               int count) const;

private:
  Error pack(ArrayRef<ArrayView> inputs, SmallVectorImpl<OwnedArray> &arrays,
             const Placement &placement) const override {
    Placement onDevice = placement;
    onDevice.outputsOnDevice = true;
    return call(code->getPrepareFunction(), inputs, arrays, onDevice);
  }
  Error invoke(ArrayRef<ArrayView> inputs, SmallVectorImpl<OwnedArray> &outputs,
               const Placement &placement) const override {
    return call(code->getFunction(), inputs, outputs, placement);
  }
  const void *getDriver() const override { return &getCudaDriver(target); }
  Expected<OwnedArray>
  allocateOnDevice(DType dtype, ArrayRef<int64_t> shape,
                   const Placement &placement) const override;
  Error copyRows(ArrayRef<RowCopy> copies,
                 const Placement &placement) const override;
  Error call(const Entry &entry, ArrayRef<ArrayView> inputs,
             SmallVectorImpl<OwnedArray> &outputs,
             const Placement &placement) const;
  Error queue(cuda::Call &call, const Entry &entry, ArrayRef<ArrayView> inputs,
              SmallVectorImpl<OwnedArray> &outputs, bool outputsOnDevice) const;

  const std::string target, chip;
  std::unique_ptr<LinkedCode> code;
  const Image &image;
  const StringTable kernels, messages, deviceMessages;
  const cuda::ModuleDescription description;
  mutable cuda::Module module;
};
} // namespace

/// Where `input` is on the device.
static void *place(cuda::Call &call, const ArrayView &input, size_t index,
                   const char *what) {
  size_t bytes = input.getNumBytes();
  if (!input.isOnDevice)
    return call.upload(input.data, bytes);
  return input.buffer
             ? call.borrow(*input.buffer, input.data, bytes, index, what)
             : call.borrow(input.data, bytes, index);
}

static OwnedArray keep(cuda::Call &call, const ArrayView &array,
                       void *allocation) {
  return {array.dtype, llvm::to_vector(array.shape),
          const_cast<void *>(array.data), nullptr,
          OwnedBuffer(call.keep(allocation))};
}

/// Errors of `call` itself go to its `Failure`, which the caller checks.
Error CudaCompiled::queue(cuda::Call &call, const Entry &entry,
                          ArrayRef<ArrayView> inputs,
                          SmallVectorImpl<OwnedArray> &outputs,
                          bool outputsOnDevice) const {
  // Messages number the inputs as the user gave them, without the packed ones.
  size_t numPacked = code->countPrepared(entry);
  SmallVector<ArrayView, 64> placed(inputs);
  SmallVector<int64_t, 64> scalars(inputs.size());
  for (auto [index, spec, input] :
       llvm::enumerate(entry.signature.inputs, placed)) {
    if (spec.isScalar && !input.isOnDevice)
      continue;
    input.data = index < numPacked
                     ? place(call, input, index, "prepared array")
                     : place(call, input, index - numPacked, "input");
    if (spec.isScalar) {
      call.download(&scalars[index], input.data, input.getNumBytes());
      call.wait();
      input.data = &scalars[index];
    }
  }

  Slots slots(entry, placed);
  if (!call.run(entry.address, slots.data()))
    return Error::success();

  for (auto [index, spec] : llvm::enumerate(entry.signature.outputs)) {
    Expected<ArrayView> result = slots.getOutput(index);
    if (!result)
      return result.takeError();
    OwnedArray &output = outputs.emplace_back();
    if (spec.isScalar) {
      if (Error error = OwnedArray::copyOf(*result).moveInto(output))
        return error;
    } else if (outputsOnDevice) {
      output = keep(call, *result, slots.getAllocation(index));
    } else {
      if (Error error =
              OwnedArray::allocate(spec.dtype, result->shape).moveInto(output))
        return error;
      call.download(output.data, result->data, result->getNumBytes());
    }
  }
  return Error::success();
}

Error CudaCompiled::call(const Entry &entry, ArrayRef<ArrayView> inputs,
                         SmallVectorImpl<OwnedArray> &outputs,
                         const Placement &placement) const {
  int device = placement.device;
  for (const ArrayView &input : inputs)
    if (device < 0 && input.buffer)
      device = cuda::getDevice(*input.buffer);

  cuda::Failure failure;
  Error error = [&] {
    cuda::Call call(module, placement.stream, device, failure);
    if (placement.inputsOwner.use_count() != 0)
      call.whenDone(
          [](void *held) { delete static_cast<std::shared_ptr<void> *>(held); },
          new std::shared_ptr<void>(placement.inputsOwner));
    return queue(call, entry, inputs, outputs, placement.outputsOnDevice);
  }();
  if (!error && !failure)
    return error;
  outputs.clear();
  return error ? std::move(error) : toError(failure);
}

Expected<OwnedArray> CudaCompiled::upload(ArrayView array,
                                          const Placement &placement) const {
  ArraySpec any{array.dtype,
                SmallVector<int64_t>(array.shape.size(), ShapedType::kDynamic)};
  if (Error error = Signature{"upload", {any}, {}}.checkInputs(array))
    return error;
  cuda::Failure failure;
  OwnedArray copy;
  {
    cuda::Call call(module, placement.stream, placement.device, failure);
    void *data = call.upload(array.data, array.getNumBytes());
    copy = keep(call, {array.dtype, array.shape, data}, data);
  }
  if (failure)
    return toError(failure);
  return copy;
}

Expected<OwnedArray>
CudaCompiled::allocateOnDevice(DType dtype, ArrayRef<int64_t> shape,
                               const Placement &placement) const {
  cuda::Failure failure;
  OwnedArray array;
  {
    cuda::Call call(module, placement.stream, placement.device, failure);
    void *data = call.allocate(ArrayView{dtype, shape, nullptr}.getNumBytes());
    array = keep(call, {dtype, shape, data}, data);
  }
  if (failure)
    return toError(failure);
  return array;
}

static void queueCopy(cuda::Call &call, const RowCopy &copy) {
  auto locate = [&](const ArrayView &array) {
    return static_cast<char *>(array.isOnDevice
                                   ? place(call, array, copy.input, "input")
                                   : const_cast<void *>(array.data));
  };
  char *to = locate(copy.to), *from = locate(copy.from);
  if (!to || !from)
    return;
  copy.forEachRun([&](size_t toOffset, size_t fromOffset, size_t bytes) {
    if (!copy.to.isOnDevice)
      call.download(to + toOffset, from + fromOffset, bytes);
    else if (copy.from.isOnDevice)
      call.copy(to + toOffset, from + fromOffset, bytes);
    else
      call.upload(to + toOffset, from + fromOffset, bytes);
  });
}

Error CudaCompiled::copyRows(ArrayRef<RowCopy> copies,
                             const Placement &placement) const {
  cuda::Failure failure;
  {
    cuda::Call call(module, placement.stream, placement.device, failure);
    for (const RowCopy &copy : copies)
      queueCopy(call, copy);
    // A `cuda::Buffer` tracks only the work of the call that allocated it.
    call.wait();
  }
  return toError(failure);
}

Error CudaCompiled::wait(const Placement &placement) const {
  cuda::Failure failure;
  cuda::Call(module, placement.stream, placement.device, failure).wait();
  return toError(failure);
}

Error CudaCompiled::repeat(ArrayRef<ArrayView> inputs,
                           const Placement &placement, int count) const {
  cuda::Failure failure;
  {
    cuda::Call call(module, placement.stream, placement.device, failure);
    SmallVector<ArrayView> placed(inputs);
    for (auto [index, input] : llvm::enumerate(placed))
      if (input.isOnDevice)
        input.data = place(call, input, index, "input");
    const Entry &entry = code->getFunction();
    for (int done = 0; done < count && !failure; ++done)
      call.run(entry.address, Slots(entry, placed).data());
  }
  return toError(failure);
}

Error qops::queueCalls(const Executable &executable, const Prepared &prepared,
                       ArrayRef<ArrayView> inputs, const Placement &placement,
                       int count) {
  SmallVector<ArrayView> all;
  for (const OwnedArray &array : prepared.arrays)
    all.push_back(array.view());
  llvm::append_range(all, inputs);
  return static_cast<const CudaCompiled &>(executable)
      .repeat(all, placement, count);
}

Expected<std::string> qops::getDeviceName(const CompileOptions &options) {
  cuda::Failure failure;
  cuda::Driver &driver = getCudaDriver(options.target);
  int device =
      options.device >= 0 ? options.device : driver.getCurrentDevice(failure);
  std::array<char, 256> name{};
  if (failure || !driver.getName(device, name.data(), name.size(), failure))
    return toError(failure);
  return name.data();
}

Expected<CudaChip> qops::chooseChip(const CompileOptions &options) {
  Expected<CudaChip> named = CudaChip::lookup(
      options.chip.empty() ? CudaChip::kDefaultName.str() : options.chip);
  if (!named || options.target == kCudaSimTarget)
    return named;
  cuda::Failure failure;
  int capability = cuda::Driver::getSystem().getCapability(failure);
  if (failure)
    return createStringError("this machine cannot run target 'cuda': %s",
                             failure.getMessage());
  if (!options.chip.empty())
    return named;
  Expected<CudaChip> own = CudaChip::lookup("sm_" + std::to_string(capability));
  if (!own)
    return createStringError("the CUDA device is too old: " +
                             toString(own.takeError()));
  return own;
}

Error qops::resolveChip(CompileOptions &options) {
  if (options.target != kCudaTarget)
    return Error::success();
  Expected<CudaChip> chip = chooseChip(options);
  if (!chip)
    return chip.takeError();
  options.chip = chip->name.str();
  cuda::Failure failure;
  options.device = cuda::Driver::getSystem().getCurrentDevice(failure);
  return toError(failure);
}

namespace {
class CudaBackend : public Backend {
public:
  CudaBackend(const CudaChip &chip, CompileOptions options,
              std::shared_ptr<const TuningFile> tuning, std::string tunedOn)
      : chip(chip), options(std::move(options)), tuning(std::move(tuning)),
        tunedOn(std::move(tunedOn)) {}

  std::string describe() const override {
    return chip.name.str() + (options.dp4a ? " dp4a" : "") +
           (options.reorderSums ? " reorder-sums" : "") +
           (tuning ? " " + tunedOn + "\n" + tuning->getPath().str() + "\n" +
                         tuning->getText()
                   : "");
  }

  Expected<Image> compile(SourceModule source,
                          const Signature &signature) const override {
    Expected<CudaModule> lowered = CudaModule::lower(
        std::move(source), chip, options.dp4a, options.reorderSums, tuning);
    if (!lowered)
      return lowered.takeError();
    Expected<Image> image = Image::compile(std::move(lowered->host), signature);
    if (image)
      image->device = {
          chip.capability, std::move(lowered->ptx), std::move(lowered->kernels),
          std::move(lowered->deviceMessages), std::move(lowered->constants)};
    return image;
  }

  Expected<std::unique_ptr<Executable>> link(Image image) const override {
    auto code = LinkedCode::create(std::move(image));
    if (!code)
      return code.takeError();
    return std::make_unique<CudaCompiled>(std::move(*code), options.target,
                                          chip.name);
  }

private:
  const CudaChip chip;
  const CompileOptions options;
  /// Null without a file. It is read once, so the key is true of the code.
  const std::shared_ptr<const TuningFile> tuning;
  /// With `tune`, the device. A hit in the cache then says that the file has
  /// every layer.
  const std::string tunedOn;
};
} // namespace

Expected<std::unique_ptr<Backend>>
qops::createCudaBackend(const CompileOptions &options) {
  Expected<CudaChip> chip = chooseChip(options);
  if (!chip)
    return chip.takeError();
  std::string tunedOn;
  if (options.tune)
    if (Error error = getDeviceName(options).moveInto(tunedOn))
      return error;
  auto tuning =
      TuningFile::open(options.getTuningPath(), /*mayBeMissing=*/options.tune);
  if (!tuning)
    return tuning.takeError();
  return std::make_unique<CudaBackend>(*chip, options, *tuning, tunedOn);
}
