//===- Qops.cpp - The C API of qops ---------------------------------------===//

#include "qops-c/Qops.h"

#include "Internal.h"
#include "mlir/CAPI/IR.h"
#include "qops-c/Dialect.h"
#include "qops/Compiler/CacheBuffer.h"
#include "qops/Compiler/Executable.h"
#include "qops/Compiler/StopRequest.h"
#include "qops/Dialect/Transforms/Freeze.h"
#include "qops/Files/AtomicFile.h"
#include "qops/Files/OutputNames.h"
#include "qops/Runtime/Cuda/Traps.h"

#include <mutex>

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

static_assert(QOPS_MAX_RANK == Signature::kMaxRank);
static_assert(QopsDTypeF64 == static_cast<int>(DType::F64));

struct QopsError {
  std::string message;
};

struct QopsModule {
  SourceModule source;
  /// Even reading a module may add to its context.
  mutable std::mutex mutex;
};

struct QopsFunction {
  std::unique_ptr<Executable> executable;
};

struct QopsPrepared {
  Prepared prepared;
};

namespace {
class CallbackStream : public raw_ostream {
public:
  CallbackStream(QopsWriteCallback callback, void *userData)
      : callback(callback), userData(userData) {}
  ~CallbackStream() override { flush(); }

private:
  void write_impl(const char *bytes, size_t size) override {
    callback(bytes, size, userData);
    position += size;
  }
  uint64_t current_pos() const override { return position; }

  QopsWriteCallback callback;
  void *userData;
  uint64_t position = 0;
};
} // namespace

static QopsError *toC(Error error) {
  return error ? new QopsError{toString(std::move(error))} : nullptr;
}

static QopsError *toC(Expected<SourceModule> source, QopsModule **module) {
  *module = source ? new QopsModule{std::move(*source), {}} : nullptr;
  return toC(source.takeError());
}

static QopsError *toC(Expected<std::unique_ptr<Executable>> executable,
                      QopsFunction **function) {
  *function = executable ? new QopsFunction{std::move(*executable)} : nullptr;
  return toC(executable.takeError());
}

static void describe(DType dtype, ArrayRef<int64_t> shape, QopsArray &array) {
  array.dtype = static_cast<QopsDType>(dtype);
  array.rank = static_cast<int32_t>(shape.size());
  for (auto [dim, size] : llvm::enumerate(shape))
    array.shape[dim] = ShapedType::isDynamic(size) ? QOPS_DYNAMIC_SIZE : size;
}

static QopsArray toC(const ArraySpec &spec) {
  QopsArray array{};
  describe(spec.dtype, spec.shape, array);
  return array;
}

/// Describes `array`, the input at `index`, in `view`. It and its caller are
/// inline because they would show in the time of a small call.
static LLVM_ATTRIBUTE_ALWAYS_INLINE Error fromC(const QopsArray &array,
                                                size_t index, ArrayView &view) {
  if (static_cast<unsigned>(array.dtype) > QopsDTypeF64)
    return createStringError("input %zu has an unknown dtype", index);
  if (array.rank < 0 || array.rank > QOPS_MAX_RANK)
    return createStringError("input %zu has %d dimensions, expected 0 to %d",
                             index, array.rank, QOPS_MAX_RANK);
  view.dtype = static_cast<DType>(array.dtype);
  view.shape = ArrayRef<int64_t>(array.shape, array.rank);
  view.data = array.data;
  return Error::success();
}

/// An `owner` is a host block, or one of these with a tag in its lowest bits.
constexpr uintptr_t kBufferTag = 1, kViewTag = 2;

template <typename T>
static T *untag(void *owner, uintptr_t tag) {
  if ((reinterpret_cast<uintptr_t>(owner) & tag) == 0)
    return nullptr;
  return reinterpret_cast<T *>(static_cast<char *>(owner) - tag);
}

static CacheView *getView(void *owner) {
  return untag<CacheView>(owner, kViewTag);
}

/// What holds an output on a device; null for one on the host.
static cuda::Buffer *getBuffer(void *owner) {
  if (CacheView *view = getView(owner))
    return view->buffer->getArray().buffer.get();
  return untag<cuda::Buffer>(owner, kBufferTag);
}

static void handOver(OwnedArray &array, QopsArray &output) {
  describe(array.dtype, array.shape, output);
  output.data = array.data;
  if (array.cache)
    output.owner = reinterpret_cast<char *>(array.cache.release()) + kViewTag;
  else if (array.buffer)
    output.owner =
        reinterpret_cast<char *>(array.buffer.release()) + kBufferTag;
  else
    output.owner = array.owner.release();
}

