//===- WarpgroupOps.cpp - `wgmma` and `setmaxnreg` ------------------------===//
//
// Four warps multiply 64 rows of A by n rows of B, with 32 bytes of k in each,
// from shared memory. Each warp takes 16 rows, and holds their sums as n / 8
// `mma`s would. A descriptor says where an operand is:
//
//   bits  0 - 13   its address / 16
//   bits 32 - 45   the bytes from one group of 8 rows to the next / 16
//   bits 49 - 51   an offset into the pattern of the swizzle
//   bits 62 - 63   the swizzle: 1 for rows of 128 bytes, 2 for 64, 3 for 32
//
// The sums are computed at once, but neither they nor the operands may be
// touched until the wait.
//
//===----------------------------------------------------------------------===//

#include "Request.h"
#include "Statement.h"
#include "TensorMap.h"

using namespace mlir::qops::sim;

constexpr unsigned kWarpRows = 16, kMostColumns = 256, kRowBytes = 32;
constexpr uint32_t kBlockRegisters = 65536;

using MatrixRow = std::array<int16_t, kRowBytes>;

static bool gatherWarpgroup(Warp &warp) {
  if (!warp.gatherAll())
    return false;
  unsigned end = (warp.index / kWarpgroupWarps + 1) * kWarpgroupWarps;
  if (warp.mask != kAllLanes ||
      end * kWarpSize > getVolume(warp.block.launch.block))
    warp.fault(Result::IllegalInstruction, getFirstLane(warp.mask),
               "this instruction needs all 128 threads of a warpgroup");
  return true;
}

static void readMatrix(Warp &warp, Operand operand, Type type, unsigned first,
                       unsigned count, MatrixRow *rows) {
  Lanes<uint64_t> descriptors = warp.read(operand);
  uint64_t descriptor = descriptors[0];
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    if (descriptors[lane] != descriptor)
      warp.fault(Result::IllegalInstruction, lane,
                 "its matrix descriptor is not that of lane 0");
  auto getBytes = [&](int bit) {
    return uint32_t(descriptor >> bit & 0x3FFF) * kChunkBytes;
  };
  uint32_t start = getBytes(0), stride = getBytes(32),
           span = 256 >> (descriptor >> 62), pattern = kSwizzleRows * span;
  if (descriptor >> 62 == 0 || descriptor >> 49 & 7 || stride % pattern ||
      start % kRowBytes || start % pattern >= span)
    warp.fault(Result::NotSupported, 0,
               "a matrix must be swizzled, and each group of 8 rows must start "
               "the pattern; other descriptors are not simulated");

  Use use = {Access::MatrixRead,
             uint8_t(warp.index),
             {warp.block.getTensorCores(warp), warp.products.committed + 1}};
  int16_t sign = type.isSigned() ? 0x80 : 0;
  for (unsigned row = first; row < first + count; ++row, ++rows)
    for (unsigned k = 0; k < kRowBytes; k += kChunkBytes) {
      uint32_t address =
          start + row / kSwizzleRows * stride + row % kSwizzleRows * span + k;
      const uint8_t *chunk =
          accessShared(warp, 0, use, swizzle(address, span), kChunkBytes);
      for (unsigned byte = 0; byte < kChunkBytes; ++byte)
        (*rows)[k + byte] = (chunk[byte] ^ sign) - sign;
    }
}

/// `type` is that of A and `sourceType` that of B.
static void executeWgmma(Warp &warp, const Instruction &instruction) {
  if (!gatherWarpgroup(warp))
    return;
  if (!warp.products.isFenced)
    warp.fault(Result::IllegalInstruction, 0,
               "the first wgmma needs a wgmma.fence before it");
  warp.count(&IssueCounters::mma);
  const std::vector<Operand> &sums = instruction.sums;
  MatrixRow rows[kWarpRows], columns[kMostColumns];
  readMatrix(warp, instruction.operands[0], instruction.type,
             warp.index % kWarpgroupWarps * kWarpRows, kWarpRows, rows);
  readMatrix(warp, instruction.operands[1], instruction.sourceType, 0,
             2 * sums.size(), columns);
  const Row &accumulates = warp.getRow(instruction.operands[2]);
  for (unsigned index = 0; index < sums.size(); ++index) {
    Row results = warp.getRow(sums[index]);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const MatrixRow &row = rows[lane / 4 + index / 2 % 2 * 8],
                      &column =
                          columns[index / 4 * 8 + lane % 4 * 2 + index % 2];
      int32_t sum = 0;
      // Unrolled, this would not become a dot product of vectors.
#pragma GCC unroll 1
      for (unsigned k = 0; k < kRowBytes; ++k)
        sum += row[k] * column[k];
      results[lane] = (results[lane] & accumulates[lane]) + sum;
    }
    warp.write(sums[index], results);
    warp.products.groupOfRow[sums[index].row] = warp.products.committed + 1;
  }
  warp.products.latest = warp.products.committed + 1;
}

