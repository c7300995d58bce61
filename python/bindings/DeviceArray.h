//===- DeviceArray.h - Arrays on a CUDA device, in and out ------*- C++ -*-===//

#ifndef QOPS_PYTHON_BINDINGS_DEVICEARRAY_H
#define QOPS_PYTHON_BINDINGS_DEVICEARRAY_H

#include "Call.h"

#include <nanobind/ndarray.h>

namespace qops::python {

/// Another library's tensor, taken by DLPack.
using ForeignTensor = nanobind::ndarray<nanobind::ro>;

/// An output that stays on the device. Its DLPack capsules share it.
struct DeviceArray {
  /// Adds the class to `module`.
  static void bind(nanobind::module_ &module);

  /// Takes over the data of `output`.
  static nanobind::object adopt(QopsArray &output);

  /// Its `array`, or a dense copy of it if that is the view of a cache.
  std::shared_ptr<const QopsArray> getDense() const;

  std::shared_ptr<const QopsArray> array;
  /// Whether another library has taken it, and so may write to it.
  bool isExported = false;
};

/// The handle of `stream`: None, a number, or an object that has one.
void *getStream(nanobind::handle stream);

/// Collects the device inputs of one call.
class Placement {
public:
  explicit Placement(nanobind::handle stream);

  /// Whether the next input is on a device. If so, describes it in `array`.
  /// `cacheAxis` is as in `Input`.
  bool addInput(nanobind::handle value, int cacheAxis, QopsArray &array);

  /// For exactly one call of the C API. The inputs then live until its work is
  /// done and `dropReadInputs` is next called.
  const QopsPlacement *handOver();

  /// Follows that call, without the GIL, and passes its `error` on. DLPack puts
  /// our reads after a producer's writes, but not its next writes after our
  /// reads, and does not name its stream. So unless the caller has chosen a
  /// stream, this waits until other libraries' inputs have been read.
  QopsError *finish(const QopsFunction *function, QopsError *error) const;

  /// Needs the GIL, which the C API's callback cannot count on.
  static void dropReadInputs();

  struct HeldInputs {
    std::vector<ForeignTensor> tensors;
    HeldInputs *next = nullptr;
  };

private:
  QopsPlacement placement{};
  bool isStreamChosen, readsForeignMemory = false;
  std::vector<unsigned char> onDevice;
  HeldInputs held;
  /// Of the caches that are given as other inputs.
  std::vector<std::shared_ptr<const QopsArray>> copies;
};

} // namespace qops::python

#endif // QOPS_PYTHON_BINDINGS_DEVICEARRAY_H