static LLVM_ATTRIBUTE_ALWAYS_INLINE Error
fromC(ArrayRef<QopsArray> arrays, const unsigned char *onDevice,
      SmallVectorImpl<ArrayView> &views) {
  for (auto [index, array] : llvm::enumerate(arrays)) {
    ArrayView &view = views.emplace_back();
    if (Error error = fromC(array, index, view))
      return error;
    if (onDevice && onDevice[index]) {
      view.isOnDevice = true;
      view.buffer = getBuffer(array.owner);
    }
  }
  return Error::success();
}

constexpr QopsPlacement kOnHost = {
    QOPS_CURRENT_DEVICE, nullptr, nullptr, 0, nullptr, nullptr};

static Placement fromC(const QopsPlacement &given) {
  Placement placement{given.device, given.stream, given.outputsOnDevice != 0};
  if (given.onInputsRead)
    placement.inputsOwner =
        std::shared_ptr<void>(given.userData, given.onInputsRead);
  return placement;
}

const char *qopsErrorGetMessage(const QopsError *error) {
  return error->message.c_str();
}

void qopsErrorDestroy(QopsError *error) { delete error; }

void qopsArrayRelease(void *owner) {
  if (CacheView *view = getView(owner))
    return delete view;
  if (cuda::Buffer *buffer = getBuffer(owner))
    return cuda::release(buffer);
  runtime::OwnedBlock released(owner);
}

QopsError *qopsModuleParse(const char *bytes, size_t size,
                           QopsModule **module) {
  return toC(SourceModule::parse(StringRef(bytes, size), "<source>"), module);
}

QopsError *qopsModuleParseFile(const char *path, QopsModule **module) {
  return toC(SourceModule::parseFile(path), module);
}

QopsError *qopsModuleCopyOf(MlirModule source, QopsModule **module) {
  return toC(SourceModule::copyOf(unwrap(source)), module);
}

void qopsModuleDestroy(QopsModule *module) { delete module; }

void qopsModulePrint(const QopsModule *module, QopsWriteCallback write,
                     void *userData) {
  std::scoped_lock<std::mutex> lock(module->mutex);
  CallbackStream os(write, userData);
  module->source.printText(os);
}

QopsError *qopsModuleWriteBytecode(const QopsModule *module,
                                   QopsWriteCallback write, void *userData) {
  std::scoped_lock<std::mutex> lock(module->mutex);
  CallbackStream os(write, userData);
  return toC(module->source.writeBytecode(os));
}

QopsError *qopsModuleRunPasses(QopsModule *module, const char *pipeline) {
  std::scoped_lock<std::mutex> lock(module->mutex);
  return toC(module->source.runPasses(pipeline));
}

static Error freeze(func::FuncOp function, const Signature &signature,
                    ArrayRef<size_t> indices, ArrayRef<QopsArray> arrays) {
  std::map<unsigned, Tensor> values;
  for (auto [index, array] : llvm::zip_equal(indices, arrays)) {
    ArrayView view{};
    if (Error error = fromC(array, index, view))
      return error;
    if (Error error = signature.checkInput(index, view))
      return error;
    if (!values.emplace(index, view.asTensor(function.getContext())).second)
      return createStringError("input %zu is given twice", index);
  }
  return freezeInputs(function, values);
}

QopsError *qopsModuleFreeze(QopsModule *module, const char *entry,
                            const size_t *indices, const QopsArray *values,
                            size_t count) {
  std::scoped_lock<std::mutex> lock(module->mutex);
  return toC(module->source.transform([&](ModuleOp op) -> LogicalResult {
    auto report = [&](Error error) -> LogicalResult {
      if (error)
        return emitError(UnknownLoc::get(op.getContext()),
                         toString(std::move(error)));
      return success();
    };
    Expected<func::FuncOp> function = findEntry(op, entry ? entry : "");
    if (!function)
      return report(function.takeError());
    FailureOr<Signature> signature = Signature::of(*function);
    if (failed(signature))
      return failure();
    return report(
        freeze(*function, *signature, {indices, count}, {values, count}));
  }));
}

