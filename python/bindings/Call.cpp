//===- Call.cpp - Calling a compiled function on NumPy arrays -------------===//

#include "Call.h"

#include "CAPI/Internal.h"
#include "DeviceArray.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <string_view>
#include <utility>

namespace nb = nanobind;
using namespace qops;
using python::fail;

static_assert(sizeof(npy_intp) == sizeof(int64_t));

/// NumPy's type numbers, in the order of `QopsDType`.
constexpr std::array<int, 13> kTypeNumbers = {
    NPY_BOOL,   NPY_INT8,    NPY_UINT8,  NPY_INT16,  NPY_UINT16,
    NPY_INT32,  NPY_UINT32,  NPY_INT64,  NPY_UINT64, NPY_HALF,
    NPY_NOTYPE, NPY_FLOAT32, NPY_FLOAT64};

/// `qops.Error`, which is never freed.
static PyObject *errorType = nullptr;

namespace {
/// Elements on the stack, unless there are many.
template <typename T>
class Scratch {
public:
  explicit Scratch(size_t size) : many(size > kFew ? size : 0) {}
  T *data() { return many.empty() ? few.data() : many.data(); }
  T &operator[](size_t index) { return data()[index]; }

private:
  static constexpr size_t kFew = 16;
  std::array<T, kFew> few;
  std::vector<T> many;
};
} // namespace

void python::fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  PyErr_FormatV(errorType, format, arguments);
  va_end(arguments);
  throw nb::python_error();
}

/// Takes the result of a function of Python's that returns null to raise.
static nb::object take(void *object) {
  if (!object)
    throw nb::python_error();
  return nb::steal(static_cast<PyObject *>(object));
}

/// Takes a new array, and blames the input if there is none.
static nb::object takeConverted(PyObject *array) {
  if (!array && (PyErr_ExceptionMatches(PyExc_ValueError) ||
                 PyErr_ExceptionMatches(PyExc_TypeError) ||
                 PyErr_ExceptionMatches(PyExc_RuntimeError) ||
                 PyErr_ExceptionMatches(PyExc_OverflowError))) {
    nb::python_error cause;
    fail("an input cannot be made into an array: %S", cause.value().ptr());
  }
  return take(array);
}

void python::initializeCalls(nb::module_ &module) {
  if (_import_array() < 0)
    throw nb::python_error();
  errorType = take(PyErr_NewExceptionWithDoc("qops.Error",
                                             "Any failure that qops reports.",
                                             nullptr, nullptr))
                  .release()
                  .ptr();
  module.attr("Error") = nb::handle(errorType);
}

void python::check(QopsError *error) {
  std::unique_ptr<QopsError, decltype(&qopsErrorDestroy)> owned(
      error, qopsErrorDestroy);
  if (error)
    fail("%s", qopsErrorGetMessage(error));
}

/// The type number that NumPy has given to the bfloat16 of ml_dtypes.
static int getBFloatNumber() {
  // The GIL guards this. An initializer's own lock could deadlock an import.
  static int number = NPY_NOTYPE;
  if (number == NPY_NOTYPE) {
    nb::object dtype = nb::module_::import_("numpy").attr("dtype")(
        nb::module_::import_("ml_dtypes").attr("bfloat16"));
    number = nb::cast<int>(dtype.attr("num"));
  }
  return number;
}

nb::object python::getNumpyDType(QopsDType dtype) {
  return take(PyArray_DescrFromType(
      dtype == QopsDTypeBF16 ? getBFloatNumber() : kTypeNumbers[dtype]));
}

static QopsDType getDType(PyArrayObject *array) {
  // `long long` has a number of its own, though it is the same as `long`.
  int number = PyArray_TYPE(array);
  number = number == NPY_LONGLONG    ? NPY_INT64
           : number == NPY_ULONGLONG ? NPY_UINT64
                                     : number;
  if (PyTypeNum_ISUSERDEF(number) && number == getBFloatNumber())
    return QopsDTypeBF16;
  const auto *found =
      std::find(kTypeNumbers.begin(), kTypeNumbers.end(), number);
  if (found == kTypeNumbers.end())
    fail("an input has dtype %S, expected booleans, integers or floats",
         PyArray_DESCR(array));
  return static_cast<QopsDType>(found - kTypeNumbers.begin());
}

static PyArray_Descr *release(nb::object dtype) {
  return reinterpret_cast<PyArray_Descr *>(dtype.release().ptr());
}

