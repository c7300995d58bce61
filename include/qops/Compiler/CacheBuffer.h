//===- CacheBuffer.h - A cache that grows under its views -------*- C++ -*-===//
//
// Each output of a cache is a view of the first rows of a buffer:
//
//   buffer    | p p p p n . . . |
//   past      |-------|
//   present   |---------|
//
// What a view shows never changes. So a call appends in place only to the
// longest view that is still alive, and copies any other to a new buffer.
//
// In a batch that is padded at the end, each step replaces padding that the
// past shows. Two buffers then take turns. By the time one's turn comes its
// views have usually ended, and only the rows that have changed are copied.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_COMPILER_CACHEBUFFER_H
#define QOPS_COMPILER_CACHEBUFFER_H

#include "qops/Compiler/OwnedArray.h"

#include <atomic>
#include <mutex>

namespace mlir::qops {

/// The rows `first` to `first + count` along `axis`, between two dense arrays
/// that differ only in their size there.
struct RowCopy {
  /// Calls `copy` with the offsets in `to` and `from`, and the size, of each
  /// run of bytes.
  void forEachRun(function_ref<void(size_t, size_t, size_t)> copy) const;

  void runOnHost() const;

  ArrayView to, from;
  int64_t axis, first, count;
  /// The input that messages name.
  size_t input = 0;
};

struct CacheBuffer {
  const OwnedArray &getArray() const { return host ? *host : *device; }
  int64_t getCapacity() const { return getArray().shape[axis]; }

  int64_t axis = 0;
  /// A CUDA call on host arrays has both, and downloads only the new rows.
  std::optional<OwnedArray> host, device;
  /// Tells the devices of `cuda` from those of `cuda-sim`; null on a CPU.
  const void *driver = nullptr;

  /// Keeps `other`, whose first `equalRows` rows are the same as these.
  void keepSpare(std::shared_ptr<CacheBuffer> other, int64_t equalRows);

  /// Gives up the spare buffer, and sets how many rows are still the same. Null
  /// if there is none, or something else holds it.
  std::shared_ptr<CacheBuffer> takeSpare(int64_t &equalRows);

private:
  friend class CacheView;

  struct Spare {
    std::shared_ptr<CacheBuffer> buffer;
    int64_t equalRows = 0;
    /// Its `claims` when it was kept. After another, any row may differ.
    uint64_t claims = 0;
  };

  std::mutex mutex;
  Spare spare;
  std::atomic<uint64_t> claims = 0;
  /// Of the views that are alive, in ascending order.
  SmallVector<int64_t> lengths;
};

class CacheView {
public:
  /// The right to write `buffer` from row `first` on, until `finish` or the
  /// view's end. Null if another view shows or writes those rows.
  static std::unique_ptr<CacheView> claim(std::shared_ptr<CacheBuffer> buffer,
                                          int64_t first);

  explicit CacheView(std::shared_ptr<CacheBuffer> buffer)
      : buffer(std::move(buffer)) {}
  CacheView(const CacheView &) = delete;
  CacheView &operator=(const CacheView &) = delete;
  ~CacheView();

  /// Ends the writing, and shows `rows` from now on.
  void finish(int64_t rows);

  int64_t getLength() const { return length; }

  const std::shared_ptr<CacheBuffer> buffer;

private:
  /// Longer than any view, while it is being written.
  int64_t length = INT64_MAX;
};

} // namespace mlir::qops

#endif // QOPS_COMPILER_CACHEBUFFER_H