static QopsError *compile(const QopsModule *module, const char *target,
                          const char *entry, int threads, const char *chip,
                          unsigned flags, const char *tuning,
                          QopsFunction **function) {
  if (unsigned unknown = flags & ~(QOPS_DP4A | QOPS_REORDER_SUMS | QOPS_TUNE))
    return toC(llvm::createStringError("unknown flags 0x%x", unknown),
               function);
  CompileOptions options;
  if (target)
    options.target = target;
  options.entry = entry ? entry : "";
  options.threads = threads;
  options.chip = chip ? chip : "";
  options.dp4a = (flags & QOPS_DP4A) != 0;
  options.reorderSums = (flags & QOPS_REORDER_SUMS) != 0;
  options.tune = (flags & QOPS_TUNE) != 0;
  options.tuning = tuning ? tuning : "";
  std::scoped_lock<std::mutex> lock(module->mutex);
  return toC(Executable::compile(module->source, options), function);
}

QopsError *qopsCompileWithFlags(const QopsModule *module, const char *target,
                                const char *entry, int threads,
                                const char *chip, unsigned flags,
                                QopsFunction **function) {
  return compile(module, target, entry, threads, chip, flags,
                 /*tuning=*/nullptr, function);
}

QopsError *qopsCompileWithTuning(const QopsModule *module, const char *target,
                                 const char *entry, const char *chip,
                                 unsigned flags, const char *tuning,
                                 QopsFunction **function) {
  return compile(module, target, entry, /*threads=*/0, chip, flags, tuning,
                 function);
}

QopsError *qopsCompile(const QopsModule *module, const char *target,
                       const char *entry, int threads,
                       QopsFunction **function) {
  return qopsCompileWithFlags(module, target, entry, threads, /*chip=*/nullptr,
                              /*flags=*/0, function);
}

QopsError *qopsCompileForCuda(const QopsModule *module, const char *target,
                              const char *entry, const char *chip, int dp4a,
                              QopsFunction **function) {
  return qopsCompileWithFlags(module, target, entry, /*threads=*/0, chip,
                              dp4a ? QOPS_DP4A : 0, function);
}

QopsError *qopsFunctionSave(const QopsFunction *function, const char *path) {
  return toC(function->executable->save(path));
}

QopsError *qopsFunctionLoad(const char *path, int threads,
                            QopsFunction **function) {
  return toC(Executable::loadFile(path, threads), function);
}

void qopsFunctionDestroy(QopsFunction *function) { delete function; }

size_t qopsFunctionGetNumInputs(const QopsFunction *function) {
  return function->executable->getSignature().inputs.size();
}

size_t qopsFunctionGetNumOutputs(const QopsFunction *function) {
  return function->executable->getSignature().outputs.size();
}

QopsArray qopsFunctionGetInput(const QopsFunction *function, size_t index) {
  return toC(function->executable->getSignature().inputs[index]);
}

QopsArray qopsFunctionGetOutput(const QopsFunction *function, size_t index) {
  return toC(function->executable->getSignature().outputs[index]);
}

const char *qopsFunctionGetInputName(const QopsFunction *function,
                                     size_t index) {
  return function->executable->getSignature().inputs[index].name.c_str();
}

const char *qopsFunctionGetOutputName(const QopsFunction *function,
                                      size_t index) {
  return function->executable->getSignature().outputs[index].name.c_str();
}

static QopsError *run(const QopsFunction *function,
                      const QopsPlacement *placement,
                      const QopsPrepared *prepared, const QopsArray *inputs,
                      size_t numInputs, QopsArray *outputs, size_t numOutputs,
                      const CacheUse &caches) {
  Placement where = fromC(*placement);
  const Signature &signature = function->executable->getSignature();
  if (numOutputs != signature.outputs.size())
    return toC(createStringError("@%s has %zu outputs, but got room for %zu",
                                 signature.name.c_str(),
                                 signature.outputs.size(), numOutputs));
  SmallVector<ArrayView, 64> views;
  if (Error error =
          fromC({inputs, numInputs}, placement->inputsOnDevice, views))
    return toC(std::move(error));
  if (caches.kind == CacheUse::Kind::Views)
    for (auto [index, view] : llvm::enumerate(views))
      view.cache = getView(inputs[index].owner);
  SmallVector<OwnedArray, 8> results;
  if (Error error =
          prepared ? function->executable->run(prepared->prepared, views,
                                               results, where, caches)
                   : function->executable->run(views, results, where, caches))
    return toC(std::move(error));
  cuda::Failure failure;
  if (caches.kind == CacheUse::Kind::Views)
    for (OwnedArray &result : results)
      if (result.buffer && !cuda::conceal(*result.buffer, failure))
        return new QopsError{failure.getMessage()};
  for (auto [index, result] : llvm::enumerate(results))
    handOver(result, outputs[index]);
  return nullptr;
}

