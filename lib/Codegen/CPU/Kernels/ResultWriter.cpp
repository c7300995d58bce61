//===- ResultWriter.cpp - What a contraction does with its sums -----------===//

#include "ResultWriter.h"

#include "Codegen/CPU/VectorPieces.h"
#include "Codegen/Common/Epilogue.h"

using namespace mlir;
using namespace mlir::qops;

/// Rewrites `access` to use the flat row index, which is an extra loop after
/// the result's own.
Access ResultWriter::byFlatRow(Access access) {
  mergeRows(b, access, c.rowDims, b.getAffineDimExpr(c.columnDim + 1));
  return access;
}

ResultWriter::ResultWriter(TensorBuilder &b, const MatrixProduct &c,
                           ArrayRef<Value> sizes, ArrayRef<Term> terms,
                           Value buffer)
    : b(b), c(c), sizes(sizes), epilogue(c.epilogue) {
  auto movesWithRows = [&](const Access &factor) {
    return llvm::any_of(c.rowDims,
                        [&](unsigned dim) { return moves(factor, dim); });
  };
  for (const Term &term : terms)
    (llvm::any_of(term, movesWithRows) ? rowTerms : columnTerms)
        .push_back(llvm::map_to_vector<2>(
            term, [&](const Access &factor) { return byFlatRow(factor); }));
  for (Access &access : epilogue.inputs)
    access = byFlatRow(access);
  output = byFlatRow({buffer, b.loops(c.columnDim + 1)});
}

SmallVector<Lanes> ResultWriter::getPosition(const Columns &columns,
                                             Value row) {
  SmallVector<Lanes> position(c.columnDim);
  for (auto [dim, index] : llvm::zip(c.outerDims, columns.outer))
    position[dim] = index;
  for (auto [dim, index] :
       llvm::zip(c.rowDims, b.delinearize(row, pick(sizes, c.rowDims))))
    position[dim] = index;
  position.push_back(
      LaneEmitter(b, columns.width).getConsecutive(columns.first));
  position.push_back(row);
  return position;
}

Value ResultWriter::sumColumnTerms(const Columns &columns) {
  LaneEmitter emitter(b, columns.width, columns.mask);
  return addTerms(b, emitter, {}, columnTerms,
                  getPosition(columns, b.index(0)));
}

Value ResultWriter::addRowTerms(Value start, const Columns &columns,
                                Value row) {
  if (rowTerms.empty())
    return start;
  LaneEmitter emitter(b, columns.width, columns.mask);
  return addTerms(b, emitter, start, rowTerms, getPosition(columns, row));
}

/// Runs the epilogue once, on the lanes of all the rows.
void ResultWriter::finishTogether(const Columns &columns, ArrayRef<Value> rows,
                                  ArrayRef<Value> sums) {
  int64_t width = static_cast<int64_t>(rows.size()) * columns.width;
  LaneEmitter emitter(b, columns.width, columns.mask), joint(b, width);
  auto positions = llvm::map_to_vector(
      rows, [&](Value row) { return getPosition(columns, row); });
  Lanes value = takeLanes(b, sums, width);
  if (rows.size() == 1)
    return emitter.store(emitEpilogue(emitter, epilogue, value, positions[0]),
                         output, positions[0]);

  auto arguments =
      llvm::map_to_vector(epilogue.inputs, [&](const Access &access) -> Lanes {
        if (access.indices.empty())
          return emitter.load(access, positions[0]);
        auto pieces =
            llvm::map_to_vector(positions, [&](ArrayRef<Lanes> position) {
              return emitter.materialize(emitter.load(access, position));
            });
        return joinVectors(b, pieces, width);
      });
  Value results =
      joint.materialize(applyEpilogue(joint, epilogue, value, arguments, {}));
  for (auto [row, position] :
       llvm::zip(splitVector(b, results, columns.width), positions))
    emitter.store(row, output, position);
}

void ResultWriter::finishRows(const Columns &columns, ArrayRef<Value> rows,
                              ArrayRef<Value> sums) {
  size_t vectors = sums.size() / rows.size();
  int64_t lanes = cast<VectorType>(sums.front().getType()).getNumElements();
  // Four 32-bit registers narrow to one register of bytes, so short rows share
  // one epilogue.
  bool canJoin = epilogue && !epilogue.takesPosition() &&
                 getElementBytes(output.value) == 1 &&
                 columns.width == static_cast<int64_t>(vectors) * lanes;
  size_t together = canJoin ? std::max<size_t>(4 / vectors, 1) : 1;
  for (size_t row = 0; row < rows.size(); row += together) {
    size_t count = std::min(together, rows.size() - row);
    finishTogether(columns, rows.slice(row, count),
                   sums.slice(row * vectors, count * vectors));
  }
}

SmallVector<Lanes> ResultWriter::getPosition(const ColumnOfRows &place) {
  SmallVector<Lanes> position(c.columnDim);
  for (auto [dim, index] : llvm::zip(c.outerDims, place.outer))
    position[dim] = index;
  LaneEmitter emitter(b, place.width);
  Lanes rest = place.rows;
  for (unsigned dim : llvm::reverse(ArrayRef(c.rowDims).drop_front())) {
    Value flat = emitter.materialize(rest);
    Value size = emitter.materialize(sizes[dim]);
    position[dim] = b.rem(flat, size);
    rest = b.div(flat, size);
  }
  position[c.rowDims.front()] = rest;
  position.push_back(b.index(place.column));
  position.push_back(place.rows);
  return position;
}

Value ResultWriter::sumTerms(const ColumnOfRows &place) {
  LaneEmitter emitter(b, place.width);
  SmallVector<Lanes> position = getPosition(place);
  return addTerms(b, emitter, addTerms(b, emitter, {}, columnTerms, position),
                  rowTerms, position);
}

void ResultWriter::finishColumn(const ColumnOfRows &place, Value sums) {
  LaneEmitter emitter(b, place.width);
  SmallVector<Lanes> position = getPosition(place);
  emitter.store(emitEpilogue(emitter, epilogue, sums, position), output,
                position);
}
