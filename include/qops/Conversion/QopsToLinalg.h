//===- QopsToLinalg.h - The lowering to linalg, as patterns -----*- C++ -*-===//
//
// What `--qops-lower-to-linalg` is made of, for a conversion that also lowers
// other ops on quantized tensors. Its pass needs the dialects that ours does:
//
//   createLowerToLinalgPass()->getDependentDialects(registry);
//
// Set `ConversionConfig::foldingMode` to `Never`, or upstream's folders erase a
// `quant.qcast` and `quant.dcast` pair, which changes bits.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_CONVERSION_QOPSTOLINALG_H
#define QOPS_CONVERSION_QOPSTOLINALG_H

#include "mlir/Transforms/DialectConversion.h"

namespace mlir::qops {

/// Converts a quantized tensor to the builtin tensors that it is at a function
/// boundary, and keeps every other type. Where a partial conversion stops, an
/// `unrealized_conversion_cast` joins the two forms.
class QopsTypeConverter : public TypeConverter {
public:
  QopsTypeConverter();
};

struct QopsToLinalgOptions {
  /// Whether a `cf.assert` checks what only the data can show.
  bool emitChecks = true;
  /// A check that is known to fail emits an error, and its op stays. With this,
  /// the op is lowered and this is set instead, so that there is one error.
  bool *sawFailingCheck = nullptr;
  /// Whether a check with run-time values in its message is a `qops.assert`,
  /// which the conversion's target must then allow.
  bool keepCheckValues = false;
  /// Whether blocked products and attention become `qkernel` ops, which only
  /// our code generation takes further.
  bool keepKernelOps = false;
  /// Whether an embedding bag is summed in a way that is safe for any data, and
  /// checked afterwards.
  bool checkBagsLast = false;
};

/// Adds patterns for qops and `quant` ops, and for the `func`, `scf` and
/// `tensor` ops that carry quantized values. `converter` is, or extends, a
/// `QopsTypeConverter`.
void populateQopsToLinalgPatterns(const TypeConverter &converter,
                                  RewritePatternSet &patterns,
                                  const QopsToLinalgOptions &options = {});

/// Whether `op` is no qops op and has no quantized type, and so is legal.
bool isLoweredToLinalg(Operation *op);

} // namespace mlir::qops

#endif // QOPS_CONVERSION_QOPSTOLINALG_H
