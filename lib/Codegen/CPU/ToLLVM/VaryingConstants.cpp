//===- VaryingConstants.cpp - Kernels that differ in numbers only ---------===//
//
// Layers of one shape often differ in their zero points and bounds. Those
// decide which instructions requantize, so such layers cannot share a kernel
// from the start. They can once the instructions are chosen.
//
//===----------------------------------------------------------------------===//

#include "VaryingConstants.h"

#include "Codegen/Common/OpRun.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

#include <map>

using namespace mlir;
using namespace mlir::qops;

static SplatElementsAttr getSplat(Value value) {
  SplatElementsAttr splat;
  matchPattern(value, m_Constant(&splat));
  return splat;
}

/// Whether LLVM gains nothing from knowing the value, as it would from that of
/// a shift, a mask or a divisor.
static bool isPlainOperand(OpOperand &use) {
  return isa<VectorType>(use.get().getType()) && getSplat(use.get()) &&
         isa<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::MaxSIOp,
             arith::MinUIOp, arith::MaxUIOp, LLVM::SAddSat, arith::AddFOp,
             arith::MulFOp, math::FmaOp, arith::CmpFOp, arith::SelectOp>(
             use.getOwner());
}

static void extractFrom(const EqualRuns &equal, DenseSet<Value> &scalars) {
  // Two inputs get one broadcast if they have one value in each loop.
  std::map<std::vector<const void *>, SmallVector<Value>> broadcasts;
  for (auto [position, first] : llvm::enumerate(equal.front()->getInputs())) {
    if (!isPlainOperand(*first))
      continue;
    SmallVector<OpOperand *> uses;
    std::vector<const void *> values;
    for (const OpRun *run : equal) {
      uses.push_back(run->getInputs()[position]);
      values.push_back(getSplat(uses.back()->get()).getAsOpaquePointer());
    }
    if (llvm::all_equal(values))
      continue;
    SmallVector<Value> &vectors = broadcasts[values];
    if (vectors.empty())
      for (auto [run, use] : llvm::zip_equal(equal, uses)) {
        auto loop = cast<scf::ForallOp>(run->getOps().front());
        ImplicitLocOpBuilder b(loop.getLoc(), loop);
        Value scalar = arith::ConstantOp::create(
            b, getSplat(use->get()).getSplatValue<TypedAttr>());
        scalars.insert(scalar);
        b.setInsertionPointToStart(loop.getBody());
        vectors.push_back(
            vector::BroadcastOp::create(b, use->get().getType(), scalar));
      }
    for (auto [use, vector] : llvm::zip_equal(uses, vectors))
      use->set(vector);
  }
}

DenseSet<Value> qops::extractVaryingConstants(ArrayRef<scf::ForallOp> loops) {
  std::vector<OpRun> runs;
  for (scf::ForallOp loop : loops)
    runs.emplace_back(loop.getOperation(), isPlainOperand);
  DenseSet<Value> scalars;
  for (const EqualRuns &equal : findEqualRuns(runs))
    extractFrom(equal, scalars);
  return scalars;
}