QopsError *qopsFunctionRunOn(const QopsFunction *function,
                             const QopsPlacement *placement,
                             const QopsPrepared *prepared,
                             const QopsArray *inputs, size_t numInputs,
                             QopsArray *outputs, size_t numOutputs) {
  return run(function, placement, prepared, inputs, numInputs, outputs,
             numOutputs, {});
}

size_t qopsFunctionGetNumCaches(const QopsFunction *function) {
  return function->executable->getSignature().countCaches();
}

QopsCache qopsFunctionGetCache(const QopsFunction *function, size_t index) {
  for (auto [input, spec] :
       llvm::enumerate(function->executable->getSignature().inputs))
    if (spec.isCache() && index-- == 0)
      return {input, static_cast<size_t>(spec.cacheOutput), spec.cacheAxis};
  llvm_unreachable("the index is out of range");
}

QopsError *qopsFunctionRunInPlace(const QopsFunction *function,
                                  const QopsPlacement *placement,
                                  const QopsPrepared *prepared,
                                  const QopsArray *inputs, size_t numInputs,
                                  int64_t *lengths, size_t numLengths,
                                  QopsArray *outputs, size_t numOutputs) {
  return run(function, placement ? placement : &kOnHost, prepared, inputs,
             numInputs, outputs, numOutputs,
             {CacheUse::Kind::CallersBuffers, {lengths, numLengths}});
}

QopsError *qopsFunctionRun(const QopsFunction *function,
                           const QopsArray *inputs, size_t numInputs,
                           QopsArray *outputs, size_t numOutputs) {
  return qopsFunctionRunOn(function, &kOnHost, nullptr, inputs, numInputs,
                           outputs, numOutputs);
}

int qopsFunctionIsInputConstant(const QopsFunction *function, size_t index) {
  return function->executable->getSignature().inputs[index].isConstant;
}

QopsError *qopsFunctionPrepare(const QopsFunction *function,
                               const QopsArray *constants, size_t numConstants,
                               QopsPrepared **prepared) {
  return qopsFunctionPrepareOn(function, &kOnHost, constants, numConstants,
                               prepared);
}

QopsError *qopsFunctionPrepareOn(const QopsFunction *function,
                                 const QopsPlacement *placement,
                                 const QopsArray *constants,
                                 size_t numConstants, QopsPrepared **prepared) {
  Placement where = fromC(*placement);
  *prepared = nullptr;
  SmallVector<ArrayView> views;
  if (Error error =
          fromC({constants, numConstants}, placement->inputsOnDevice, views))
    return toC(std::move(error));
  Expected<Prepared> packed = function->executable->prepare(views, where);
  if (packed)
    *prepared = new QopsPrepared{std::move(*packed)};
  return toC(packed.takeError());
}

void qopsPreparedDestroy(QopsPrepared *prepared) { delete prepared; }

QopsError *qopsFunctionRunPrepared(const QopsFunction *function,
                                   const QopsPrepared *prepared,
                                   const QopsArray *inputs, size_t numInputs,
                                   QopsArray *outputs, size_t numOutputs) {
  return qopsFunctionRunOn(function, &kOnHost, prepared, inputs, numInputs,
                           outputs, numOutputs);
}

QopsError *qopsFunctionUpload(const QopsFunction *function, int device,
                              void *stream, const QopsArray *array,
                              QopsArray *copy) {
  ArrayView view{};
  if (Error error = fromC(*array, 0, view))
    return toC(std::move(error));
  Expected<OwnedArray> uploaded =
      function->executable->upload(view, {device, stream});
  if (uploaded)
    handOver(*uploaded, *copy);
  return toC(uploaded.takeError());
}

int qopsArrayGetDevice(const QopsArray *output) {
  cuda::Buffer *buffer = getBuffer(output->owner);
  return buffer ? cuda::getDevice(*buffer) : -1;
}

static QopsError *
onBuffer(const QopsArray &output,
         function_ref<bool(cuda::Buffer &, cuda::Failure &)> act) {
  cuda::Buffer *buffer = getBuffer(output.owner);
  if (!buffer)
    return new QopsError{"the array is not an output on a CUDA device"};
  cuda::Failure failure;
  return act(*buffer, failure) ? nullptr : new QopsError{failure.getMessage()};
}

QopsError *qopsArrayShare(const QopsArray *output, void *stream) {
  return onBuffer(*output, [&](cuda::Buffer &buffer, cuda::Failure &failure) {
    return cuda::share(buffer, stream, failure);
  });
}

