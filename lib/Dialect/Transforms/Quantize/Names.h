//===- Names.h - What users call ops and tensors ----------------*- C++ -*-===//
//
// An op or an argument is called what its location says: `loc("conv1")`. One
// without such a name is `conv2d#1` or `arg#1`, and a repeat `conv1#2`. A
// tensor has its producer's name. A layer's activation counts as part of it, so
// that "conv1" is the same tensor before and after the two are fused.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_NAMES_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_NAMES_H

#include "mlir/IR/BuiltinOps.h"
#include "qops/Dialect/IR/Ops.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::qops {

/// Whether `op` is a relu or relu6 and the only user of an arithmetic op.
bool isLayerActivation(Operation *op);

/// Whether `value` is a constant, or only moves or rounds the elements of one.
bool isMadeFromConstant(Value value);

/// Names the tensors that quantizing could round, in program order. A name that
/// had to be made up is put in the location, so that it outlasts rewriting.
llvm::MapVector<Value, StringAttr> nameTensors(Operation *root);

/// The names in `op`'s location, outermost first.
SmallVector<StringRef> getNames(Operation *op);

/// Marks the ops that `names` stand for. The mark holds the name, since printed
/// IR may have lost the location by the time that the pass runs again.
LogicalResult markExcluded(ModuleOp module, ArrayRef<std::string> names);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_NAMES_H
