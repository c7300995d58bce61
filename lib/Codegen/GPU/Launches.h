//===- Launches.h - Kernels, as `gpu.launch` ops ----------------*- C++ -*-===//
//
// Grids and blocks use only their x dimension. A grid can hold 2^31 blocks
// along x, but only 2^16 along y and z.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_LAUNCHES_H
#define QOPS_LIB_CODEGEN_GPU_LAUNCHES_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

constexpr int64_t kWarpThreads = 32;
/// The block size of kernels that have no reason to choose another.
constexpr int64_t kBlockThreads = 256;
/// About a block for each multiprocessor; fewer threads leave some idle.
constexpr int64_t kEnoughThreads = 32768;
/// The most bytes that a thread loads or stores at once, and the alignment of
/// every buffer.
constexpr int64_t kAccessBytes = 16;
/// One word in each bank of shared memory.
constexpr int64_t kBankRowBytes = 128;
/// The size of the largest scalar that can be shuffled.
constexpr int64_t kScalarBytes = 8;

/// The global that says which check has failed on the device, if any.
constexpr StringLiteral kStatusName = "qops.status";
/// The global that holds the values of that check's message.
constexpr StringLiteral kCheckValuesName = "qops.check_values";

/// On a launch whose blocks share the work among however many there are. It
/// then gets at most one for each multiprocessor.
constexpr StringLiteral kPersistentAttrName = "persistent";

struct LaunchShape {
  Value blocks;
  int64_t threads = kBlockThreads;
  int64_t sharedBytes = 0;
};

/// `body` gets the number of its block, and of its thread in that.
gpu::LaunchOp emitLaunch(ScalarBuilder &b, StringRef name,
                         const LaunchShape &shape,
                         function_ref<void(Value, Value)> body);

/// A thread for every position in `counts`. The last count varies fastest.
void emitThreads(ScalarBuilder &b, StringRef name, ArrayRef<Value> counts,
                 function_ref<void(ArrayRef<Value>)> body);

/// `count` elements of the block's shared memory, from byte `offset`.
Value getSharedBuffer(ScalarBuilder &b, int64_t offset, int64_t count,
                      Type element);

/// Keeps LLVM and `ptxas` from unrolling `loop`.
void keepRolled(Operation *loop);

/// Whether `type` is a scalar of at most 64 bits.
bool canShuffle(Type type);

/// The scalar `value` of another thread of the warp. All threads of the warp
/// must execute this.
Value shuffle(ScalarBuilder &b, Value value, int64_t distance,
              gpu::ShuffleMode mode);

/// Says that `op` is left with no parallelism.
void warnOfSingleThread(Operation *op);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_LAUNCHES_H
