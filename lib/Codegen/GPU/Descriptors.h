//===- Descriptors.h - Memrefs from device addresses ------------*- C++ -*-===//
//
// The unrealized casts that these helpers emit cancel against those of
// upstream's conversions.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_DESCRIPTORS_H
#define QOPS_LIB_CODEGEN_GPU_DESCRIPTORS_H

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

/// A memref's offset, sizes and strides, as `index` values.
struct MemRefLayout {
  /// The layout of a dense row-major buffer.
  static MemRefLayout getDense(ScalarBuilder &b, ArrayRef<Value> sizes) {
    MemRefLayout layout{b.index(0), llvm::to_vector(sizes), {}};
    for (size_t dim : llvm::seq(sizes.size()))
      layout.strides.push_back(b.product(sizes.drop_front(dim + 1)));
    return layout;
  }

  Value offset;
  SmallVector<Value> sizes, strides;
};

inline Value castTo(ScalarBuilder &b, Type type, Value value) {
  return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

inline Value makeMemRef(ScalarBuilder &b, const LLVMTypeConverter &converter,
                        MemRefType type, Value pointer,
                        const MemRefLayout &layout) {
  auto toWord = [&](Value index) { return b.convert(index, b.getI64Type()); };
  Location loc = b.getLoc();
  auto descriptor =
      MemRefDescriptor::poison(b, loc, converter.convertType(type));
  descriptor.setAllocatedPtr(b, loc, pointer);
  descriptor.setAlignedPtr(b, loc, pointer);
  descriptor.setOffset(b, loc, toWord(layout.offset));
  for (auto [dim, size, stride] :
       llvm::enumerate(layout.sizes, layout.strides)) {
    descriptor.setSize(b, loc, dim, toWord(size));
    descriptor.setStride(b, loc, dim, toWord(stride));
  }
  return castTo(b, type, descriptor);
}

inline MemRefDescriptor getDescriptor(ScalarBuilder &b,
                                      const LLVMTypeConverter &converter,
                                      Value memref) {
  return MemRefDescriptor(
      castTo(b, converter.convertType(memref.getType()), memref));
}

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_DESCRIPTORS_H