/// A NumPy view of a tensor of bfloat16 on the host, which NumPy's own DLPack
/// import refuses; or null for any other `value`.
static nb::object viewBFloats(nb::handle value) {
  constexpr nb::dlpack::dtype kBFloat = {
      static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat), 16, 1};
  auto tensor = std::make_unique<python::ForeignTensor>();
  if (!nb::try_cast(value, *tensor, /*convert=*/false) ||
      tensor->dtype() != kBFloat ||
      tensor->device_type() != nb::device::cpu::value)
    return {};
  std::vector<npy_intp> strides(tensor->ndim());
  for (size_t dim = 0; dim < strides.size(); ++dim)
    strides[dim] = 2 * tensor->stride(dim);
  nb::object array = take(PyArray_NewFromDescr(
      &PyArray_Type, release(python::getNumpyDType(QopsDTypeBF16)),
      static_cast<int>(tensor->ndim()), tensor->shape_ptr(), strides.data(),
      const_cast<void *>(tensor->data()), /*flags=*/0, nullptr));
  nb::capsule owner(tensor.release(), [](void *held) noexcept {
    delete static_cast<python::ForeignTensor *>(held);
  });
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject *>(array.ptr()),
                            owner.release().ptr()) < 0)
    throw nb::python_error();
  return array;
}

/// A NumPy view of `value` if it exports a tensor by DLPack; else `value`.
static nb::object viewThroughDLPack(nb::handle value) {
  if (!nb::hasattr(value, "__dlpack__"))
    return nb::borrow(value);
  try {
    return nb::module_::import_("numpy").attr("from_dlpack")(value);
  } catch (nb::python_error &error) {
    if (!error.matches(PyExc_Exception))
      throw;
    if (nb::object view = viewBFloats(value))
      return view;
    // What cannot be shared may still know how to copy itself.
    if (nb::hasattr(value, "__array__"))
      return nb::borrow(value);
    fail("an input cannot be passed to the CPU by DLPack: %S",
         error.value().ptr());
  }
}

nb::object python::viewAsArray(nb::handle value, QopsDType preferred,
                               QopsArray &array) {
  nb::object holder =
      PyArray_Check(value.ptr()) ? nb::borrow(value) : viewThroughDLPack(value);
  // Twice at most: NumPy swaps the bytes only of what is already an array.
  while (
      !PyArray_Check(holder.ptr()) ||
      !PyArray_ISCARRAY_RO(reinterpret_cast<PyArrayObject *>(holder.ptr()))) {
    PyObject *object = holder.ptr();
    bool adapts = (PyLong_CheckExact(object) && preferred != QopsDTypeBool) ||
                  (PyFloat_CheckExact(object) && preferred >= QopsDTypeF16);
    holder = takeConverted(PyArray_CheckFromAny(
        object, adapts ? release(getNumpyDType(preferred)) : nullptr, 0, 0,
        NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED, nullptr));
  }
  auto *source = reinterpret_cast<PyArrayObject *>(holder.ptr());
  array.dtype = getDType(source);
  array.rank = PyArray_NDIM(source);
  std::copy_n(PyArray_DIMS(source), std::min(array.rank, QOPS_MAX_RANK),
              array.shape);
  array.data = PyArray_DATA(source);
  array.owner = nullptr;
  return holder;
}

/// The name of the capsules that own outputs.
constexpr const char *kOwnerName = "qops.owner";

static std::array<npy_intp, QOPS_MAX_RANK>
getStrides(const mlir::qops::ViewLayout &layout, npy_intp elementBytes) {
  std::array<npy_intp, QOPS_MAX_RANK> strides{};
  // Unsigned, since the other sizes of an empty array may overflow.
  npy_uintp stride = elementBytes;
  for (int dim = layout.rank; dim-- > 0; stride *= layout.shape[dim])
    strides[dim] = static_cast<npy_intp>(stride);
  return strides;
}

/// The `owner` of the output that `array` is, or is a view of; or null.
static void *findOwner(PyArrayObject *array) {
  PyObject *base = PyArray_BASE(array);
  while (base && PyArray_Check(base))
    base = PyArray_BASE(reinterpret_cast<PyArrayObject *>(base));
  return PyCapsule_IsValid(base, kOwnerName)
             ? PyCapsule_GetPointer(base, kOwnerName)
             : nullptr;
}

