//===- Interpreted.cpp - The `reference` target ---------------------------===//

#include "Backends.h"
#include "qops/Compiler/CacheBuffer.h"
#include "qops/Dialect/IR/CacheChecks.h"
#include "qops/Dialect/IR/Locations.h"
#include "qops/Dialect/IR/Quantization.h"
#include "qops/Reference/Interpreter.h"
#include "qops/Runtime/FloatEnvironment.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::Error;
using llvm::Expected;

/// The interpreter prepares by copying, so only the types have to agree.
static std::string getKey(const Signature &signature) {
  std::string key;
  for (const ArraySpec &spec : signature.inputs)
    if (spec.isConstant)
      key += spec.str();
  return key;
}

namespace {
class Interpreted : public Executable {
public:
  Interpreted(SourceModule module, const Signature &signature)
      : Executable(signature, getKey(signature)), source(std::move(module)),
        function(source.get().lookupSymbol<func::FuncOp>(getSignature().name)) {
    // This starts no thread. It lets concurrent calls create types.
    source.get().getContext()->enableMultithreading();
  }

  Error save(StringRef) const override {
    return llvm::createStringError(
        "the target 'reference' has no compiled code to save; save the module");
  }

private:
  Error pack(ArrayRef<ArrayView> constants, SmallVectorImpl<OwnedArray> &arrays,
             const Placement &) const override {
    for (const ArrayView &constant : constants) {
      Expected<OwnedArray> copy = OwnedArray::copyOf(constant);
      if (!copy)
        return copy.takeError();
      arrays.push_back(std::move(*copy));
    }
    return Error::success();
  }

  Error invoke(ArrayRef<ArrayView> inputs, SmallVectorImpl<OwnedArray> &outputs,
               const Placement &) const override;

  // The interpreter knows no buffers, so these copy a cache out of its buffer
  // and back, with the checks of `qops.append_in_place`.
  struct Cache {
    const ArraySpec &spec;
    ArrayView buffer;
    int64_t length;
  };
  Error refuse(const Cache &cache, const Twine &problem) const;
  Expected<Tensor> readPast(const Cache &cache) const;
  Error checkPresent(const Cache &cache, ArrayView present,
                     int64_t sharedRows) const;

  SourceModule source;
  func::FuncOp function;
};
} // namespace

Error Interpreted::refuse(const Cache &cache, const Twine &problem) const {
  SmallVector<Location> locations;
  for (Value result : func::FuncOp(function).front().back().getOperands())
    locations.append(getPartTypes(result.getType()).size(), result.getLoc());
  return llvm::createStringError(
      getLocationPrefix(locations[cache.spec.cacheOutput]) +
      "'qops.append_in_place' op " + problem);
}

Expected<Tensor> Interpreted::readPast(const Cache &cache) const {
  int64_t axis = cache.spec.cacheAxis;
  SmallVector<int64_t> shape(cache.buffer.shape);
  if (cache.length < 0 || cache.length > shape[axis])
    return refuse(cache, "finds a cache of length " + Twine(cache.length) +
                             ", expected 0 to its capacity " +
                             Twine(shape[axis]));
  shape[axis] = cache.length;
  Expected<Tensor> past = Tensor::allocate(
      getElementType(cache.buffer.dtype, function->getContext()), shape);
  if (past)
    RowCopy{ArrayView::of(*past), cache.buffer, axis, 0, cache.length}
        .runOnHost();
  return past;
}

Error Interpreted::checkPresent(const Cache &cache, ArrayView present,
                                int64_t sharedRows) const {
  int64_t axis = cache.spec.cacheAxis;
  int64_t length = present.shape[axis], capacity = cache.buffer.shape[axis];
  if (length > capacity)
    return refuse(cache, kFullCacheMessage + Twine(length) + kCapacityMessage +
                             Twine(capacity));
  for (int64_t row : llvm::seq(std::min({length, cache.length, sharedRows}))) {
    bool differs = false;
    RowCopy{cache.buffer, present, axis, row, 1}.forEachRun(
        [&](size_t to, size_t from, size_t bytes) {
          differs |=
              std::memcmp(static_cast<const char *>(cache.buffer.data) + to,
                          static_cast<const char *>(present.data) + from,
                          bytes) != 0;
        });
    if (differs)
      return refuse(cache, kSharedRowsMessage + Twine(row));
  }
  return Error::success();
}

Error Interpreted::invoke(ArrayRef<ArrayView> inputs,
                          SmallVectorImpl<OwnedArray> &outputs,
                          const Placement &) const {
  runtime::DefaultFloatEnvironment environment;
  SmallVector<Tensor> arguments;
  SmallVector<Cache> caches;
  ArrayRef<ArraySpec> specs = getSignature().inputs;
  const ArrayView *constant = inputs.begin();
  const ArrayView *varying =
      constant + llvm::count_if(specs, std::mem_fn(&ArraySpec::isConstant));
  const ArrayView *length = inputs.begin() + specs.size();
  for (const ArraySpec &spec : specs) {
    const ArrayView &input = *(spec.isConstant ? constant++ : varying++);
    arguments.push_back(input.asTensor(function->getContext()));
    if (!spec.isCache())
      continue;
    caches.push_back(
        {spec, input, *static_cast<const int64_t *>(length++->data)});
    if (Error error = readPast(caches.back()).moveInto(arguments.back()))
      return error;
  }
  Expected<SmallVector<Tensor>> results = interpret(function, arguments);
  if (!results)
    return results.takeError();

  int64_t sharedRows =
      caches.empty() ? 0 : *static_cast<const int64_t *>(inputs.back().data);
  auto getPresent = [&](const Cache &cache) {
    return ArrayView::of((*results)[cache.spec.cacheOutput]);
  };
  for (const Cache &cache : caches)
    if (Error error = checkPresent(cache, getPresent(cache), sharedRows))
      return error;
  for (const Cache &cache : caches) {
    ArrayView present = getPresent(cache);
    int64_t axis = cache.spec.cacheAxis,
            first = std::min(sharedRows, cache.length);
    RowCopy{cache.buffer, present, axis, first, present.shape[axis] - first}
        .runOnHost();
  }

  for (auto [result, spec] :
       llvm::zip_equal(*results, getSignature().outputs)) {
    Expected<OwnedArray> output = OwnedArray::copyOf(
        spec.isCache()
            ? ArrayView{DType::I64, {}, &result.getShape()[spec.cacheAxis]}
            : ArrayView{spec.dtype, result.getShape(),
                        result.getBytes().data()});
    if (!output)
      return output.takeError();
    outputs.push_back(std::move(*output));
  }
  return Error::success();
}

std::unique_ptr<Executable>
qops::createInterpreted(SourceModule source, const Signature &signature) {
  return std::make_unique<Interpreted>(std::move(source), signature);
}
