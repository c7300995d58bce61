//===- Offline.cpp - Quantizing constants at compile time -----------------===//

#include "Offline.h"

#include "Dialect/Transforms/Rewriting.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "qops/Numerics/Rows.h"
#include "qops/Reference/StaticParams.h"

using namespace mlir;
using namespace mlir::qops;

Quantization qops::chooseQuantization(MLIRContext *context,
                                      ArrayRef<numerics::RealRange> ranges,
                                      numerics::Scheme scheme,
                                      std::optional<int64_t> axis) {
  Quantization q = *Quantization::of(DynamicType::get(
      context, scheme.isSigned ? Storage::I8 : Storage::U8, axis));
  q.isDynamic = false;
  for (numerics::RealRange range : ranges) {
    numerics::AffineParams params = numerics::chooseParams(range, scheme);
    q.scales.push_back(params.scale);
    q.zeroPoints.push_back(params.zeroPoint);
  }
  return q;
}

static Value createQuantized(ImplicitLocOpBuilder &b, RankedTensorType type,
                             const std::vector<uint8_t> &bytes) {
  auto storage = cast<RankedTensorType>(getPartTypes(type)[0]);
  Value constant = arith::ConstantOp::create(
      b, getConstantAttr(storage, asBytes(bytes), "quantized"));
  return joinParts(b, type, constant);
}

Value qops::quantizeConstant(ImplicitLocOpBuilder &b, Value constant,
                             numerics::Scheme scheme,
                             std::optional<int64_t> axis) {
  auto type = cast<RankedTensorType>(constant.getType());
  ConstantData data = *getConstantStorage(constant);
  ArrayRef<float> values = data.getElements<float>();
  if (values.empty())
    axis.reset();
  // The slices take turns, with `length` consecutive values each.
  size_t slices = axis ? type.getDimSize(*axis) : 1;
  size_t length = axis ? llvm::product_of(type.getShape().drop_front(*axis + 1))
                       : values.size();

  SmallVector<numerics::RealRange> ranges(slices);
  for (size_t run = 0; run * length < values.size(); ++run)
    ranges[run % slices].include(&values[run * length], length);
  Quantization q = chooseQuantization(b.getContext(), ranges, scheme, axis);

  std::vector<uint8_t> codes(values.size());
  numerics::CodeRange range = getCodeRange(q);
  for (size_t run = 0; run * length < values.size(); ++run) {
    numerics::AffineParams params = getAffineParams(q, run % slices);
    for (size_t i = run * length; i < (run + 1) * length; ++i)
      codes[i] = numerics::quantize(values[i], params, range);
  }
  return createQuantized(b, type.clone(q.getElementType(b.getContext())),
                         codes);
}

Value qops::quantizeTable(ImplicitLocOpBuilder &b, Value constant,
                          RowwiseType rows) {
  RankedTensorType type =
      cast<RankedTensorType>(constant.getType()).clone(rows);
  auto storage = cast<RankedTensorType>(getPartTypes(type)[0]);
  ConstantData data = *getConstantStorage(constant);
  size_t width = type.getShape().back(), stride = storage.getShape().back();
  numerics::RowCodec codec = {rows.getBits(), rows.isFused(), width};

  std::vector<uint8_t> bytes(storage.getNumElements());
  for (size_t row = 0; row * stride < bytes.size(); ++row) {
    uint8_t *codes = &bytes[row * stride];
    if (codec.quantize(data.getElements<float>().data() + row * width, codes,
                       codes + stride - rows.getTrailerBytes()) !=
        numerics::RowStatus::Ok)
      return {};
  }
  return createQuantized(b, type, bytes);
}
