//===- DeviceArray.cpp - Arrays on a CUDA device, in and out --------------===//

#include "DeviceArray.h"

#include "CAPI/Internal.h"
#include "DLPack.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <algorithm>
#include <array>
#include <atomic>

namespace nb = nanobind;
using namespace nb::literals;
using namespace qops::python;
using dlpack::Kind;

/// In the order of `QopsDType`.
constexpr std::array<dlpack::DType, 13> kDTypes = {{{Kind::Bool, 8},
                                                    {Kind::Int, 8},
                                                    {Kind::UInt, 8},
                                                    {Kind::Int, 16},
                                                    {Kind::UInt, 16},
                                                    {Kind::Int, 32},
                                                    {Kind::UInt, 32},
                                                    {Kind::Int, 64},
                                                    {Kind::UInt, 64},
                                                    {Kind::Float, 16},
                                                    {Kind::BFloat, 16},
                                                    {Kind::Float, 32},
                                                    {Kind::Float, 64}}};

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
      stream ? reinterpret_cast<intptr_t>(stream) : dlpack::kDefaultStream;
  nb::object method = value.attr("__dlpack__");
  try {
    return method("stream"_a = number, "max_version"_a = nb::make_tuple(1, 0));
  } catch (nb::python_error &error) {
    if (!error.matches(PyExc_TypeError))
      throw;
  }
  return method("stream"_a = number);
}

/// The capsule is left unconsumed, so it keeps the tensor for as long as it
/// lives.
static const dlpack::Tensor &getTensor(nb::handle capsule, size_t index) {
  auto open = [&](const char *name) {
    return PyCapsule_IsValid(capsule.ptr(), name)
               ? PyCapsule_GetPointer(capsule.ptr(), name)
               : nullptr;
  };
  if (void *managed = open(dlpack::Managed::kCapsuleName))
    return static_cast<dlpack::Managed *>(managed)->tensor;
  auto *versioned =
      static_cast<dlpack::Versioned *>(open(dlpack::Versioned::kCapsuleName));
  if (!versioned || versioned->major != 1)
    fail("input %zu gave no DLPack capsule of version 1 or earlier", index);
  return versioned->tensor;
}

static bool isContiguous(const dlpack::Tensor &tensor) {
  if (!tensor.strides ||
      std::count(tensor.shape, tensor.shape + tensor.rank, 0) != 0)
    return true;
  uint64_t stride = 1;
  for (int dim = tensor.rank - 1; dim >= 0; stride *= tensor.shape[dim--])
    if (tensor.shape[dim] != 1 &&
        static_cast<uint64_t>(tensor.strides[dim]) != stride)
      return false;
  return true;
}

static void describe(const dlpack::Tensor &tensor, size_t index,
                     QopsArray &array) {
  const auto *dtype = std::find(kDTypes.begin(), kDTypes.end(), tensor.dtype);
  if (dtype == kDTypes.end())
    fail("input %zu has a dtype other than booleans, integers and floats",
         index);
  if (tensor.rank < 0 || tensor.rank > QOPS_MAX_RANK)
    fail("input %zu has %d dimensions, expected 0 to %d", index, tensor.rank,
         QOPS_MAX_RANK);
  if (!isContiguous(tensor))
    fail("input %zu is on a device and is not contiguous; make it so first",
         index);
  array.dtype = static_cast<QopsDType>(dtype - kDTypes.begin());
  array.rank = tensor.rank;
  std::copy_n(tensor.shape, tensor.rank, array.shape);
  array.data = static_cast<char *>(tensor.data) + tensor.byteOffset;
  array.owner = nullptr;
}

static bool isOnCuda(nb::handle value) {
  if (!nb::hasattr(value, "__dlpack_device__"))
    return false;
  nb::object type = value.attr("__dlpack_device__")()[0];
  return type.equal(nb::int_(dlpack::kCuda)) ||
         type.equal(nb::int_(dlpack::kCudaManaged));
}

Placement::Placement(nb::handle stream) : isStreamChosen(!stream.is_none()) {
  placement.device = QOPS_CURRENT_DEVICE;
  placement.stream = getStream(stream);
}

