//===- AmxInstructions.h - What the amx dialect leaves to us ----*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_TOLLVM_AMXINSTRUCTIONS_H
#define QOPS_LIB_CODEGEN_CPU_TOLLVM_AMXINSTRUCTIONS_H

#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

/// Emits the call that asks Linux for permission to use AMX tiles, as each
/// kernel must before it starts.
void allowTiles(ScalarBuilder &b);

/// Marks `tile`, an `amx.tile_load` from the start of a flat buffer, as
/// non-temporal: the L1 cache need not keep what it reads.
void markAsStreamed(Value tile);

/// Replaces the marked loads under `root` by `tileloaddt1`. With `emulate`, the
/// `amx` ops of our kernels become portable loops that read the same memory.
void selectTileInstructions(Operation *root, bool emulate);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TOLLVM_AMXINSTRUCTIONS_H