/// Describes `value` in `array` if it is the first rows, along `axis`, of a
/// cache that a call has returned. Even that call's own array is checked, since
/// its shape, strides and dtype can be assigned.
static bool viewAsCache(PyObject *value, int axis, QopsArray &array) {
  if (axis < 0 || !PyArray_Check(value))
    return false;
  auto *source = reinterpret_cast<PyArrayObject *>(value);
  void *owner = findOwner(source);
  std::optional<mlir::qops::ViewLayout> layout =
      mlir::qops::getViewLayout(owner);
  if (!layout || layout->axis != axis || layout->data != PyArray_DATA(source) ||
      layout->rank != PyArray_NDIM(source) ||
      layout->dtype != getDType(source) || !PyArray_ISNOTSWAPPED(source))
    return false;
  auto strides = getStrides(*layout, PyArray_ITEMSIZE(source));
  for (int dim = 0; dim < layout->rank; ++dim) {
    int64_t size = array.shape[dim] = PyArray_DIM(source, dim);
    if ((dim == axis ? size > layout->length : size != layout->shape[dim]) ||
        (size > 1 && PyArray_STRIDE(source, dim) != strides[dim]))
      return false;
  }
  array.dtype = layout->dtype;
  array.rank = layout->rank;
  array.data = PyArray_DATA(source);
  array.owner = owner;
  return true;
}

/// An array that takes over the data of `output`.
static nb::object adopt(QopsArray &output) {
  if (qopsArrayGetDevice(&output) >= 0)
    return python::DeviceArray::adopt(output);
  nb::object owner =
      take(PyCapsule_New(output.owner, kOwnerName, [](PyObject *capsule) {
        qopsArrayRelease(PyCapsule_GetPointer(capsule, kOwnerName));
      }));
  std::optional<mlir::qops::ViewLayout> layout =
      mlir::qops::getViewLayout(std::exchange(output.owner, nullptr));
  PyArray_Descr *dtype = release(python::getNumpyDType(output.dtype));
  // A cache is read-only, since earlier and later outputs share its rows.
  nb::object array = take(PyArray_NewFromDescr(
      &PyArray_Type, dtype, output.rank, output.shape,
      layout ? getStrides(*layout, PyDataType_ELSIZE(dtype)).data() : nullptr,
      output.data, layout ? NPY_ARRAY_ALIGNED : NPY_ARRAY_CARRAY, nullptr));
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject *>(array.ptr()),
                            owner.release().ptr()) < 0)
    throw nb::python_error();
  return array;
}

/// None, an array, or a tuple of them.
static nb::object adoptAll(QopsArray *outputs, size_t count) try {
  if (count <= 1)
    return count == 0 ? nb::none() : adopt(*outputs);
  nb::object tuple = take(PyTuple_New(static_cast<Py_ssize_t>(count)));
  for (size_t index = 0; index < count; ++index)
    PyTuple_SetItem(tuple.ptr(), index, adopt(outputs[index]).release().ptr());
  return tuple;
} catch (...) {
  for (size_t index = 0; index < count; ++index)
    qopsArrayRelease(outputs[index].owner);
  throw;
}

/// None for an empty name.
static nb::object decodeName(std::string_view name) {
  if (name.empty())
    return nb::none();
  return take(PyUnicode_DecodeUTF8(
      name.data(), static_cast<Py_ssize_t>(name.size()), "surrogateescape"));
}

void python::Function::readNames() {
  nb::list all, varying, results;
  for (size_t index = 0; index < inputs.size(); ++index) {
    nb::object name = decodeName(qopsFunctionGetInputName(handle.get(), index));
    all.append(name);
    if (!qopsFunctionIsInputConstant(handle.get(), index))
      varying.append(name);
  }
  bool hasNames = false;
  for (size_t index = 0; index < outputs.size(); ++index) {
    nb::object name =
        decodeName(qopsFunctionGetOutputName(handle.get(), index));
    results.append(name);
    hasNames |= !name.is_none();
  }
  inputNames = nb::tuple(all);
  varyingNames = nb::tuple(varying);
  outputNames = nb::tuple(results);
  if (hasNames && outputs.size() > 1)
    outputsType =
        nb::module_::import_("qops._outputs").attr("with_names")(outputNames);
}

