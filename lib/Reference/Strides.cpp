//===- Strides.cpp - Walking and copying tensors by strides ---------------===//

#include "Strides.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

View View::of(ArrayRef<int64_t> shape) {
  View view{Shape(shape.size(), 1)};
  for (size_t dim = shape.size(); dim > 1; --dim)
    view.strides[dim - 2] = view.strides[dim - 1] * shape[dim - 1];
  return view;
}

View View::broadcasting(ArrayRef<int64_t> shape, size_t rank) {
  View view = of(shape);
  for (auto [size, stride] : llvm::zip(shape, view.strides))
    if (size == 1)
      stride = 0;
  view.strides.insert(view.strides.begin(), rank - shape.size(), 0);
  return view;
}

int64_t View::atOrdinal(int64_t ordinal, ArrayRef<int64_t> shape) const {
  int64_t position = offset;
  for (size_t dim = shape.size(); dim-- > 0; ordinal /= shape[dim])
    position += ordinal % shape[dim] * strides[dim];
  return position;
}

LogicalResult
reference::tryEachIndex(ArrayRef<int64_t> shape,
                        function_ref<LogicalResult(ArrayRef<int64_t>)> visit) {
  if (llvm::is_contained(shape, 0))
    return success();
  Shape index(shape.size(), 0);
  while (succeeded(visit(index))) {
    size_t dim = shape.size();
    while (dim > 0 && ++index[dim - 1] == shape[dim - 1])
      index[--dim] = 0;
    if (dim == 0)
      return success();
  }
  return failure();
}

void reference::forEachIndex(ArrayRef<int64_t> shape,
                             function_ref<void(ArrayRef<int64_t>)> visit) {
  (void)tryEachIndex(shape, [&](ArrayRef<int64_t> index) {
    visit(index);
    return success();
  });
}

/// Copies the last two dimensions in square tiles, so that a transpose uses
/// each cache line that it loads.
template <typename T>
static void copyTiles(ArrayRef<int64_t> shape, const T *source,
                      const View &from, T *target, const View &to) {
  constexpr int64_t kTile = 16;
  size_t last = shape.size() - 1;
  int64_t rows = shape[last - 1], columns = shape[last];
  int64_t fromRow = from.strides[last - 1], fromColumn = from.strides[last];
  int64_t toRow = to.strides[last - 1], toColumn = to.strides[last];
  int64_t width = fromColumn == 1 && toColumn == 1 ? columns : kTile;
  forEachIndex(shape.drop_back(2), [&](ArrayRef<int64_t> index) {
    const T *in = source + from.at(index);
    T *out = target + to.at(index);
    for (int64_t top = 0; top < rows; top += kTile)
      for (int64_t left = 0; left < columns; left += width)
        for (int64_t r = top, bottom = std::min(top + kTile, rows); r < bottom;
             ++r)
          for (int64_t c = left, right = std::min(left + width, columns);
               c < right; ++c)
            out[r * toRow + c * toColumn] = in[r * fromRow + c * fromColumn];
  });
}

void reference::copyElements(ArrayRef<int64_t> shape, const Tensor &source,
                             const View &from, Tensor &target, const View &to) {
  if (llvm::is_contained(shape, 0))
    return;
  // Dimensions of size 1 go, and two are put in front to have enough.
  Shape sizes(2, 1);
  View in{Shape(2, 0), from.offset}, out{Shape(2, 0), to.offset};
  for (auto [dim, size] : llvm::enumerate(shape)) {
    if (size == 1)
      continue;
    sizes.push_back(size);
    in.strides.push_back(from.strides[dim]);
    out.strides.push_back(to.strides[dim]);
  }
  visitWordType(source, [&](auto word) {
    using T = decltype(word);
    copyTiles(sizes, source.getElements<T>().data(), in,
              target.getMutableElements<T>().data(), out);
  });
}

llvm::Expected<Tensor> reference::transpose(const Tensor &source,
                                            ArrayRef<int64_t> permutation) {
  Shape shape(applyPermutation(source.getShape(), permutation));
  View from{Shape(
      applyPermutation(View::of(source.getShape()).strides, permutation))};
  llvm::Expected<Tensor> result =
      Tensor::allocate(source.getElementType(), shape);
  if (result)
    copyElements(shape, source, from, *result, View::of(shape));
  return result;
}