bool Placement::addInput(nb::handle value, QopsArray &array) {
  size_t index = onDevice.size();
  onDevice.push_back(isOnCuda(value));
  if (!onDevice.back())
    return false;
  int device = 0;
  if (nb::isinstance<DeviceArray>(value) && nb::inst_ready(value)) {
    // The runtime orders and keeps its own outputs, and at less cost.
    const DeviceArray &own = *nb::inst_ptr<DeviceArray>(value);
    array = *own.array;
    readsForeignMemory |= own.isExported;
    device = qopsArrayGetDevice(&array);
  } else {
    try {
      held.capsules.push_back(requestCapsule(value, placement.stream));
    } catch (nb::python_error &error) {
      if (!error.matches(PyExc_Exception))
        throw;
      fail("input %zu cannot be passed by DLPack: %S", index,
           error.value().ptr());
    }
    const dlpack::Tensor &tensor = getTensor(held.capsules.back(), index);
    describe(tensor, index, array);
    device = tensor.device;
    readsForeignMemory = true;
  }
  if (!std::exchange(placement.outputsOnDevice, 1))
    placement.device = device;
  return true;
}

static std::atomic<Placement::HeldInputs *> readInputs{nullptr};

const QopsPlacement *Placement::handOver() {
  placement.inputsOnDevice = onDevice.data();
  if (held.capsules.empty())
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

nb::object DeviceArray::adopt(QopsArray &output) {
  auto *copy = new QopsArray(output);
  output.owner = nullptr;
  return nb::cast(DeviceArray{{copy, [](QopsArray *array) {
                                 qopsArrayRelease(array->owner);
                                 delete array;
                               }}});
}

static nb::tuple getShape(const DeviceArray &self) {
  nb::list shape;
  for (int dim = 0; dim < self.array->rank; ++dim)
    shape.append(self.array->shape[dim]);
  return nb::tuple(shape);
}

using Device = std::pair<int, int>;

static Device getDevice(const DeviceArray &self) {
  return {dlpack::kCuda, qopsArrayGetDevice(self.array.get())};
}

static nb::object toNumpy(const DeviceArray &self) {
  nb::object copy = nb::module_::import_("numpy").attr("empty")(
      getShape(self), getNumpyDType(self.array->dtype));
  QopsArray host;
  viewAsArray(copy, self.array->dtype, host);
  callUnlocked(qopsArrayDownload, self.array.get(), host.data);
  Placement::dropReadInputs();
  return copy;
}

/// Its consumer may drop the tensor on any thread, without the GIL.
template <typename Managed>
static nb::object makeCapsule(const DeviceArray &self) {
  struct Export {
    Managed managed{};
    std::shared_ptr<const QopsArray> array;
    int64_t shape[QOPS_MAX_RANK], strides[QOPS_MAX_RANK];
  };
  auto exported = std::make_unique<Export>();
  const QopsArray &array = *(exported->array = self.array);
  uint64_t stride = 1;
  for (int dim = array.rank - 1; dim >= 0; stride *= array.shape[dim--]) {
    exported->shape[dim] = array.shape[dim];
    exported->strides[dim] = static_cast<int64_t>(stride);
  }
  Managed &managed = exported->managed;
  managed.tensor = {
      array.data,           dlpack::kCuda,   getDevice(self).second, array.rank,
      kDTypes[array.dtype], exported->shape, exported->strides,      0};
  managed.deleter = [](Managed *own) {
    delete static_cast<Export *>(own->manager);
  };
  PyObject *capsule =
      PyCapsule_New(&managed, Managed::kCapsuleName, [](PyObject *dying) {
        // A consumer renames it.
        if (!PyCapsule_IsValid(dying, Managed::kCapsuleName))
          return;
        auto *own = static_cast<Managed *>(
            PyCapsule_GetPointer(dying, Managed::kCapsuleName));
        own->deleter(own);
      });
  if (!capsule)
    throw nb::python_error();
  managed.manager = exported.release();
  return nb::steal(capsule);
}

static nb::object toDLPack(DeviceArray &self, nb::handle stream,
                           std::optional<std::pair<int, int>> maxVersion,
                           std::optional<Device> device,
                           std::optional<bool> copy) {
  if (device == Device{dlpack::kCpu, 0} && copy != false)
    return maxVersion
               ? toNumpy(self).attr("__dlpack__")("max_version"_a = maxVersion)
               : toNumpy(self).attr("__dlpack__")();
  if ((device && device != getDevice(self)) || copy == true)
    throw nb::buffer_error(
        "a DeviceArray is exported in place, or as a copy on the CPU");
  if (!stream.equal(nb::int_(dlpack::kNoStream)))
    check(qopsArrayShare(self.array.get(), getStream(stream)));
  self.isExported = true;
  return maxVersion && maxVersion->first >= 1
             ? makeCapsule<dlpack::Versioned>(self)
             : makeCapsule<dlpack::Managed>(self);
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
