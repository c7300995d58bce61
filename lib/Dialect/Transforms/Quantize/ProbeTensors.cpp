//===- ProbeTensors.cpp - Return the named tensors too --------------------===//
//
//   %0 = qops.conv2d %x, %w loc("conv1")
//   return %y            =>    return %y, %x, %0, bytes(["arg#1", "conv1"])
//
// The names are a result, so that any way of calling the function gets them.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Transforms/Qdq/Matchers.h"
#include "Dialect/Transforms/Rewriting.h"
#include "Names.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "qops/Dialect/IR/Constants.h"
#include "qops/Dialect/IR/NarrowFloats.h"
#include "qops/Dialect/Transforms/Caches.h"
#include "qops/Dialect/Transforms/Passes.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace mlir::qops {
#define GEN_PASS_DEF_PROBETENSORSPASS
#include "qops/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

constexpr StringLiteral kProbedAttrName = "qops.probed";

static RankedTensorType getFloatType(Value tensor) {
  return cast<RankedTensorType>(tensor.getType())
      .clone(Float32Type::get(tensor.getContext()));
}

/// Gives the users of `tensor` a new argument in its place.
static void feedFromArgument(func::FuncOp function, Value tensor) {
  Value argument =
      function.front().addArgument(getFloatType(tensor), tensor.getLoc());
  auto uses = llvm::to_vector(llvm::make_pointer_range(tensor.getUses()));
  if (!isFloatTensor(tensor)) {
    ImplicitLocOpBuilder b(tensor.getLoc(), tensor.getContext());
    b.setInsertionPointAfterValue(tensor);
    auto quantize =
        QuantizeOp::create(b, tensor.getType(), argument,
                           /*scale=*/Value(), /*zero_point=*/Value());
    // A quantize chooses parameters only for 8 bits, so keep the tensor's own.
    if (std::optional<Quantization> q = Quantization::of(tensor.getType());
        q && q->isDynamic && !q->is8Bit()) {
      b.setInsertionPoint(quantize);
      SmallVector<Value> parts = splitIntoParts(b, tensor);
      quantize.setParams(parts[1], parts[2]);
    }
    argument = quantize;
  }
  for (OpOperand *use : uses)
    use->set(argument);
}

/// The values of `block` that may depend on a quantized tensor.
static DenseSet<Value> findInexact(Block &block) {
  DenseSet<Value> inexact;
  auto isInexact = [&](Value value) {
    return inexact.contains(value) || isWrapped(value.getType()) ||
           isa<quant::QuantizedType>(getElementTypeOrSelf(value));
  };
  for (Operation &op : block) {
    WalkResult search = op.walk([&](Operation *nested) {
      return isa<CallOpInterface>(nested) ||
                     llvm::any_of(nested->getOperands(), isInexact)
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    });
    if (search.wasInterrupted())
      inexact.insert_range(op.getResults());
  }
  return inexact;
}

/// Extends the attributes of arguments or results, if there are any, to `size`.
static ArrayAttr padAttributes(ArrayAttr attributes, size_t size) {
  SmallVector<Attribute> padded(attributes.getValue());
  padded.resize(size, DictionaryAttr::get(attributes.getContext()));
  return ArrayAttr::get(attributes.getContext(), padded);
}

static void probe(func::FuncOp function,
                  const llvm::MapVector<Value, StringAttr> &tensors,
                  bool isolate) {
  unmarkCaches(function);
  Operation *terminator = function.front().getTerminator();
  ImplicitLocOpBuilder b(function.getLoc(), terminator);
  SmallVector<Value> results;
  llvm::json::Array names;
  auto probed =
      llvm::filter_to_vector(tensors, [&](std::pair<Value, StringAttr> entry) {
        return entry.first.getParentBlock() == &function.front();
      });
  if (isolate) {
    for (auto [tensor, name] : probed)
      feedFromArgument(function, tensor);
    // The rest have no error of their own, and in a transformer they would be
    // most of the code to compile.
    DenseSet<Value> inexact = findInexact(function.front());
    llvm::erase_if(probed, [&](const auto &entry) {
      return isFloatTensor(entry.first) && !inexact.contains(entry.first);
    });
  }
  for (auto [tensor, name] : probed) {
    if (!isFloatTensor(tensor))
      tensor = DequantizeOp::create(b, getFloatType(tensor), tensor);
    results.push_back(tensor);
    names.push_back(name.str());
  }
  std::string text = llvm::formatv("{0}", llvm::json::Value(std::move(names)));
  auto type =
      RankedTensorType::get(static_cast<int64_t>(text.size()), b.getI8Type());
  results.push_back(arith::ConstantOp::create(
      b, getConstantAttr(type, asBytes(text), "names")));
  terminator->insertOperands(terminator->getNumOperands(), results);

  function.setFunctionType(b.getFunctionType(
      function.front().getArgumentTypes(), terminator->getOperandTypes()));
  if (ArrayAttr attributes = function.getArgAttrsAttr())
    function.setArgAttrsAttr(
        padAttributes(attributes, function.getNumArguments()));
  if (ArrayAttr attributes = function.getResAttrsAttr())
    function.setResAttrsAttr(
        padAttributes(attributes, function.getNumResults()));
  function->setAttr(kProbedAttrName, b.getUnitAttr());
}

namespace {
struct ProbeTensorsPass final
    : qops::impl::ProbeTensorsPassBase<ProbeTensorsPass> {
  using Base::Base;

  void runOnOperation() override {
    widenFloats(getOperation());
    llvm::MapVector<Value, StringAttr> tensors = nameTensors(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (function.isPrivate() || function->hasAttr(kProbedAttrName))
        continue;
      if (function.getBody().hasOneBlock() &&
          isa<func::ReturnOp>(function.front().back()) &&
          function.symbolKnownUseEmpty(getOperation()))
        probe(function, tensors, isolate);
      else
        emitRemark(function.getLoc())
            << "@" << function.getName()
            << " is not probed: it is called, or has branches";
    }
  }
};
} // namespace