python::Function::Function(QopsFunction *function, bool isCuda)
    : handle(function, qopsFunctionDestroy), isCuda(isCuda) {
  for (size_t index = 0; index < qopsFunctionGetNumInputs(function); ++index) {
    inputs.push_back(qopsFunctionGetInput(function, index));
    allInputs.push_back({inputs.back().dtype});
  }
  for (size_t index = 0; index < qopsFunctionGetNumCaches(function); ++index) {
    caches.push_back(qopsFunctionGetCache(function, index));
    allInputs[caches.back().input].cacheAxis = caches.back().axis;
  }
  for (size_t index = 0; index < inputs.size(); ++index)
    (qopsFunctionIsInputConstant(function, index) ? constantInputs
                                                  : varyingInputs)
        .push_back(allInputs[index]);
  for (size_t index = 0; index < qopsFunctionGetNumOutputs(function); ++index)
    outputs.push_back(qopsFunctionGetOutput(function, index));
  readNames();
}

python::Function::~Function() {
  handle.reset();
  Placement::dropReadInputs();
}

namespace {
/// The arguments of a call from `first` on, as arrays. Without a `placement`,
/// all are taken to be on the host.
struct Inputs {
  Inputs(PyObject *arguments, size_t first,
         const std::vector<python::Input> &specs,
         std::optional<python::Placement> &placement)
      : count(PyTuple_Size(arguments) - first), arrays(count) {
    for (size_t index = 0; index < count; ++index) {
      PyObject *value = PyTuple_GetItem(arguments, first + index);
      if (!PyArray_Check(value) && nb::isinstance<python::Prepared>(value))
        fail("what prepare made must be the first argument of a call");
      python::Input spec =
          index < specs.size() ? specs[index] : python::Input{QopsDTypeF64};
      if ((placement &&
           placement->addInput(value, spec.cacheAxis, arrays[index])) ||
          viewAsCache(value, spec.cacheAxis, arrays[index]))
        continue;
      nb::object holder = python::viewAsArray(value, spec.dtype, arrays[index]);
      if (holder.ptr() != value)
        copies.push_back(std::move(holder));
    }
  }

  size_t count;
  Scratch<QopsArray> arrays;
  std::vector<nb::object> copies;
};
} // namespace

/// None for a function on the CPU.
static std::optional<python::Placement> place(const python::Function &function,
                                              nb::handle stream) {
  if (function.isCuda)
    return python::Placement(stream);
  if (!stream.is_none())
    fail("only a function that was compiled for CUDA takes a stream");
  return std::nullopt;
}

static const QopsPlacement *
handOver(std::optional<python::Placement> &placement) {
  static constexpr QopsPlacement kOnHost = {
      QOPS_CURRENT_DEVICE, nullptr, nullptr, 0, nullptr, nullptr};
  return placement ? placement->handOver() : &kOnHost;
}

python::Prepared *python::Function::prepare(const nb::args &constants,
                                            nb::handle stream) const {
  std::optional<Placement> placement = place(*this, stream);
  Inputs given(constants.ptr(), 0, constantInputs, placement);
  auto result =
      std::make_unique<Prepared>(Prepared{{nullptr, qopsPreparedDestroy}});
  callUnlocked([&, where = handOver(placement)] {
    QopsPrepared *prepared = nullptr;
    QopsError *error = qopsFunctionPrepareOn(
        handle.get(), where, given.arrays.data(), given.count, &prepared);
    result->handle.reset(prepared);
    return placement ? placement->finish(handle.get(), error) : error;
  });
  Placement::dropReadInputs();
  return result.release();
}

nb::object python::Function::toDevice(nb::handle array,
                                      std::optional<unsigned short> device,
                                      nb::handle stream) const {
  QopsArray host, copy;
  nb::object holder = viewAsArray(
      array, PyLong_Check(array.ptr()) ? QopsDTypeI64 : QopsDTypeF64, host);
  callUnlocked(qopsFunctionUpload, handle.get(),
               device ? *device : QOPS_CURRENT_DEVICE, getStream(stream), &host,
               &copy);
  return adoptAll(&copy, 1);
}

