//===- CudaChip.cpp - GPUs and their instructions -------------------------===//

#include "qops/Target/CudaChip.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir::qops;

constexpr int64_t kKiB = 1024;

/// Blocks stay within 99 KiB even where there is more, because every later chip
/// has that much and so can run the same PTX. The boards are the T4, A100, A10,
/// L4 and H100; without `wgmma` the last reaches about 60% of its peak.
/// `sm_90a` is the H100 with `wgmma`, and only its own name chooses it.
constexpr CudaChip kChips[] = {
    {"sm_75", 75, 65, 64 * kKiB, 64 * kKiB, 40, 1024, 24},
    {"sm_80", 80, 70, 164 * kKiB, 99 * kKiB, 108, 2048, 32},
    {"sm_86", 86, 71, 100 * kKiB, 99 * kKiB, 72, 1024, 20},
    {"sm_89", 89, 78, 100 * kKiB, 99 * kKiB, 58, 1024, 20},
    {"sm_90a", 90, 84, 228 * kKiB, 99 * kKiB, 132, 2560, 28},
    {"sm_90", 90, 78, 228 * kKiB, 99 * kKiB, 132, 2560, 28},
};

/// For each kind of operands, the best instruction comes first.
constexpr GpuInstruction kGpuInstructions[] = {
    // name, operands, capability, rows, columns, depth
    {"mma.m16n8k32.i8", GpuOperands::Bytes, 80, 16, 8, 32},
    {"mma.m8n8k16.i8", GpuOperands::Bytes, 75, 8, 8, 16},
    {"mma.m16n8k16.f16", GpuOperands::F16, 80, 16, 8, 16},
    {"mma.m16n8k8.f16", GpuOperands::F16, 75, 16, 8, 8},
    {"mma.m16n8k16.bf16", GpuOperands::BF16, 80, 16, 8, 16},
    {"wgmma.m64k32.i8", GpuOperands::Bytes, 90, 64, 8, 32},
    {"dp4a", GpuOperands::Bytes, 61, 1, 1, 4},
    {"fma", GpuOperands::F32, 20, 1, 1, 1},
};

/// No later chip has `wgmma`, so PTX keeps it for the target that ends in `a`.
static bool hasInstruction(const CudaChip &chip, const GpuInstruction &row) {
  return row.capability <= chip.capability &&
         (!row.name.starts_with("wgmma") || chip.name.ends_with("a"));
}

const GpuInstruction *CudaChip::getInstruction(GpuOperands operands,
                                               bool isMma) const {
  for (const GpuInstruction &row : kGpuInstructions)
    if (hasInstruction(*this, row) && row.operands == operands &&
        row.isMma() == isMma)
      return &row;
  return nullptr;
}

const GpuInstruction *CudaChip::findInstruction(llvm::StringRef name) const {
  for (const GpuInstruction &row : kGpuInstructions)
    if (hasInstruction(*this, row) && row.name == name)
      return &row;
  return nullptr;
}

llvm::Expected<CudaChip> CudaChip::lookup(llvm::StringRef name) {
  for (const CudaChip &chip : kChips)
    if (chip.name == name)
      return chip;
  llvm::StringRef digits = name;
  int capability = 0;
  if (digits.consume_front("sm_") && !digits.getAsInteger(10, capability))
    for (const CudaChip &chip : llvm::reverse(kChips))
      if (chip.capability <= capability)
        return chip;
  auto names = llvm::map_range(kChips, std::mem_fn(&CudaChip::name));
  return llvm::createStringError("unsupported chip '" + name + "', expected " +
                                 llvm::join(names, ", ") + " or a newer one");
}