static void executeWgmmaFence(Warp &warp, const Instruction &) {
  if (gatherWarpgroup(warp))
    warp.products.isFenced = true;
}

static void executeCommitProducts(Warp &warp, const Instruction &) {
  if (!gatherWarpgroup(warp))
    return;
  ++warp.products.committed;
  warp.block.hasProgressed = true;
}

/// The first offset is how many of the latest groups may stay pending. A group
/// is over for all four warps at once: CUTLASS lets one thread release a stage
/// for them all.
static void executeWaitForProducts(Warp &warp, const Instruction &instruction) {
  if (!gatherWarpgroup(warp) ||
      warp.products.committed <= instruction.offsets[0])
    return;
  uint32_t group = warp.products.committed - instruction.offsets[0];
  const Warp *members =
      &warp.block.warps[warp.index - warp.index % kWarpgroupWarps];
  for (unsigned member = 0; member < kWarpgroupWarps; ++member)
    if (members[member].products.committed < group)
      return warp.retry();
  warp.products.completed = std::max(warp.products.completed, group);
  warp.clock.see({warp.block.getTensorCores(warp), group});
}

static void executeSetRegisters(Warp &warp, const Instruction &instruction) {
  if (!gatherWarpgroup(warp))
    return;
  warp.registers = instruction.offsets[0];
  uint32_t total = 0;
  for (const Warp &other : warp.block.warps)
    total += other.registers * kWarpSize;
  if (total <= kBlockRegisters)
    return;
  // It waits for others to give some back.
  warp.registers = 0;
  warp.retry();
}

static Handler decodeWgmma(Statement &s) {
  Instruction &instruction = s.instruction;
  s.takeType("s32");
  instruction.type = s.takeType("s8 u8");
  instruction.sourceType = s.takeType("s8 u8");
  if (instruction.type.kind != instruction.sourceType.kind)
    s.require(90, 84);
  unsigned columns = 2 * s.peekLength();
  if (columns > kMostColumns || columns % (columns < 32 ? 8 : 16) ||
      !s.take(concat("m64n", columns, "k32")))
    s.reject("has an unsupported shape, or not its number of sums");
  s.addSums(columns / 2, {Type::Signed, 32});
  if (s.isAt("{"))
    s.reject("is supported with A in shared memory only");
  s.addSource({Type::Bits, 64});
  s.addSource({Type::Bits, 64});
  s.addSource(kPredicate);
  return executeWgmma;
}

Handler mlir::qops::sim::decodeWarpgroup(Statement &s) {
  if (!s.is("wgmma setmaxnreg"))
    return nullptr;
  Instruction &instruction = s.instruction;
  s.requireHopper();
  instruction.isConvergent = true;
  s.expectOneOf("sync");
  s.expectOneOf("aligned");
  if (s.is("setmaxnreg")) {
    s.expectOneOf("inc dec");
    s.takeType("u32");
    int64_t count = instruction.offsets[0] = s.takeCount();
    if (count < 24 || count > 256 || count % 8)
      s.reject("needs a multiple of 8 from 24 to 256");
    return executeSetRegisters;
  }
  if (s.take("fence"))
    return executeWgmmaFence;
  if (s.take("commit_group"))
    return executeCommitProducts;
  if (s.take("wait_group")) {
    instruction.offsets[0] = s.takeCount();
    return executeWaitForProducts;
  }
  s.expectOneOf("mma_async");
  return decodeWgmma(s);
}
