//===- FoldParams.cpp - Constant and parameter folding --------------------===//
//
//   %s, %z = qops.choose_params %constant storage = i8
//   %w = qops.quantize %constant params(%s, %z)  : ... -> !qops.dynamic<i8>
//   %y = qops.fully_connected %x, %w params(%constant_s, %constant_z)
//   %r = qops.relu %y                            : ... -> !qops.dynamic<u8>
//
// becomes
//
//   %w = quant.scast %constant_bytes             : ... to !quant.uniform<i8>
//   %r = qops.fully_connected %x, %w activation = relu
//                                                : ... -> !quant.uniform<u8>
//
//===----------------------------------------------------------------------===//

#include "Dialect/Transforms/Rewriting.h"
#include "Folding.h"
#include "qops/Dialect/IR/NarrowFloats.h"
#include "qops/Dialect/Transforms/Passes.h"

namespace mlir::qops {
#define GEN_PASS_DEF_FOLDPARAMSPASS
#include "qops/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

namespace {
struct FoldParams final : qops::impl::FoldParamsPassBase<FoldParams> {
  using Base::Base;

  void runOnOperation() final {
    widenFloats(getOperation());
    SmallVector<void (*)(func::FuncOp, FoldRound &)> steps = {
        foldConstants, makeTypesStatic, removeRedundantOps, foldBiases};
    if (zeroPoints)
      steps.push_back(foldZeroPoints);
    SmallVector<func::FuncOp> functions;
    getOperation().walk(
        [&](func::FuncOp function) { functions.push_back(function); });
    auto eraseDeadOps = [&] {
      for (func::FuncOp function : functions)
        eraseWithDeadProducers(getOpsInOrder(function));
    };

    PassReport report(*this, remarks);
    Provenance provenance;
    for (bool isSettled = false; !isSettled;) {
      eraseDeadOps();
      FoldRound round{provenance, report};
      for (auto step : steps)
        for (func::FuncOp function : functions)
          step(function, round);
      isSettled = !round.hasChanged;
      if (isSettled)
        for (auto &[op, reason] : round.declined)
          report.remark(op, reason);
    }
    eraseDeadOps();
  }
};
} // namespace
