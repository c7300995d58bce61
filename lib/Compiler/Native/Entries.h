//===- Entries.h - Compiled functions that C++ can call ---------*- C++ -*-===//
//
// A function takes each word of each descriptor, and so has a type of its own:
//
//   {memref, memref, i32 status} f(ptr, ptr, i64, i64, i64, float)
//
// so each gets a wrapper of the one type that C++ can call, whose slots point
// to the inputs and then the outputs, be they descriptors or scalars:
//
//   i32 qops_entry.f(void **slots)
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_COMPILER_NATIVE_ENTRIES_H
#define QOPS_LIB_COMPILER_NATIVE_ENTRIES_H

#include "NativeModule.h"
#include "qops/Runtime/MemRef.h"

namespace mlir::qops {

/// A function of the compiled module.
struct Entry {
  explicit Entry(Signature function);

  std::string getSymbol() const { return "qops_entry." + signature.name; }

  Signature signature;
  /// Room for a descriptor of every input and output.
  int64_t numWords = 0;
  /// Set when the code is linked.
  int32_t (*address)(void **slots) = nullptr;
};

/// What the pipeline has made of the function with `signature`: the function,
/// and then its prepare function if it has one.
std::vector<Entry> getEntries(const Signature &signature,
                              const NativeModule &native);

/// Hides every definition, and exports a wrapper for each of `entries`.
llvm::Error exportEntries(llvm::Module &module, ArrayRef<Entry> entries);

/// The arguments of one call of an entry.
class Slots {
public:
  Slots(const Entry &entry, ArrayRef<ArrayView> inputs);
  Slots(const Slots &) = delete;
  Slots &operator=(const Slots &) = delete;

  void **data() { return slots.data(); }

  /// After the call, an output. The data of a scalar lies in this object.
  llvm::Expected<ArrayView> getOutput(size_t index) const;

  /// What was allocated for an output that is not a scalar.
  void *getAllocation(size_t index) const {
    return getDescriptor(index).getAllocated();
  }

private:
  runtime::MemRef getDescriptor(size_t output) const {
    return {static_cast<int64_t>(signature.outputs[output].shape.size()),
            static_cast<int64_t *>(slots[signature.inputs.size() + output])};
  }

  const Signature &signature;
  SmallVector<int64_t, 512> words;
  SmallVector<void *, 64> slots;
};

// These are inline because they are a measurable part of a small call.

LLVM_ATTRIBUTE_ALWAYS_INLINE Slots::Slots(const Entry &entry,
                                          ArrayRef<ArrayView> inputs)
    : signature(entry.signature) {
  words.resize_for_overwrite(entry.numWords);
  int64_t *next = words.data();
  auto addSlot = [&](const ArraySpec &spec) {
    runtime::MemRef slot{static_cast<int64_t>(spec.shape.size()), next};
    slots.push_back(next);
    next += runtime::MemRef::getNumWords(slot.rank);
    return slot;
  };
  for (auto [spec, input] : llvm::zip_equal(signature.inputs, inputs)) {
    runtime::MemRef slot = addSlot(spec);
    if (spec.isScalar)
      std::memcpy(slot.words, input.data, getSize(spec.dtype));
    else
      slot.assign(input.data, input.shape.data());
  }
  for (const ArraySpec &spec : signature.outputs)
    addSlot(spec);
}

LLVM_ATTRIBUTE_ALWAYS_INLINE llvm::Expected<ArrayView>
Slots::getOutput(size_t index) const {
  const ArraySpec &spec = signature.outputs[index];
  runtime::MemRef result = getDescriptor(index);
  if (spec.isScalar)
    return ArrayView{spec.dtype, {}, result.words};
  ArrayRef<int64_t> shape(result.getSizes(), result.rank);
  // Upstream ops take a size from the data without checking it.
  if (llvm::any_of(shape, [](int64_t size) { return size < 0; }))
    return llvm::createStringError("output %zu has a negative dimension",
                                   index);
  return ArrayView{spec.dtype, shape,
                   result.getData(static_cast<int64_t>(getSize(spec.dtype)))};
}

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_NATIVE_ENTRIES_H