QopsError *qopsArrayDownload(const QopsArray *output, void *host) {
  ArrayView view{};
  if (Error error = fromC(*output, 0, view))
    return toC(std::move(error));
  return onBuffer(*output, [&](cuda::Buffer &buffer, cuda::Failure &failure) {
    return cuda::download(buffer, view.data, host, view.getNumBytes(), failure);
  });
}

//===----------------------------------------------------------------------===//
// For the Python package
//===----------------------------------------------------------------------===//

void qops::heedStopRequest(const std::atomic<bool> *request) {
  currentStopRequest = request;
}

QopsError *qops::resolveOptions(CompileOptions &options) {
  return toC(resolveChip(options));
}

QopsError *qops::compileOrLoad(std::shared_ptr<const QopsModule> module,
                               const CompileOptions &options,
                               QopsFunction **function) {
  if (!module) {
    std::unique_ptr<Executable> found = Executable::load(options);
    *function = found ? new QopsFunction{std::move(found)} : nullptr;
    return nullptr;
  }
  std::unique_lock<std::mutex> lock(module->mutex);
  auto letGo = [&] {
    lock.unlock();
    module.reset();
  };
  return toC(Executable::compile(module->source, options, letGo), function);
}

QopsError *qops::defineResource(QopsModule *module, const char *key,
                                const void *bytes, size_t size) {
  std::scoped_lock<std::mutex> lock(module->mutex);
  return toC(module->source.defineResource(
      key, {static_cast<const char *>(bytes), size}));
}

QopsError *qops::writeFile(const char *path, const char *extension,
                           const char *bytes, size_t size) {
  if (Error error = checkExtension(path, extension))
    return toC(std::move(error));
  return toC(
      writeFileOrDevice(path, [&](raw_ostream &os) { os.write(bytes, size); }));
}

QopsError *qops::writeModule(const QopsModule *module, const char *path,
                             bool asBytecode) {
  if (Error error = checkExtension(path, asBytecode ? ".mlirbc" : ".mlir"))
    return toC(std::move(error));
  std::scoped_lock<std::mutex> lock(module->mutex);
  if (!asBytecode)
    return toC(writeFileOrDevice(
        path, [&](raw_ostream &os) { module->source.printText(os); }));
  std::string bytecode;
  llvm::raw_string_ostream kept(bytecode);
  if (Error error = module->source.writeBytecode(kept))
    return toC(std::move(error));
  return toC(writeFileOrDevice(path, [&](raw_ostream &os) { os << bytecode; }));
}

bool qops::usesDevice(const QopsFunction *function) {
  return function->executable->usesDevice();
}

QopsError *qops::waitForStream(const QopsFunction *function,
                               const QopsPlacement *placement) {
  return toC(
      function->executable->wait({placement->device, placement->stream}));
}

QopsError *qops::runWithCacheViews(const QopsFunction *function,
                                   const QopsPlacement *placement,
                                   const QopsPrepared *prepared,
                                   const QopsArray *inputs, size_t numInputs,
                                   QopsArray *outputs, size_t numOutputs) {
  return run(function, placement, prepared, inputs, numInputs, outputs,
             numOutputs, {CacheUse::Kind::Views});
}

QopsError *qops::exposeOutput(const QopsArray *output) {
  return onBuffer(*output, cuda::expose);
}

std::optional<ViewLayout> qops::getViewLayout(void *owner) {
  const CacheView *view = getView(owner);
  if (!view)
    return std::nullopt;
  const OwnedArray &whole = view->buffer->getArray();
  return ViewLayout{static_cast<QopsDType>(whole.dtype),
                    static_cast<int32_t>(whole.shape.size()),
                    static_cast<int32_t>(view->buffer->axis),
                    whole.shape.data(),
                    whole.data,
                    view->getLength()};
}

QopsError *qops::copyDeviceView(const QopsArray *view, QopsArray *copy) {
  const CacheBuffer &buffer = *getView(view->owner)->buffer;
  const OwnedArray &whole = buffer.getArray();
  ArrayRef<int64_t> shape(view->shape, view->rank);
  size_t rowBytes = llvm::product_of(shape.drop_front(buffer.axis + 1)) *
                    getSize(whole.dtype);
  OwnedArray dense{whole.dtype, llvm::to_vector(shape), nullptr, nullptr};
  cuda::Failure failure;
  dense.buffer.reset(cuda::gather(
      *whole.buffer, llvm::product_of(shape.take_front(buffer.axis)),
      buffer.getCapacity() * rowBytes, shape[buffer.axis] * rowBytes,
      dense.data, failure));
  if (failure)
    return new QopsError{failure.getMessage()};
  handOver(dense, *copy);
  return nullptr;
}