/// Moves each of the `keywords` to its place among the `arguments`, in which
/// the inputs called `names` start at `first`. One more keyword may be
/// `stream`.
static nb::object placeKeywords(nb::handle arguments, size_t first,
                                const nb::tuple &names, nb::handle keywords,
                                nb::handle &stream) {
  size_t numGiven = nb::len(arguments) - first;
  for (auto [key, value] : nb::borrow<nb::dict>(keywords)) {
    size_t index = 0;
    while (index < names.size() && !key.equal(names[index]))
      ++index;
    if (index < std::min(numGiven, names.size()))
      fail("input %R is given both by position and by name", key.ptr());
    if (index < names.size())
      continue;
    if (PyUnicode_CompareWithASCIIString(key.ptr(), "stream") == 0)
      stream = value;
    else if (nb::cast<size_t>(names.attr("count")(nb::none())) == names.size())
      fail("there is no input %R: this function's inputs have no names, so "
           "give them by position",
           key.ptr());
    else
      fail("there is no input %R, expected one of %R", key.ptr(), names.ptr());
  }
  if (nb::len(keywords) == (stream ? 1 : 0))
    return nb::borrow(arguments);

  nb::list all(arguments);
  for (size_t index = numGiven; index < names.size(); ++index) {
    PyObject *value = PyDict_GetItem(keywords.ptr(), names[index].ptr());
    if (!value)
      fail("input %zu (%R) is missing", index, names[index].ptr());
    all.append(nb::handle(value));
  }
  return nb::tuple(all);
}

/// The `Prepared` that a call starts with; null if it has none.
static const QopsPrepared *findPrepared(PyObject *arguments) {
  if (PyTuple_Size(arguments) == 0)
    return nullptr;
  PyObject *first = PyTuple_GetItem(arguments, 0);
  if (PyArray_Check(first) || !nb::isinstance<python::Prepared>(first) ||
      !nb::inst_ready(first))
    return nullptr;
  return nb::inst_ptr<python::Prepared>(first)->handle.get();
}

PyObject *python::Function::call(PyObject *self, PyObject *arguments,
                                 PyObject *keywords) try {
  if (!nb::inst_ready(self))
    fail("a Function comes from qops.compile or qops.load");
  const Function &function = *nb::inst_ptr<Function>(self);
  const QopsPrepared *prepared = findPrepared(arguments);
  nb::handle stream;
  nb::object all = nb::borrow(arguments);
  if (keywords)
    all = placeKeywords(arguments, prepared != nullptr,
                        prepared ? function.varyingNames : function.inputNames,
                        keywords, stream);
  std::optional<Placement> placement =
      place(function, stream ? stream : Py_None);
  if (!prepared && !function.constantInputs.empty() &&
      PyErr_WarnEx(
          PyExc_RuntimeWarning,
          "the qops.constant inputs are packed anew on this call, which is "
          "slow; pass function.prepare(...) as the first argument",
          1) < 0)
    throw nb::python_error();
  Inputs inputs(all.ptr(), prepared != nullptr,
                prepared ? function.varyingInputs : function.allInputs,
                placement);
  size_t numOutputs = function.outputs.size();
  Scratch<QopsArray> outputs(numOutputs);
  const QopsPlacement *where = handOver(placement);

  // Not a guard: at exit Python ends a daemon thread as it takes the lock back,
  // by unwinding, which no destructor may start.
  PyThreadState *state = PyEval_SaveThread();
  QopsError *error = mlir::qops::runWithCacheViews(
      function.handle.get(), where, prepared, inputs.arrays.data(),
      inputs.count, outputs.data(), numOutputs);
  if (placement) {
    bool hasOutputs = !error;
    error = placement->finish(function.handle.get(), error);
    for (size_t index = 0; error && hasOutputs && index < numOutputs; ++index)
      qopsArrayRelease(outputs[index].owner);
  }
  PyEval_RestoreThread(state);
  if (placement)
    Placement::dropReadInputs();
  check(error);
  nb::object results = adoptAll(outputs.data(), numOutputs);
  if (function.outputsType)
    results = function.outputsType(results);
  return results.release().ptr();
} catch (nb::python_error &error) {
  error.restore();
  return nullptr;
} catch (std::bad_alloc &) {
  return PyErr_NoMemory();
}

nb::object python::Function::run(nb::pointer_and_handle<Function> self,
                                 const nb::args &arguments,
                                 const nb::kwargs &keywords) {
  nb::object results =
      take(call(self.h.ptr(), arguments.ptr(), keywords.ptr()));
  const nb::tuple &names = self.p->outputNames;
  nb::dict named;
  for (size_t index = 0; index < names.size(); ++index) {
    nb::object key =
        names[index].is_none() ? nb::cast(index) : nb::borrow(names[index]);
    named[key] = names.size() == 1 ? results : nb::object(results[index]);
  }
  return named;
}
