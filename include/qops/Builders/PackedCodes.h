//===- PackedCodes.h - Codes narrower than a byte ---------------*- C++ -*-===//

#ifndef QOPS_BUILDERS_PACKEDCODES_H
#define QOPS_BUILDERS_PACKEDCODES_H

#include "qops/Builders/TensorBuilder.h"

namespace mlir::qops {

/// The low `bits` of each byte of `codes`, side by side along the last
/// dimension, low bits first. They must fill whole bytes.
Value packCodes(TensorBuilder &b, Value codes, unsigned bits);

/// The code of `bits` that starts at bit `shift` of `byte`. Both it and `shift`
/// are `i32`.
Value unpackCode(ScalarBuilder &b, Value byte, Value shift, unsigned bits,
                 bool isSigned);

} // namespace mlir::qops

#endif // QOPS_BUILDERS_PACKEDCODES_H
