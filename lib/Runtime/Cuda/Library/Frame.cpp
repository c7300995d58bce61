//===- Frame.cpp - The inputs and outputs of one call ---------------------===//

#include "Frame.h"

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
#include <new>

using namespace mlir::qops::cuda;
using mlir::qops::runtime::MemRef;

Frame *Frame::create(const FunctionDescription &function, const Word *&words,
                     Failure &failure) {
  int64_t count =
      function.numPrepared + function.numInputs + function.numOutputs;
  size_t size = sizeof(Frame) + count * (sizeof(Value) + sizeof(void *));
  for (int64_t index = 0; index < count; ++index)
    size += MemRef::getNumWords(function.arrays[index].rank) * sizeof(int64_t);
  auto *frame = static_cast<Frame *>(std::malloc(size));
  if (!frame) {
    failure.report("out of memory");
    return nullptr;
  }

  auto *values = reinterpret_cast<Value *>(frame + 1);
  auto **slots = reinterpret_cast<void **>(values + count);
  auto *next = reinterpret_cast<int64_t *>(slots + count);
  for (int64_t index = 0; index < count; ++index) {
    const ArrayDescription &array = function.arrays[index];
    new (values + index) Value{array, {array.rank, next}};
    slots[index] = next;
    next += MemRef::getNumWords(array.rank);
  }
  Value *inputs = values + function.numPrepared;
  Value *outputs = inputs + function.numInputs;
  new (frame) Frame{function,
                    {values, inputs},
                    {inputs, outputs},
                    {outputs, values + count},
                    slots};
  if (frame->readInputs(words, failure))
    return frame;
  destroy(frame);
  return nullptr;
}

void Frame::destroy(Frame *frame) {
  if (!frame)
    return;
  for (Value &output : frame->outputs)
    release(output.buffer);
  std::free(frame);
}

bool Frame::readInputs(const Word *&words, Failure &failure) const {
  if (function.prepare) {
    const auto *handle = static_cast<const Frame *>(words++->pointer);
    if (!handle)
      return failure.report("the prepared inputs are null");
    if (&handle->function != function.prepare)
      return failure.report(
          "the prepared inputs are those of another function");
    const Value *packed = handle->outputs.first;
    for (Value &value : prepared) {
      value.slot.assign(packed->getData(), packed->slot.getSizes());
      value.bytes = packed->bytes;
      value.buffer = packed++->buffer;
    }
  }
  for (Value &input : inputs)
    if (const char *error =
            qopsReadInput(&input.array, &words, input.slot.words, &input.bytes))
      return failure.report("%s", error);
  return true;
}

bool Frame::checkCaches(Failure &failure) const {
  for (const Value &cache : inputs) {
    if (!cache.array.isCache || cache.bytes == 0)
      continue;
    // The call would write to an aligned copy.
    if (reinterpret_cast<uintptr_t>(cache.getData()) % kQopsDeviceAlignment)
      return failure.report("input %" PRId64
                            " is a cache, so it must be aligned to %d bytes",
                            cache.array.position, kQopsDeviceAlignment);
    for (const Value &other : inputs)
      if (&other != &cache && !other.array.isScalar &&
          qopsOverlap(cache.getData(), cache.bytes, other.getData(),
                      other.bytes))
        return failure.report("input %" PRId64
                              " is a cache, and overlaps input %" PRId64,
                              cache.array.position, other.array.position);
  }
  return true;
}

bool Frame::run(Call &call) {
  for (Value &value : prepared)
    value.slot.assign(call.borrow(*value.buffer, value.getData(), value.bytes,
                                  value.array.position, "prepared array"),
                      value.slot.getSizes());
  for (Value &input : inputs)
    if (!input.array.isScalar)
      input.slot.assign(
          call.borrow(input.getData(), input.bytes, input.array.position),
          input.slot.getSizes());
  return call.run(function.entry, slots);
}

bool Frame::measureOutputs(Failure &failure) const {
  return std::all_of(outputs.begin(), outputs.end(), [&](Value &output) {
    const char *error = qopsCountBytes(&output.array, output.slot.words,
                                       "output", &output.bytes);
    return !error || failure.report("%s", error);
  });
}
