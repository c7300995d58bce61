//===- Call.h - Calling a compiled function on NumPy arrays -----*- C++ -*-===//

#ifndef QOPS_PYTHON_BINDINGS_CALL_H
#define QOPS_PYTHON_BINDINGS_CALL_H

#include "qops-c/Qops.h"

#include <nanobind/nanobind.h>

#include <memory>
#include <optional>
#include <vector>

namespace qops::python {

/// Loads NumPy, and adds `Error` to `module`.
void initializeCalls(nanobind::module_ &module);

/// Raises `qops.Error`; `format` is that of `PyErr_Format`.
[[noreturn]] void fail(const char *format, ...);

/// Raises `qops.Error` unless `error`, which it consumes, is null.
void check(QopsError *error);

/// Calls a function of the C API while other Python threads run.
template <typename Callee, typename... Arguments>
void callUnlocked(Callee callee, Arguments... arguments) {
  check([&] {
    nanobind::gil_scoped_release unlocked;
    return callee(arguments...);
  }());
}

/// The `numpy.dtype`; raises for one that NumPy lacks.
nanobind::object getNumpyDType(QopsDType dtype);

/// Describes `value` in `array`, and returns what keeps the data alive: `value`
/// itself if it is a contiguous, aligned array in this machine's byte order.
/// Such a DLPack tensor is not copied either. A Python number takes the
/// `preferred` dtype if it is of that kind.
nanobind::object viewAsArray(nanobind::handle value, QopsDType preferred,
                             QopsArray &array);

/// What a function expects of one input.
struct Input {
  QopsDType dtype;
  /// The dimension that grows if it is a cache, and otherwise -1.
  int cacheAxis = -1;
};

struct Prepared {
  std::unique_ptr<QopsPrepared, decltype(&qopsPreparedDestroy)> handle;
};

struct Function {
  Function(QopsFunction *function, bool isCuda);
  Function(const Function &) = delete;
  Function &operator=(const Function &) = delete;
  ~Function();

  /// The `tp_call` slot. nanobind's own dispatch and `ndarray`, which goes
  /// through DLPack, would take longer than a small kernel does.
  static PyObject *call(PyObject *self, PyObject *arguments,
                        PyObject *keywords);

  /// Calls `self`, and gives a dict of its outputs by name.
  static nanobind::object run(nanobind::pointer_and_handle<Function> self,
                              const nanobind::args &arguments,
                              const nanobind::kwargs &keywords);

  Prepared *prepare(const nanobind::args &constants,
                    nanobind::handle stream) const;

  nanobind::object toDevice(nanobind::handle array,
                            std::optional<unsigned short> device,
                            nanobind::handle stream) const;

  std::unique_ptr<QopsFunction, decltype(&qopsFunctionDestroy)> handle;
  bool isCuda;
  std::vector<QopsArray> inputs, outputs;
  std::vector<QopsCache> caches;
  /// `inputs`, and the same split into what `prepare` takes and the rest.
  std::vector<Input> allInputs, constantInputs, varyingInputs;
  /// Strings, and None for an array that has no name.
  nanobind::tuple inputNames, varyingNames, outputNames;
  /// The subclass of `tuple` that knows `outputNames`; null if there are none.
  nanobind::object outputsType;

private:
  void readNames();
};

} // namespace qops::python

#endif // QOPS_PYTHON_BINDINGS_CALL_H
