//===- CacheBuffer.cpp - A cache that grows under its views ---------------===//

#include "qops/Compiler/CacheBuffer.h"

using namespace mlir;
using namespace mlir::qops;

void RowCopy::forEachRun(
    function_ref<void(size_t, size_t, size_t)> copy) const {
  if (count <= 0 || llvm::is_contained(from.shape, 0))
    return;
  size_t rowBytes =
      llvm::product_of(from.shape.drop_front(axis + 1)) * getSize(from.dtype);
  for (int64_t plane : llvm::seq(llvm::product_of(from.shape.take_front(axis))))
    copy((plane * to.shape[axis] + first) * rowBytes,
         (plane * from.shape[axis] + first) * rowBytes, count * rowBytes);
}

void RowCopy::runOnHost() const {
  auto *target = static_cast<char *>(const_cast<void *>(to.data));
  const auto *source = static_cast<const char *>(from.data);
  forEachRun([&](size_t toOffset, size_t fromOffset, size_t bytes) {
    std::memcpy(target + toOffset, source + fromOffset, bytes);
  });
}

void CacheBuffer::keepSpare(std::shared_ptr<CacheBuffer> other,
                            int64_t equalRows) {
  uint64_t otherClaims = other->claims;
  std::scoped_lock<std::mutex> lock(mutex);
  spare = {std::move(other), equalRows, otherClaims};
}

std::shared_ptr<CacheBuffer> CacheBuffer::takeSpare(int64_t &equalRows) {
  Spare taken;
  {
    std::scoped_lock<std::mutex> lock(mutex);
    std::swap(taken, spare);
  }
  if (taken.buffer.use_count() != 1)
    return nullptr;
  equalRows = taken.buffer->claims == taken.claims ? taken.equalRows : 0;
  return std::move(taken.buffer);
}

std::unique_ptr<CacheView> CacheView::claim(std::shared_ptr<CacheBuffer> buffer,
                                            int64_t first) {
  CacheBuffer &claimed = *buffer;
  std::scoped_lock<std::mutex> lock(claimed.mutex);
  if (!claimed.lengths.empty() && claimed.lengths.back() > first)
    return nullptr;
  ++claimed.claims;
  claimed.spare.equalRows = std::min(claimed.spare.equalRows, first);
  auto view = std::make_unique<CacheView>(std::move(buffer));
  claimed.lengths.push_back(view->length);
  return view;
}

CacheView::~CacheView() {
  std::scoped_lock<std::mutex> lock(buffer->mutex);
  buffer->lengths.erase(llvm::lower_bound(buffer->lengths, length));
}

void CacheView::finish(int64_t rows) {
  std::scoped_lock<std::mutex> lock(buffer->mutex);
  length = rows;
  buffer->lengths.pop_back();
  buffer->lengths.insert(llvm::upper_bound(buffer->lengths, rows), rows);
}

void ReleaseCacheView::operator()(CacheView *view) const { delete view; }
