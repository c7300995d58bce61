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
/// The global that is not 0 if a failed check must end in a trap.
constexpr StringLiteral kTrapFlagName = "qops.traps";
/// The global whose counters tell a block that it is the last to finish. They
/// are 0 between launches.
constexpr StringLiteral kCountersName = "qops.counters";
/// The counter of a whole grid. Those below it are for parts of one.
constexpr int64_t kTailCounter = 256;

/// Where one of those four lies in a `QopsDeviceState`; none for other globals.
std::optional<int64_t> findStateOffset(StringRef global);

/// Merging stops at this many parameters, half of what a kernel can take.
constexpr int64_t kMostMergedParameters = 256;

/// On a launch whose blocks share the work among however many there are. It
/// then gets at most one for each multiprocessor. If the attribute is a number,
/// the grid is that many equal parts, and each is limited so.
constexpr StringLiteral kPersistentAttrName = "persistent";

/// On a launch that mostly waits for memory. It gets few enough registers for
/// two of its blocks to share a multiprocessor.
constexpr StringLiteral kWaitsAttrName = "waits";

struct LaunchShape {
  Value blocks;
  int64_t threads = kBlockThreads;
  int64_t sharedBytes = 0;
};

/// `body` gets the number of its block, and of its thread in that.
gpu::LaunchOp emitLaunch(ScalarBuilder &b, StringRef name,
                         const LaunchShape &shape,
                         function_ref<void(Value, Value)> body);

/// For a launch that learns its size only as its body is emitted.
void setSharedBytes(gpu::LaunchOp launch, int64_t bytes);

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

/// On the host. Declares the global too, so only a pass on the module may call
/// this.
Value getCounters(ScalarBuilder &b);

/// Where some blocks report that their work is done.
struct Arrival {
  Value counters, counter;
  /// How many report there.
  Value blocks;
  /// Of a word in shared memory that nothing else uses.
  int64_t flagOffset;
};

/// Runs `body` in the block that arrives last, which then sees what the others
/// have written. All threads of each block must execute this.
void whenLastToArrive(ScalarBuilder &b, const Arrival &arrival, Value thread,
                      function_ref<void()> body);

/// At most how many parameters a kernel needs for what `op` uses.
int64_t estimateParameters(Operation *op);

/// Whether `op` touches no device memory and launches nothing.
bool mayPrecedeEarlierLaunch(Operation *op);

/// Says that `op` is left with no parallelism.
void warnOfSingleThread(Operation *op);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_LAUNCHES_H
