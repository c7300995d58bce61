//===- DeviceArray.cpp - Arrays on a CUDA device, in and out --------------===//

#include "DeviceArray.h"

#include "CAPI/Internal.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <algorithm>
#include <array>
#include <atomic>

namespace nb = nanobind;
using namespace nb::literals;
using namespace qops::python;
using Code = nb::dlpack::dtype_code;

static constexpr nb::dlpack::dtype makeDType(Code code, uint8_t bits) {
  return {static_cast<uint8_t>(code), bits, /*lanes=*/1};
}

/// In the order of `QopsDType`.
constexpr std::array kDTypes = {
    makeDType(Code::Bool, 8),    makeDType(Code::Int, 8),
    makeDType(Code::UInt, 8),    makeDType(Code::Int, 16),
    makeDType(Code::UInt, 16),   makeDType(Code::Int, 32),
    makeDType(Code::UInt, 32),   makeDType(Code::Int, 64),
    makeDType(Code::UInt, 64),   makeDType(Code::Float, 16),
    makeDType(Code::Bfloat, 16), makeDType(Code::Float, 32),
    makeDType(Code::Float, 64)};

/// The `stream` arguments of `__dlpack__` that mean CUDA's default stream, and
/// that the consumer needs no synchronization.
constexpr int64_t kDefaultStream = 1, kNoStream = -1;

void *qops::python::getStream(nb::handle stream) {
  if (stream.is_none())
    return nullptr;
  nb::object number = nb::borrow(stream);
  if (!PyLong_Check(stream.ptr()))
    number = nb::hasattr(stream, "__cuda_stream__")
                 ? nb::object(stream.attr("__cuda_stream__")()[1])
                 : nb::getattr(stream, "cuda_stream", stream);
  uintptr_t handle = 0;
  if (!PyLong_CheckExact(number.ptr()) || !nb::try_cast(number, handle)) {
    PyErr_Format(PyExc_TypeError,
                 "stream is %R, expected a CUDA stream or its handle",
                 stream.ptr());
    throw nb::python_error();
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): so Python passes handles.
  return reinterpret_cast<void *>(handle);
}

//===----------------------------------------------------------------------===//
// In
//===----------------------------------------------------------------------===//

/// Asks for the capsule of `value`, and for `stream` to wait until it is ready.
static nb::object requestCapsule(nb::handle value, void *stream) {
  intptr_t number =
      stream ? reinterpret_cast<intptr_t>(stream) : kDefaultStream;
  nb::object method = value.attr("__dlpack__");
  try {
    return method("stream"_a = number, "max_version"_a = nb::make_tuple(1, 0));
  } catch (nb::python_error &error) {
    if (!error.matches(PyExc_TypeError))
      throw;
  }
  return method("stream"_a = number);
}

/// Takes over the tensor of `capsule`.
static ForeignTensor takeTensor(nb::handle capsule, size_t index) {
  // Every version starts with its major number, which nanobind does not check.
  constexpr const char *kVersioned = "dltensor_versioned";
  bool isTooNew = PyCapsule_IsValid(capsule.ptr(), kVersioned) &&
                  *static_cast<uint32_t *>(PyCapsule_GetPointer(
                      capsule.ptr(), kVersioned)) != nb::dlpack::major_version;
  ForeignTensor tensor;
  if (!PyCapsule_CheckExact(capsule.ptr()) || isTooNew ||
      !nb::try_cast(capsule, tensor, /*convert=*/false))
    fail("input %zu gave no valid DLPack capsule of version 1 or earlier",
         index);
  return tensor;
}

static bool isContiguous(const ForeignTensor &tensor) {
  const int64_t *shape = tensor.shape_ptr();
  if (std::count(shape, shape + tensor.ndim(), 0) != 0)
    return true;
  uint64_t stride = 1;
  for (size_t dim = tensor.ndim(); dim-- > 0; stride *= shape[dim])
    if (shape[dim] != 1 && static_cast<uint64_t>(tensor.stride(dim)) != stride)
      return false;
  return true;
}

