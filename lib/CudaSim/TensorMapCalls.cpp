//===- TensorMapCalls.cpp - Encoding tensor maps --------------------------===//
//
// The limits are those of cuda.h. What no kernel from elsewhere has confirmed
// is refused.
//
//===----------------------------------------------------------------------===//

#include "System.h"
#include "TensorMap.h"

#include <cstring>

using namespace mlir::qops::sim;

static int64_t checkRange(const char *what, int64_t value, int64_t lowest,
                          int64_t highest, int64_t multiple = 1) {
  if (value < lowest || value > highest || value % multiple)
    fail(Result::InvalidValue, what, " is ", value, ", expected ",
         multiple > 1 ? concat("a multiple of ", multiple) : "a number",
         " from ", lowest, " to ", highest);
  return value;
}

static TensorMap describeTensor(int type, unsigned rank, const void *address,
                                const uint64_t *sizes, const uint64_t *strides,
                                const uint32_t *steps, int swizzleMode) {
  // By `CUtensorMapDataType`, up to `bf16`.
  constexpr uint8_t kElementBytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2};
  TensorMap map = {};
  map.elementBytes = kElementBytes[checkRange("the data type", type, 0, 9)];
  map.rank = checkRange("the rank", rank, 1, TensorMap::kMostDims);
  map.span =
      checkRange("the swizzle", swizzleMode, 0, 3) ? 16 << swizzleMode : 0;
  map.address = checkRange("the address", reinterpret_cast<intptr_t>(address),
                           0, INT64_MAX, kChunkBytes);
  dereference(sizes);
  dereference(steps);
  for (unsigned dim = 0; dim < rank; ++dim) {
    map.lastIndices[dim] =
        checkRange("a size", sizes[dim], 1, int64_t(1) << 32) - 1;
    map.steps[dim] = checkRange("an element stride", steps[dim], 1, 8);
    if (dim > 0)
      map.strides[dim - 1] =
          checkRange("a stride", (&dereference(strides))[dim - 1], 0,
                     (int64_t(1) << 40) - 1, kChunkBytes);
  }
  return map;
}

static void finishMap(void *result, const TensorMap &map, const Chip &chip,
                      int interleave, int promotion, int fill) {
  if (chip.capability < 90)
    fail(Result::NotSupported, "tensor maps need sm_90");
  if (!result || reinterpret_cast<uintptr_t>(result) % TensorMap::kAlignment)
    fail(Result::InvalidValue, "a tensor map must be aligned to 64 bytes");
  checkRange("the L2 promotion", promotion, 0, 3);
  int64_t rowBytes =
      checkRange("the number of bytes in a row of the box",
                 int64_t(map.box[0]) * map.elementBytes, kChunkBytes,
                 map.span ? map.span : 256 * map.elementBytes, kChunkBytes);
  if (interleave || fill || rowBytes < map.span)
    fail(Result::NotSupported, "interleaving, filling with NaN and rows "
                               "narrower than the swizzle are not simulated");
  std::memset(result, 0, TensorMap::kBytes);
  std::memcpy(result, &map, sizeof(map));
}

void System::cuTensorMapEncodeTiled(void *result, int type, unsigned rank,
                                    void *address, const uint64_t *sizes,
                                    const uint64_t *strides,
                                    const uint32_t *box, const uint32_t *steps,
                                    int interleave, int swizzleMode,
                                    int promotion, int fill) {
  TensorMap map =
      describeTensor(type, rank, address, sizes, strides, steps, swizzleMode);
  map.kind = TensorMap::kTiled;
  dereference(box);
  for (unsigned dim = 0; dim < rank; ++dim) {
    map.box[dim] = checkRange("a side of the box", box[dim], 1, 256);
    if (steps[dim] != 1)
      fail(Result::NotSupported,
           "element strides are simulated for im2col only");
  }
  finishMap(result, map, settings.chip, interleave, promotion, fill);
}

void System::cuTensorMapEncodeIm2col(void *result, int type, unsigned rank,
                                     void *address, const uint64_t *sizes,
                                     const uint64_t *strides, const int *lower,
                                     const int *upper, uint32_t channels,
                                     uint32_t pixels, const uint32_t *steps,
                                     int interleave, int swizzleMode,
                                     int promotion, int fill) {
  TensorMap map =
      describeTensor(type, rank, address, sizes, strides, steps, swizzleMode);
  if (checkRange("the rank", rank, 3, TensorMap::kMostDims) != 4)
    fail(Result::NotSupported, "im2col is simulated for rank 4 only");
  map.kind = TensorMap::kIm2col;
  map.box[0] = checkRange("the number of channels", channels, 1, 256);
  map.box[1] = checkRange("the number of pixels", pixels, 1, 1024);
  dereference(lower);
  dereference(upper);
  for (unsigned axis = 0; axis < 2; ++axis) {
    map.lower[axis] = checkRange("a lower corner", lower[axis], -128, 127);
    map.upper[axis] = checkRange("an upper corner", upper[axis], -128, 127);
    if (int64_t(sizes[axis + 1]) + upper[axis] <= lower[axis])
      fail(Result::InvalidValue, "no pixel lies between the corners");
  }
  finishMap(result, map, settings.chip, interleave, promotion, fill);
}
