//===- Executable.cpp - A function that is ready to run -------------------===//

#include "qops/Compiler/Executable.h"

#include "CachedCall.h"
#include "qops/Codegen/Prepared.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

Expected<OwnedArray> OwnedArray::allocate(DType dtype,
                                          ArrayRef<int64_t> shape) {
  size_t size = ArrayView{dtype, shape, nullptr}.getNumBytes();
  runtime::OwnedBlock block = runtime::allocateBlock(size);
  if (!block)
    return createStringError("out of memory allocating %zu bytes", size);
  return OwnedArray{dtype, llvm::to_vector(shape), block.get(),
                    std::move(block)};
}

Expected<OwnedArray> OwnedArray::copyOf(ArrayView array) {
  Expected<OwnedArray> copy = allocate(array.dtype, array.shape);
  if (copy)
    std::copy_n(static_cast<const char *>(array.data), array.getNumBytes(),
                static_cast<char *>(copy->data));
  return copy;
}

Expected<func::FuncOp> qops::findEntry(ModuleOp module, StringRef name) {
  StringRef wanted = name.empty() ? "main" : name;
  SmallVector<func::FuncOp> candidates;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    if (function.getName() == wanted)
      return function;
    if (function.isPublic())
      candidates.push_back(function);
  }
  if (name.empty() && candidates.size() == 1)
    return candidates.front();
  if (candidates.empty())
    return createStringError("the module defines no public function");
  auto names = llvm::map_range(
      candidates, [](func::FuncOp function) { return function.getName(); });
  return createStringError("the module has no function @" + wanted +
                           "; choose an entry from @" +
                           llvm::join(names, ", @"));
}

Executable::Executable(Signature whole, std::string key, bool usesDevice)
    : signature(std::move(whole)),
      constantSignature(signature.select(/*isConstant=*/true)),
      varyingSignature(signature.select(/*isConstant=*/false)),
      numCaches(signature.countCaches()), key(std::move(key)),
      isOnDevice(usesDevice) {
  constantSignature.name = PreparedInterface::getPrepareName(signature.name);
}

Error Executable::refuseDevice() const {
  return createStringError("@" + signature.name +
                           " was not compiled for CUDA, so it takes no device, "
                           "stream or device memory");
}

Error Executable::check(const Signature &expected, ArrayRef<ArrayView> inputs,
                        const Placement &placement) const {
  if (!isOnDevice &&
      (placement.device >= 0 || placement.stream || placement.outputsOnDevice ||
       llvm::any_of(inputs, std::mem_fn(&ArrayView::isOnDevice))))
    return refuseDevice();
  return expected.checkInputs(inputs);
}

Expected<OwnedArray> Executable::upload(ArrayView, const Placement &) const {
  return refuseDevice();
}

Error Executable::wait(const Placement &) const { return refuseDevice(); }

Expected<OwnedArray> Executable::allocateOnDevice(DType, ArrayRef<int64_t>,
                                                  const Placement &) const {
  return refuseDevice();
}

Error Executable::copyRows(ArrayRef<RowCopy> copies, const Placement &) const {
  for (const RowCopy &copy : copies)
    copy.runOnHost();
  return Error::success();
}

Error Executable::call(ArrayRef<ArrayView> inputs,
                       SmallVectorImpl<OwnedArray> &outputs,
                       const Placement &placement,
                       const CacheUse &caches) const {
  if (caches.kind == CacheUse::Kind::CallersBuffers &&
      caches.lengths.size() != numCaches)
    return createStringError("@%s has %zu caches, but got %zu lengths",
                             signature.name.c_str(), numCaches,
                             caches.lengths.size());
  if (numCaches == 0)
    return invoke(inputs, outputs, placement);
  return CachedCall(*this, inputs, outputs, placement).run(caches);
}

Error Executable::run(ArrayRef<ArrayView> inputs,
                      SmallVectorImpl<OwnedArray> &outputs,
                      const Placement &placement,
                      const CacheUse &caches) const {
  outputs.clear();
  if (Error error = check(signature, inputs, placement))
    return error;
  if (constantSignature.inputs.empty())
    return call(inputs, outputs, placement, caches);
  Expected<Prepared> prepared =
      prepare(select(inputs, /*isConstant=*/true), placement);
  if (!prepared)
    return prepared.takeError();
  return run(*prepared, select(inputs, /*isConstant=*/false), outputs,
             placement, caches);
}

SmallVector<ArrayView> Executable::select(ArrayRef<ArrayView> inputs,
                                          bool isConstant) const {
  SmallVector<ArrayView> selected;
  for (auto [spec, input] : llvm::zip_equal(signature.inputs, inputs))
    if (spec.isConstant == isConstant)
      selected.push_back(input);
  return selected;
}

Expected<Prepared> Executable::prepare(ArrayRef<ArrayView> constants,
                                       const Placement &placement) const {
  if (Error error = check(constantSignature, constants, placement))
    return error;
  Prepared prepared{key, {}};
  if (!constants.empty())
    if (Error error = pack(constants, prepared.arrays, placement))
      return error;
  return prepared;
}

Error Executable::run(const Prepared &prepared, ArrayRef<ArrayView> inputs,
                      SmallVectorImpl<OwnedArray> &outputs,
                      const Placement &placement,
                      const CacheUse &caches) const {
  outputs.clear();
  if (prepared.key != key)
    return createStringError("the prepared inputs come from a function that "
                             "packs them in another way than @" +
                             signature.name + "; prepare them with this one");
  if (Error error = check(varyingSignature, inputs, placement))
    return error;
  SmallVector<ArrayView, 64> all;
  for (const OwnedArray &array : prepared.arrays)
    all.push_back(array.view());
  llvm::append_range(all, inputs);
  return call(all, outputs, placement, caches);
}
