//===- AllocationSizes.cpp - Sizes that cannot wrap around ----------------===//
//
// Upstream sizes a `memref<?x?xf32>` in wrapping arithmetic, so that 2^31 rows
// of 2^31 columns would get no bytes, and be written to all the same:
//
//   %count = mul %rows, %columns
//   %bytes = ptrtoint (getelementptr float, null, %count)
//   call @_mlir_memref_to_llvm_alloc(%bytes + padding)
//
// We redo the product with saturation, and allocate that if it is too large, so
// that the allocation fails.
//
//===----------------------------------------------------------------------===//

#include "AllocationSizes.h"

#include "llvm/IR/IRBuilder.h"

using namespace llvm;

/// The `getelementptr` under the padding of `size`; null for a constant size.
static GetElementPtrInst *findSizeOf(Value *size) {
  if (auto *padding = dyn_cast<BinaryOperator>(size))
    return findSizeOf(padding->getOperand(0));
  auto *cast = dyn_cast<PtrToIntInst>(size);
  return cast ? dyn_cast<GetElementPtrInst>(cast->getOperand(0)) : nullptr;
}

/// `product` times each factor of `count`, or the largest unsigned number.
static Value *multiply(IRBuilder<> &builder, Value *product, Value *count) {
  auto *factors = dyn_cast<BinaryOperator>(count);
  if (factors && factors->getOpcode() == Instruction::Mul)
    return multiply(builder, multiply(builder, product, factors->getOperand(0)),
                    factors->getOperand(1));
  return builder.CreateIntrinsic(Intrinsic::umul_fix_sat, count->getType(),
                                 {product, count, builder.getInt32(0)});
}

void mlir::qops::saturateAllocationSizes(Module &module) {
  for (StringRef name :
       {"_mlir_memref_to_llvm_alloc", "_mlir_memref_to_llvm_aligned_alloc"}) {
    Function *allocate = module.getFunction(name);
    if (!allocate)
      continue;
    for (User *user : allocate->users()) {
      auto *call = dyn_cast<CallInst>(user);
      if (!call)
        continue;
      Use &size = call->getArgOperandUse(call->arg_size() - 1);
      GetElementPtrInst *sizeOf = findSizeOf(size);
      if (!sizeOf)
        continue;
      IRBuilder<> builder(call);
      llvm::Value *bytes =
          multiply(builder,
                   builder.getInt64(module.getDataLayout().getTypeAllocSize(
                       sizeOf->getSourceElementType())),
                   sizeOf->getOperand(1));
      size = builder.CreateSelect(builder.CreateIsNeg(bytes), bytes, size);
    }
  }
}