static void describe(const ForeignTensor &tensor, size_t index,
                     QopsArray &array) {
  const auto *dtype = std::find(kDTypes.begin(), kDTypes.end(), tensor.dtype());
  if (dtype == kDTypes.end())
    fail("input %zu has a dtype other than booleans, integers and floats",
         index);
  if (tensor.ndim() > QOPS_MAX_RANK)
    fail("input %zu has %zu dimensions, expected 0 to %d", index, tensor.ndim(),
         QOPS_MAX_RANK);
  if (!isContiguous(tensor))
    fail("input %zu is on a device and is not contiguous; make it so first",
         index);
  array.dtype = static_cast<QopsDType>(dtype - kDTypes.begin());
  array.rank = static_cast<int>(tensor.ndim());
  std::copy_n(tensor.shape_ptr(), tensor.ndim(), array.shape);
  array.data = const_cast<void *>(tensor.data());
  array.owner = nullptr;
}

static bool isOnCuda(nb::handle value) {
  if (!nb::hasattr(value, "__dlpack_device__"))
    return false;
  nb::object type = value.attr("__dlpack_device__")()[0];
  return type.equal(nb::int_(nb::device::cuda::value)) ||
         type.equal(nb::int_(nb::device::cuda_managed::value));
}

Placement::Placement(nb::handle stream) : isStreamChosen(!stream.is_none()) {
  placement.device = QOPS_CURRENT_DEVICE;
  placement.stream = getStream(stream);
}

bool Placement::addInput(nb::handle value, int cacheAxis, QopsArray &array) {
  size_t index = onDevice.size();
  onDevice.push_back(isOnCuda(value));
  if (!onDevice.back())
    return false;
  int device = 0;
  if (nb::isinstance<DeviceArray>(value) && nb::inst_ready(value)) {
    // The runtime orders and keeps its own outputs, and at less cost.
    const DeviceArray &own = *nb::inst_ptr<DeviceArray>(value);
    array = *own.array;
    if (auto view = mlir::qops::getViewLayout(array.owner);
        view && view->axis != cacheAxis)
      array = *copies.emplace_back(own.getDense());
    readsForeignMemory |= own.isExported;
    device = qopsArrayGetDevice(&array);
  } else {
    nb::object capsule;
    try {
      capsule = requestCapsule(value, placement.stream);
    } catch (nb::python_error &error) {
      if (!error.matches(PyExc_Exception))
        throw;
      fail("input %zu cannot be passed by DLPack: %S", index,
           error.value().ptr());
    }
    const ForeignTensor &tensor =
        held.tensors.emplace_back(takeTensor(capsule, index));
    describe(tensor, index, array);
    device = tensor.device_id();
    readsForeignMemory = true;
  }
  if (!std::exchange(placement.outputsOnDevice, 1))
    placement.device = device;
  return true;
}

static std::atomic<Placement::HeldInputs *> readInputs{nullptr};

const QopsPlacement *Placement::handOver() {
  placement.inputsOnDevice = onDevice.data();
  if (held.tensors.empty())
    return &placement;
  placement.userData = new HeldInputs(std::move(held));
  placement.onInputsRead = [](void *userData) {
    auto *inputs = static_cast<HeldInputs *>(userData);
    inputs->next = readInputs.load();
    while (!readInputs.compare_exchange_weak(inputs->next, inputs)) {
    }
  };
  return &placement;
}

QopsError *Placement::finish(const QopsFunction *function,
                             QopsError *error) const {
  if (isStreamChosen || !readsForeignMemory)
    return error;
  // Even a call that has failed may have queued work.
  QopsError *failure = mlir::qops::waitForStream(function, &placement);
  if (!error)
    return failure;
  qopsErrorDestroy(failure);
  return error;
}

void Placement::dropReadInputs() {
  for (HeldInputs *inputs = readInputs.exchange(nullptr); inputs;)
    delete std::exchange(inputs, inputs->next);
}

//===----------------------------------------------------------------------===//
// Out
//===----------------------------------------------------------------------===//

static std::shared_ptr<const QopsArray> takeOver(QopsArray &output) {
  auto *copy = new QopsArray(output);
  output.owner = nullptr;
  return {copy, [](QopsArray *array) {
            qopsArrayRelease(array->owner);
            delete array;
          }};
}

nb::object DeviceArray::adopt(QopsArray &output) {
  return nb::cast(DeviceArray{takeOver(output)});
}

static bool isCacheView(const DeviceArray &self) {
  return mlir::qops::getViewLayout(self.array->owner).has_value();
}

