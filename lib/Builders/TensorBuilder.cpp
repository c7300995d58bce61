//===- TensorBuilder.cpp - linalg ops from index expressions --------------===//

#include "qops/Builders/TensorBuilder.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "qops/Dialect/IR/Constants.h"

using namespace mlir;
using namespace mlir::qops;

static RankedTensorType getType(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

static bool isTensor(Value value) { return isa<TensorType>(value.getType()); }

SmallVector<int64_t> qops::getStaticShape(ArrayRef<Value> sizes) {
  return llvm::map_to_vector(sizes, [](Value size) {
    return getConstantIntValue(size).value_or(ShapedType::kDynamic);
  });
}

Access qops::replaceLoops(const Access &access, ArrayRef<AffineExpr> loops) {
  return {access.value,
          llvm::map_to_vector(access.indices, [&](AffineExpr index) {
            return index.replaceDims(loops);
          })};
}

Indices TensorBuilder::loops(int64_t count) {
  return llvm::map_to_vector(llvm::seq<unsigned>(count), [&](unsigned dim) {
    return getAffineDimExpr(dim);
  });
}

Access TensorBuilder::each(Value tensor) {
  return {tensor, loops(isTensor(tensor) ? ::getType(tensor).getRank() : 0)};
}

Value TensorBuilder::size(Value shaped, int64_t dim) {
  return isTensor(shaped) ? createOrFold<tensor::DimOp>(shaped, dim)
                          : createOrFold<memref::DimOp>(shaped, dim);
}

Sizes TensorBuilder::sizes(Value shaped) {
  return llvm::map_to_vector(
      llvm::seq(cast<ShapedType>(shaped.getType()).getRank()),
      [&](int64_t dim) { return size(shaped, dim); });
}

Value TensorBuilder::empty(ArrayRef<Value> sizes, Type element) {
  return tensor::EmptyOp::create(*this, getAsOpFoldResult(sizes), element);
}

Value TensorBuilder::fill(ArrayRef<Value> sizes, Value scalar) {
  return linalg::FillOp::create(*this, scalar, empty(sizes, scalar.getType()))
      .getResult(0);
}

Value TensorBuilder::constantTensor(ArrayRef<int64_t> shape, Type element,
                                    ArrayRef<char> bytes, StringRef name) {
  return arith::ConstantOp::create(
      *this,
      getConstantAttr(RankedTensorType::get(shape, element), bytes, name));
}

/// Slices each `?` of `input` that another operand has a size for. Otherwise
/// upstream would cast it, and fold the cast into the ops before, which may run
/// ahead of the check that the sizes agree.
static Value sliceToKnownSizes(TensorBuilder &b, const Access &input,
                               const DenseMap<AffineExpr, int64_t> &known) {
  auto isKnown = [&](int64_t dim) {
    return getType(input.value).isDynamicDim(dim) &&
           known.contains(input.indices[dim]);
  };
  auto dims = llvm::seq(getType(input.value).getRank());
  if (llvm::none_of(dims, isKnown))
    return input.value;
  Sizes sizes = b.sizes(input.value);
  for (int64_t dim : llvm::make_filter_range(dims, isKnown))
    sizes[dim] = b.index(known.at(input.indices[dim]));
  return b.slice(input.value, sizes);
}

SmallVector<Value> TensorBuilder::generic(ArrayRef<Access> inputs,
                                          ArrayRef<Access> outputs,
                                          MultiBody body) {
  DenseMap<AffineExpr, int64_t> knownSizes;
  for (const Access &access : llvm::concat<const Access>(inputs, outputs))
    if (isTensor(access.value))
      for (auto [index, size] :
           llvm::zip(access.indices, ::getType(access.value).getShape()))
        if (isa<AffineDimExpr>(index) && ShapedType::isStatic(size))
          knownSizes.try_emplace(index, size);

  SmallVector<Value> ins, outs;
  SmallVector<ArrayRef<AffineExpr>> indices;
  for (const Access &input : inputs) {
    if (!isTensor(input.value))
      continue;
    ins.push_back(sliceToKnownSizes(*this, input, knownSizes));
    indices.push_back(input.indices);
  }
  for (const Access &output : outputs) {
    outs.push_back(output.value);
    indices.push_back(output.indices);
  }
  SmallVector<AffineMap> maps =
      AffineMap::inferFromExprList(indices, getContext());
  SmallVector<utils::IteratorType> iterators;
  for (unsigned dim : llvm::seq(maps.back().getNumDims()))
    iterators.push_back(maps.back().isFunctionOfDim(dim)
                            ? utils::IteratorType::parallel
                            : utils::IteratorType::reduction);

  auto op = linalg::GenericOp::create(*this, TypeRange(ValueRange(outs)), ins,
                                      outs, maps, iterators,
                                      [](OpBuilder &, Location, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.getBody());
  SmallVector<Value> elements;
  const BlockArgument *argument = op.getBody()->args_begin();
  for (const Access &access : llvm::concat<const Access>(inputs, outputs))
    elements.push_back(isTensor(access.value) ? *argument++ : access.value);
  linalg::YieldOp::create(*this, body(elements));
  return op.getResults();
}

Value TensorBuilder::map(ArrayRef<Value> sizes, Type element,
                         ArrayRef<Access> inputs, Body body) {
  Value result = empty(sizes, element);
  if (llvm::is_contained(::getType(result).getShape(), 0))
    return result;
  return generic(inputs, each(result), [&](ValueRange elements) {
    return SmallVector<Value>{body(elements.drop_back())};
  })[0];
}

Value TensorBuilder::reduce(ArrayRef<Access> inputs, const Access &initial,
                            Body body) {
  // linalg's verifier misjudges the windows of an empty loop.
  if (llvm::is_contained(::getType(initial.value).getShape(), 0))
    return initial.value;
  return generic(inputs, initial, [&](ValueRange elements) {
    return SmallVector<Value>{body(elements)};
  })[0];
}

Value TensorBuilder::mapChannels(ValueRange operands, Type element, Body body) {
  auto channels = llvm::find_if(operands, isTensor);
  if (channels == operands.end())
    return body(operands);

  // arith folds whole dense tensors.
  SmallVector<Value> dense;
  RankedTensorType type = ::getType(*channels);
  for (Value operand : operands) {
    RankedTensorType operandType = type.clone(getElementTypeOrSelf(operand));
    Attribute scalar;
    DenseElementsAttr elements;
    if (!type.hasStaticShape())
      break;
    if (std::optional<ConstantData> data = ConstantData::of(operand))
      elements =
          DenseElementsAttr::getFromRawBuffer(operandType, data->getBytes());
    else if (!isTensor(operand) && matchPattern(operand, m_Constant(&scalar)))
      elements = DenseElementsAttr::get(operandType, scalar);
    else
      break;
    dense.push_back(
        arith::ConstantOp::create(*this, cast<TypedAttr>(elements)));
  }
  if (dense.size() == operands.size())
    if (Value folded = body(dense); matchPattern(folded, m_Constant()))
      return folded;

  return map(sizes(*channels), element,
             llvm::map_to_vector(operands, [&](Value v) { return each(v); }),
             body);
}

Value TensorBuilder::position(int64_t dim) {
  return linalg::IndexOp::create(*this, dim);
}

Value TensorBuilder::extract(Value tensor, ValueRange indices) {
  return createOrFold<tensor::ExtractOp>(tensor, indices);
}

Value TensorBuilder::slice(Value tensor, ArrayRef<Value> sizes) {
  // Upstream takes offset 0 of an empty dimension for out of bounds.
  if (llvm::is_contained(getStaticShape(sizes), 0))
    return empty(sizes, getElementTypeOrSelf(tensor));
  SmallVector<OpFoldResult> zeros(sizes.size(), getIndexAttr(0));
  SmallVector<OpFoldResult> ones(sizes.size(), getIndexAttr(1));
  return createOrFold<tensor::ExtractSliceOp>(tensor, zeros,
                                              getAsOpFoldResult(sizes), ones);
}

Value TensorBuilder::pad(Value tensor, ArrayRef<Value> before,
                         ArrayRef<Value> after, Value scalar) {
  if (llvm::all_of(llvm::concat<const Value>(before, after),
                   [](Value amount) { return isZeroInteger(amount); }))
    return tensor;
  return tensor::PadOp::create(*this, Type(), tensor, getAsOpFoldResult(before),
                               getAsOpFoldResult(after), scalar);
}

Value TensorBuilder::transpose(Value tensor, ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return tensor;
  Value result = empty(applyPermutation(sizes(tensor), permutation),
                       getElementTypeOrSelf(tensor));
  return linalg::TransposeOp::create(*this, tensor, result, permutation)
      ->getResult(0);
}

/// The dimensions below `rank`, alone but for `dim` and the next.
static SmallVector<ReassociationIndices> pairAt(int64_t dim, int64_t rank) {
  SmallVector<ReassociationIndices> groups;
  for (int64_t i : llvm::seq(rank)) {
    if (i != dim + 1)
      groups.emplace_back();
    groups.back().push_back(i);
  }
  return groups;
}

Value TensorBuilder::merge(Value tensor, int64_t dim) {
  return tensor::CollapseShapeOp::create(
      *this, tensor, pairAt(dim, ::getType(tensor).getRank()));
}

Value TensorBuilder::split(Value tensor, int64_t dim, Value outer,
                           Value inner) {
  Sizes result = sizes(tensor);
  result[dim] = inner;
  result.insert(result.begin() + dim, outer);
  RankedTensorType type = ::getType(tensor).clone(getStaticShape(result));
  return tensor::ExpandShapeOp::create(*this, type, tensor,
                                       pairAt(dim, type.getRank()),
                                       getAsOpFoldResult(result));
}

Value TensorBuilder::reshape(Value tensor, ArrayRef<int64_t> shape) {
  auto all = [](int64_t rank) {
    auto dims = llvm::seq(rank);
    return ReassociationIndices(dims.begin(), dims.end());
  };
  RankedTensorType type = ::getType(tensor);
  Value flat =
      createOrFold<tensor::CollapseShapeOp>(tensor, all(type.getRank()));
  return createOrFold<tensor::ExpandShapeOp>(type.clone(shape), flat,
                                             all(shape.size()));
}

Value TensorBuilder::flatten(Value buffer) {
  auto dims = llvm::seq(cast<MemRefType>(buffer.getType()).getRank());
  return createOrFold<memref::CollapseShapeOp>(
      buffer, ReassociationIndices(dims.begin(), dims.end()));
}
