//===- DotInstructions.h - One step of a contraction ------------*- C++ -*-===//
//
// A step is first emitted as a plain `vector.contract` with an attribute that
// names an instruction, and later replaced by that instruction. The name
// affects only speed: lowered by upstream, the op gives the same sums.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_TOLLVM_DOTINSTRUCTIONS_H
#define QOPS_LIB_CODEGEN_CPU_TOLLVM_DOTINSTRUCTIONS_H

#include "qops/Builders/ScalarBuilder.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

Type getElementType(Builder &b, DotOperands operands);

/// The bits of the short vector `piece`, in each element of `type`.
Value broadcastWord(ScalarBuilder &b, Value piece, VectorType type);

/// `sums[n] + sum(x[i][k] * w[i][n][k])`, from flat vectors. Several steps `i`
/// are one group of a saturating instruction.
Value emitDot(ScalarBuilder &b, const DotInstruction &dot, ArrayRef<Value> x,
              ArrayRef<Value> w, Value sums);

/// `sums[n] + sum(x[i][n][k] * w[i][n][k])`, in which each lane has inputs of
/// its own. `dot` takes signed weights. With a saturating one, `sums` may have
/// 16 bits, and then take two products each.
Value emitLanewiseDot(ScalarBuilder &b, const DotInstruction &dot,
                      ArrayRef<Value> x, ArrayRef<Value> w, Value sums);

/// `sums[m][n] + sum(x[m][k] * w[n][k])`, from flat vectors, for a `dot` that
/// takes several rows.
Value emitMatrixDot(ScalarBuilder &b, const DotInstruction &dot, Value x,
                    Value w, Value sums);

/// Makes every lanewise dot that uses `weights`, a `vector.load` from a flat
/// buffer, take them as a memory operand. That frees a register, and so keeps
/// LLVM from spilling an accumulator.
void markAsMemoryOperand(Value weights);

/// The LLVM pointer to an element of a flat `buffer` that has no offset.
Value getAddress(ScalarBuilder &b, Value buffer, Value index);

/// Replaces what `emitDot` made under `root`. With `emulate`, by portable code
/// that does what the instruction does, saturation included.
void selectDots(Operation *root, const CpuTarget &target, bool emulate);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TOLLVM_DOTINSTRUCTIONS_H
