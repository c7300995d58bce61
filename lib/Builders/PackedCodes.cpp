//===- PackedCodes.cpp - Codes narrower than a byte -----------------------===//

#include "qops/Builders/PackedCodes.h"

using namespace mlir;
using namespace mlir::qops;

Value qops::packCodes(TensorBuilder &b, Value codes, unsigned bits) {
  int64_t perByte = 8 / bits;
  if (perByte == 1)
    return codes;
  Sizes sizes = b.sizes(codes);
  sizes.back() = b.div(sizes.back(), perByte);
  SmallVector<Access> slots(perByte, b.each(codes));
  for (auto [slot, access] : llvm::enumerate(slots))
    access.indices.back() = access.indices.back() * perByte + slot;
  return b.map(sizes, b.getI8Type(), slots, [&](ValueRange v) {
    Value byte = b.like(v[0], 0);
    for (auto [slot, code] : llvm::enumerate(v)) {
      Value low = b.both(code, b.like(code, (1 << bits) - 1));
      byte = b.either(
          b.createOrFold<arith::ShLIOp>(low, b.like(code, slot * bits)), byte);
    }
    return byte;
  });
}

Value qops::unpackCode(ScalarBuilder &b, Value byte, Value shift, unsigned bits,
                       bool isSigned) {
  if (bits == 8)
    return b.convert(byte, b.getI32Type(), isSigned);
  Value wide = b.convert(byte, b.getI32Type(), /*isSigned=*/false);
  Value code = b.both(b.createOrFold<arith::ShRUIOp>(wide, shift),
                      b.i32((1 << bits) - 1));
  if (!isSigned)
    return code;
  Value sign = b.i32(1 << (bits - 1));
  return b.sub(b.createOrFold<arith::XOrIOp>(code, sign), sign);
}
