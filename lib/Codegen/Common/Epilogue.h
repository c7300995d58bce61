//===- Epilogue.h - From the sums of a kernel to its result -----*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_EPILOGUE_H
#define QOPS_LIB_CODEGEN_COMMON_EPILOGUE_H

#include "Contraction.h"
#include "LaneEmitter.h"

namespace mlir::qops {

/// Emits `epilogue` on `sums`, given the already loaded elements of its
/// `inputs`.
Lanes applyEpilogue(LaneEmitter &emitter, const Epilogue &epilogue,
                    const Lanes &sums, ArrayRef<Lanes> inputs,
                    ArrayRef<Lanes> position);

/// The same, with its inputs read at `position`.
Lanes emitEpilogue(LaneEmitter &emitter, const Epilogue &epilogue,
                   const Lanes &sums, ArrayRef<Lanes> position);

/// `start`, unless it is null, plus `terms` at `position`.
Value addTerms(ScalarBuilder &b, LaneEmitter &emitter, Value start,
               ArrayRef<Term> terms, ArrayRef<Lanes> position);

/// Emits `epilogue` on the tensor `sums`, as a `linalg.generic`.
Value emitEpilogueAsLinalg(TensorBuilder &b, const Epilogue &epilogue,
                           Value sums, ArrayRef<Value> sizes);

/// If `rowDims` are consecutive indices of `access`, collapses those dimensions
/// and indexes them by the flat `row`. That saves delinearizing each row number
/// only to linearize it again.
void mergeRows(TensorBuilder &b, Access &access, ArrayRef<unsigned> rowDims,
               AffineExpr row);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_EPILOGUE_H
