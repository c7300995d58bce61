//===- Epilogue.h - From the sums of a kernel to its result -----*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_EPILOGUE_H
#define QOPS_LIB_CODEGEN_COMMON_EPILOGUE_H

#include "Contraction.h"
#include "LaneEmitter.h"

namespace mlir::qops {

/// What `epilogue` makes of `sums`, given the elements of its `inputs`.
Lanes applyEpilogue(LaneEmitter &emitter, const Epilogue &epilogue,
                    const Lanes &sums, ArrayRef<Lanes> inputs,
                    ArrayRef<Lanes> position);

/// The same, with its inputs read at `position`.
Lanes emitEpilogue(LaneEmitter &emitter, const Epilogue &epilogue,
                   const Lanes &sums, ArrayRef<Lanes> position);

/// `start`, unless it is null, plus `terms` at `position`.
Value addTerms(ScalarBuilder &b, LaneEmitter &emitter, Value start,
               ArrayRef<Term> terms, ArrayRef<Lanes> position);

/// What `epilogue` makes of the tensor `sums`, as a `linalg.generic`.
Value emitEpilogueAsLinalg(TensorBuilder &b, const Epilogue &epilogue,
                           Value sums, ArrayRef<Value> sizes);

/// Indexes a buffer by the flat `row`, if `rowDims` index it side by side. That
/// saves taking each row apart only to put it together again.
void mergeRows(TensorBuilder &b, Access &access, ArrayRef<unsigned> rowDims,
               AffineExpr row);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_EPILOGUE_H
