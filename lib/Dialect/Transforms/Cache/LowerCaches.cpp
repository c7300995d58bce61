//===- LowerCaches.cpp - A cache as a buffer and a length -----------------===//
//
//   @f(%past {qops.cache}, %new) {     @f(%buffer, %new, %length) {
//                                        %past = the first rows of %buffer
//     %y = append %past, %new     =>     %y = append_in_place %past, %new
//     return %y                          return dim %y
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Builders/TensorBuilder.h"
#include "qops/Dialect/IR/AttributeNames.h"
#include "qops/Dialect/IR/Checks.h"
#include "qops/Dialect/IR/Locations.h"
#include "qops/Dialect/IR/Ops.h"
#include "qops/Dialect/Transforms/Caches.h"
#include "qops/Dialect/Transforms/Passes.h"

namespace mlir::qops {
#define GEN_PASS_DEF_LOWERCACHESPASS
#include "qops/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static RankedTensorType getStorageType(Type type) {
  return cast<RankedTensorType>(getPartTypes(type).front());
}

/// Casts between a quantized tensor and its storage.
static Value castTo(TensorBuilder &b, Value value, Type type) {
  return value.getType() == type ? value
                                 : quant::StorageCastOp::create(b, type, value);
}

/// Makes the argument a buffer, and gives its users the first `length` rows.
static void replacePast(func::FuncOp function, const Cache &cache,
                        Value length) {
  BlockArgument buffer = function.getArgument(cache.argument);
  auto uses = llvm::to_vector(llvm::make_pointer_range(buffer.getUses()));
  Type declared = buffer.getType();
  RankedTensorType storage = getStorageType(declared);
  SmallVector<int64_t> shape(storage.getShape());
  int64_t fixedLength = std::exchange(shape[cache.axis], ShapedType::kDynamic);
  buffer.setType(MemRefType::get(shape, storage.getElementType()));

  TensorBuilder b(cache.append->getLoc(), function.getContext());
  b.setInsertionPointToStart(&function.front());
  std::string subject =
      CheckMessage::escape(getLocationPrefix(b.getLoc())) +
      "'qops.append_in_place' op finds a cache of length {0}, expected ";
  Sizes sizes = b.sizes(buffer);
  Value capacity = std::exchange(sizes[cache.axis], length);
  AssertOp::create(
      b, b.both(b.lessEqual(b.index(0), length), b.lessEqual(length, capacity)),
      subject + "0 to its capacity {1}", ValueRange{length, capacity});
  if (ShapedType::isStatic(fixedLength)) {
    sizes[cache.axis] = b.index(fixedLength);
    AssertOp::create(b, b.equal(length, sizes[cache.axis]),
                     subject + std::to_string(fixedLength), length);
  }
  Value view = memref::SubViewOp::create(
      b, buffer, SmallVector<OpFoldResult>(sizes.size(), b.getIndexAttr(0)),
      getAsOpFoldResult(sizes),
      SmallVector<OpFoldResult>(sizes.size(), b.getIndexAttr(1)));
  Value past = castTo(b,
                      bufferization::ToTensorOp::create(b, storage, view,
                                                        /*restrict=*/true),
                      declared);
  for (OpOperand *use : uses)
    use->set(past);
}

/// Appends in place, and returns the new length in place of the tensor.
static void replaceAppend(func::FuncOp function, const Cache &cache,
                          Value shared) {
  Operation *op = cache.append;
  TensorBuilder b(op->getLoc(), op);
  auto getStorage = [&](unsigned operand) {
    Value value = op->getOperand(operand);
    return castTo(b, value, getStorageType(value.getType()));
  };
  Value past = getStorage(0), rows = getStorage(1), starts, length;
  if (auto append = dyn_cast<AppendOp>(op)) {
    starts = append.getStarts();
    length = append.getLength();
  }
  Value result = op->getResult(0);
  Value present = AppendInPlaceOp::create(
      b, getStorageType(result.getType()), past, rows, starts, length,
      cache.axis, function.getArgument(cache.argument), shared);
  function.front().back().setOperand(cache.result, b.size(present, cache.axis));
  result.replaceAllUsesWith(castTo(b, present, result.getType()));
  op->erase();
}

static void lower(func::FuncOp function, ArrayRef<Cache> caches,
                  bool takesShared) {
  Builder b(function);
  Block &body = function.front();
  SmallVector<DictionaryAttr> attributes;
  function.getAllArgAttrs(attributes);
  for (const Cache &cache : caches) {
    NamedAttrList unmarked(attributes[cache.argument]);
    unmarked.erase(kCacheAttrName);
    attributes[cache.argument] = unmarked.getDictionary(b.getContext());
    replacePast(function, cache,
                body.addArgument(b.getIndexType(), cache.append->getLoc()));
  }
  Value shared;
  if (takesShared)
    shared = body.addArgument(b.getIndexType(), function.getLoc());
  for (const Cache &cache : caches)
    replaceAppend(function, cache, shared);
  function.setType(b.getFunctionType(body.getArgumentTypes(),
                                     body.back().getOperandTypes()));
  attributes.resize(body.getNumArguments(), b.getDictionaryAttr({}));
  function.setAllArgAttrs(attributes);
}

namespace {
struct LowerCachesPass : qops::impl::LowerCachesPassBase<LowerCachesPass> {
  using Base::Base;

  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      FailureOr<SmallVector<Cache>> caches = getMarkedCaches(function);
      if (failed(caches))
        return signalPassFailure();
      if (!caches->empty())
        lower(function, *caches, shared);
    }
  }
};
} // namespace
