//===- AmxInstructions.h - What the amx dialect leaves to us ----*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_TOLLVM_AMXINSTRUCTIONS_H
#define QOPS_LIB_CODEGEN_CPU_TOLLVM_AMXINSTRUCTIONS_H

#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

/// Asks Linux for the tiles, as each kernel must before it starts.
void allowTiles(ScalarBuilder &b);

/// Lets the first cache drop what `tile`, an `amx.tile_load` from the start of
/// a flat buffer, has read.
void markAsStreamed(Value tile);

/// Gives the marked loads under `root` their instruction. With `emulate`, the
/// `amx` ops of our kernels become portable loops that read the same memory.
void selectTileInstructions(Operation *root, bool emulate);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TOLLVM_AMXINSTRUCTIONS_H
