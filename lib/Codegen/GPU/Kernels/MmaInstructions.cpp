//===- MmaInstructions.cpp - A warp's 16 x 8 x 32 product -----------------===//
//
// These are NVVM's ops, because `nvgpu.mma.sync` saturates and knows no `u8`.
//
//===----------------------------------------------------------------------===//

#include "MmaInstructions.h"

#include "Gemm.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::qops;

static void emitInstruction(ScalarBuilder &b, const GpuInstruction &instruction,
                            ByteSigns signs, ArrayRef<Value> input,
                            ArrayRef<Value> weights,
                            MutableArrayRef<Value> sums) {
  bool isFloat = instruction.operands != GpuOperands::Bytes;
  auto getType = [&](bool isSigned) {
    if (isFloat)
      return instruction.operands == GpuOperands::F16 ? NVVM::MMATypes::f16
                                                      : NVVM::MMATypes::bf16;
    return isSigned ? NVVM::MMATypes::s8 : NVVM::MMATypes::u8;
  };
  auto toRegisters = [&](ArrayRef<Value> words) {
    return llvm::map_to_vector(words, [&](Value word) -> Value {
      return instruction.operands == GpuOperands::F16
                 ? word
                 : LLVM::BitcastOp::create(b, b.getI32Type(), word);
    });
  };
  std::optional<NVVM::MMAIntOverflow> overflow;
  if (!isFloat)
    overflow = NVVM::MMAIntOverflow::wrapped;
  SmallVector<Value> lhs = toRegisters(input), rhs = toRegisters(weights);
  Type type = LLVM::LLVMStructType::getLiteral(
      b.getContext(), SmallVector<Type>(sums.size(), sums[0].getType()));
  Value result = NVVM::MmaOp::create(
      b, type, lhs, rhs, ArrayRef<Value>(sums),
      ArrayRef<int64_t>{instruction.rows, instruction.columns,
                        instruction.depth},
      /*b1Op=*/std::nullopt, overflow,
      std::array{getType(signs.input), getType(signs.weights)},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  for (auto [index, sum] : llvm::enumerate(sums))
    sum = LLVM::ExtractValueOp::create(b, result, static_cast<int64_t>(index));
}

void qops::emitMma(ScalarBuilder &b, const GpuInstruction &instruction,
                   ByteSigns signs, ArrayRef<Value> input,
                   ArrayRef<Value> weights, MutableArrayRef<Value> sums) {
  // An instruction may take only half of `k`, and then only half of the rows.
  int64_t bytes =
      getStorageBytes(getElementType(b.getContext(), instruction.operands));
  size_t depthParts = kMmaDepthBytes / (instruction.depth * bytes);
  size_t rowParts = kMmaRows / instruction.rows;
  size_t inputs = input.size() / (depthParts * rowParts),
         words = weights.size() / depthParts, results = sums.size() / rowParts;
  for (size_t k : llvm::seq(depthParts))
    for (size_t row : llvm::seq(rowParts))
      emitInstruction(b, instruction, signs,
                      input.slice((k * rowParts + row) * inputs, inputs),
                      weights.slice(k * words, words),
                      sums.slice(row * results, results));
}

Value qops::emitDp4a(ScalarBuilder &b, ByteSigns signs, Value input,
                     Value weights, Value sum) {
  auto getSign = [&](bool isSigned) {
    return b.getAttr<NVVM::DotAccumulateTypeAttr>(
        isSigned ? NVVM::DotAccumulateType::SIGNED
                 : NVVM::DotAccumulateType::UNSIGNED);
  };
  auto toBytes = [&](Value word) -> Value {
    return LLVM::BitcastOp::create(b, VectorType::get(4, b.getI8Type()), word);
  };
  return NVVM::DotAccumulate4WayOp::create(
      b, sum.getType(), toBytes(input), getSign(signs.input), toBytes(weights),
      getSign(signs.weights), sum);
}
