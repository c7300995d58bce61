//===- Epilogue.cpp - From the sums of a kernel to its result -------------===//

#include "Epilogue.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::qops;

Lanes qops::applyEpilogue(LaneEmitter &emitter, const Epilogue &epilogue,
                          const Lanes &sums, ArrayRef<Lanes> inputs,
                          ArrayRef<Lanes> position) {
  if (!epilogue)
    return sums;
  SmallVector<Lanes> arguments = {sums};
  llvm::append_range(arguments, llvm::concat<const Lanes>(inputs, position));
  return emitter.emit(*epilogue.body, arguments, position).front();
}

Lanes qops::emitEpilogue(LaneEmitter &emitter, const Epilogue &epilogue,
                         const Lanes &sums, ArrayRef<Lanes> position) {
  auto inputs = llvm::map_to_vector(epilogue.inputs, [&](const Access &access) {
    return emitter.load(access, position);
  });
  return applyEpilogue(emitter, epilogue, sums, inputs, position);
}

Value qops::addTerms(ScalarBuilder &b, LaneEmitter &emitter, Value start,
                     ArrayRef<Term> terms, ArrayRef<Lanes> position) {
  for (const Term &term : terms) {
    Value product;
    for (const Access &factor : term) {
      Value value = emitter.materialize(emitter.load(factor, position));
      product = product ? b.mul(product, value) : value;
    }
    start = start ? b.add(start, product) : product;
  }
  return start;
}

Value qops::emitEpilogueAsLinalg(TensorBuilder &b, const Epilogue &epilogue,
                                 Value sums, ArrayRef<Value> sizes) {
  if (!epilogue)
    return sums;
  SmallVector<Access> inputs = {b.each(sums)};
  llvm::append_range(inputs, epilogue.inputs);
  Value yielded = epilogue.body->getTerminator()->getOperand(0);
  return b.map(sizes, yielded.getType(), inputs, [&](ValueRange elements) {
    SmallVector<Value> arguments(elements);
    if (epilogue.takesPosition())
      for (int64_t dim : llvm::seq<int64_t>(sizes.size()))
        arguments.push_back(b.position(dim));
    IRMapping mapping;
    mapping.map(epilogue.body->getArguments(), arguments);
    for (Operation &op : epilogue.body->without_terminator())
      b.clone(op, mapping);
    return mapping.lookupOrDefault(yielded);
  });
}

void qops::mergeRows(TensorBuilder &b, Access &access,
                     ArrayRef<unsigned> rowDims, AffineExpr row) {
  std::optional<size_t> start = findAdjacent(access, rowDims);
  if (!start || rowDims.size() < 2)
    return;
  SmallVector<ReassociationIndices> groups;
  for (size_t dim : llvm::seq(access.indices.size())) {
    if (dim <= *start || dim >= *start + rowDims.size())
      groups.emplace_back();
    groups.back().push_back(dim);
  }
  access.value = memref::CollapseShapeOp::create(b, access.value, groups);
  auto *first = access.indices.begin() + *start;
  *first = row;
  access.indices.erase(first + 1, first + rowDims.size());
}