std::shared_ptr<const QopsArray> DeviceArray::getDense() const {
  if (!isCacheView(*this))
    return array;
  QopsArray copy;
  callUnlocked(mlir::qops::copyDeviceView, array.get(), &copy);
  return takeOver(copy);
}

static nb::tuple getShape(const DeviceArray &self) {
  nb::list shape;
  for (int dim = 0; dim < self.array->rank; ++dim)
    shape.append(self.array->shape[dim]);
  return nb::tuple(shape);
}

using Device = std::pair<int, int>;

static Device getDevice(const DeviceArray &self) {
  return {nb::device::cuda::value, qopsArrayGetDevice(self.array.get())};
}

static nb::object toNumpy(const DeviceArray &self) {
  nb::object copy = nb::module_::import_("numpy").attr("empty")(
      getShape(self), getNumpyDType(self.array->dtype));
  QopsArray host;
  viewAsArray(copy, self.array->dtype, host);
  callUnlocked(qopsArrayDownload, self.getDense().get(), host.data);
  Placement::dropReadInputs();
  return copy;
}

/// An object whose `__dlpack__` exports `self` in place, and keeps it alive.
static nb::object makeExporter(const DeviceArray &self) {
  using Owner = std::shared_ptr<const QopsArray>;
  nb::capsule owner(new Owner(self.array), [](void *held) noexcept {
    delete static_cast<Owner *>(held);
  });
  const QopsArray &array = *self.array;
  size_t shape[QOPS_MAX_RANK];
  std::copy_n(array.shape, array.rank, shape);
  return nb::cast(nb::ndarray<nb::array_api>(
                      array.data, array.rank, shape, owner, /*strides=*/nullptr,
                      kDTypes[array.dtype], nb::device::cuda::value,
                      getDevice(self).second),
                  nb::rv_policy::reference);
}

/// NumPy before 2.1 takes no `max_version`, so it is passed only if given.
static nb::object exportCapsule(nb::handle exporter,
                                std::optional<std::pair<int, int>> maxVersion) {
  nb::object method = exporter.attr("__dlpack__");
  return maxVersion ? method("max_version"_a = maxVersion) : method();
}

static nb::object toDLPack(DeviceArray &self, nb::handle stream,
                           std::optional<std::pair<int, int>> maxVersion,
                           std::optional<Device> device,
                           std::optional<bool> copy) {
  if (device == Device{nb::device::cpu::value, 0} && copy != false)
    return exportCapsule(toNumpy(self), maxVersion);
  // The consumer may write, and other outputs share a cache's rows.
  if (isCacheView(self)) {
    if (copy == false)
      throw nb::buffer_error("a cache is exported only as a copy");
    DeviceArray dense{self.getDense()};
    return toDLPack(dense, stream, maxVersion, device, std::nullopt);
  }
  if ((device && device != getDevice(self)) || copy == true)
    throw nb::buffer_error(
        "a DeviceArray is exported in place, or as a copy on the CPU");
  check(stream.equal(nb::int_(kNoStream))
            ? mlir::qops::exposeOutput(self.array.get())
            : qopsArrayShare(self.array.get(), getStream(stream)));
  self.isExported = true;
  return exportCapsule(makeExporter(self), maxVersion);
}

void DeviceArray::bind(nb::module_ &module) {
  auto getDType = [](const DeviceArray &self) {
    return getNumpyDType(self.array->dtype);
  };
  nb::class_<DeviceArray>(
      module, "DeviceArray", nb::is_final(),
      "An array on a CUDA device, which other libraries take by DLPack.")
      .def_prop_ro("shape", getShape, "The size of each dimension.")
      .def_prop_ro("dtype", getDType, "The type of the elements.")
      .def("numpy", toNumpy,
           "Waits until it is written, and copies it to the host.")
      .def("__dlpack_device__", getDevice)
      .def("__dlpack__", toDLPack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(),
           "copy"_a = nb::none())
      .def("__array__",
           [](const DeviceArray &, const nb::args &, const nb::kwargs &) {
             throw nb::type_error("a DeviceArray is on a CUDA device; its "
                                  "numpy() makes a copy on the host");
           })
      .def("__repr__", [=](const DeviceArray &self) {
        return nb::str("DeviceArray(shape={}, dtype={}, device={})")
            .format(getShape(self), getDType(self), getDevice(self).second);
      });
}
