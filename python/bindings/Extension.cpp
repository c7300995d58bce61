//===- Extension.cpp - qops._native, the C API in Python ------------------===//
//
// The package's own Python wraps this, and `_native.pyi` gives its types.
//
//===----------------------------------------------------------------------===//

#include "CAPI/Internal.h"
#include "DeviceArray.h"
#include "Interruptible.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

namespace nb = nanobind;
using namespace nb::literals;
using namespace qops::python;

namespace {
struct Module {
  /// Raises if `compile` has taken it.
  const std::shared_ptr<QopsModule> &get() const {
    if (!handle)
      fail("the module has been compiled, and is gone");
    return handle;
  }

  /// Work that has been interrupted may still hold it.
  std::shared_ptr<QopsModule> handle;
};
} // namespace

/// `parser` gives its result through its argument, and reads `source`.
template <typename Parser>
static Module *parse(const nb::bytes &source, Parser parser) {
  auto result = std::make_shared<Module>();
  callInterruptibly(
      [=] {
        QopsModule *module = nullptr;
        QopsError *error = parser(&module);
        result->handle.reset(module, qopsModuleDestroy);
        return error;
      },
      source);
  return new Module(*result);
}

static Module *parseSource(const nb::bytes &source) {
  return parse(source, [bytes = source.c_str(),
                        size = source.size()](QopsModule **module) {
    return qopsModuleParse(bytes, size, module);
  });
}

static Module *parseFile(const nb::bytes &path) {
  return parse(path, [name = path.c_str()](QopsModule **module) {
    return qopsModuleParseFile(name, module);
  });
}

static void runPasses(const Module &module, const std::string &pipeline) {
  callInterruptibly([handle = module.get(), pipeline] {
    return qopsModuleRunPasses(handle.get(), pipeline.c_str());
  });
}

static void defineResource(const Module &module, const std::string &key,
                           nb::handle value) {
  QopsArray array;
  nb::object holder = viewAsArray(value, QopsDTypeF64, array);
  callUnlocked(mlir::qops::defineResource, module.get().get(), key.c_str(),
               array.data, nb::cast<size_t>(holder.attr("nbytes")));
}

/// Hands the module to the `write` of a binary file, a piece at a time.
static void streamModule(const Module &module, const nb::callable &write,
                         bool asBytecode) {
  static constexpr size_t kPieceBytes = 1 << 20;
  struct Sink {
    const nb::callable &write;
    std::exception_ptr failure;
  } sink{write, nullptr};
  auto forward = [](const char *bytes, size_t size, void *userData) {
    auto &sink = *static_cast<Sink *>(userData);
    nb::gil_scoped_acquire locked;
    try {
      for (size_t done = 0; done < size && !sink.failure; done += kPieceBytes)
        sink.write(nb::bytes(bytes + done, std::min(size - done, kPieceBytes)));
    } catch (...) {
      sink.failure = std::current_exception();
    }
  };
  callUnlocked([&, handle = module.get().get()]() -> QopsError * {
    if (asBytecode)
      return qopsModuleWriteBytecode(handle, forward, &sink);
    qopsModulePrint(handle, forward, &sink);
    return nullptr;
  });
  if (sink.failure)
    std::rethrow_exception(sink.failure);
}

static void append(const char *bytes, size_t size, void *text) {
  static_cast<std::string *>(text)->append(bytes, size);
}

/// A `(dtype, shape)` for each array, with None for `?`.
static nb::tuple describe(const std::vector<QopsArray> &specs) {
  nb::list described;
  for (const QopsArray &spec : specs) {
    nb::list shape;
    for (int dim = 0; dim < spec.rank; ++dim)
      shape.append(spec.shape[dim] == QOPS_DYNAMIC_SIZE
                       ? nb::none()
                       : nb::cast(spec.shape[dim]));
    described.append(
        nb::make_tuple(getNumpyDType(spec.dtype), nb::tuple(shape)));
  }
  return nb::tuple(described);
}

static void freeze(Module &module, const std::string &entry,
                   const std::map<size_t, nb::object> &values) {
  std::vector<size_t> indices;
  std::vector<QopsArray> arrays;
  std::vector<nb::object> holders;
  for (const auto &[index, value] : values) {
    indices.push_back(index);
    // A bare number is a scale or a zero point.
    QopsDType dtype = PyFloat_Check(value.ptr()) ? QopsDTypeF32 : QopsDTypeI32;
    holders.push_back(viewAsArray(value, dtype, arrays.emplace_back()));
  }
  callUnlocked(qopsModuleFreeze, module.get().get(), entry.c_str(),
               indices.data(), arrays.data(), arrays.size());
}

static Function *wrap(QopsFunction *function) {
  return new Function(function, mlir::qops::usesDevice(function));
}

static Function *compile(Module *module, const std::string &target,
                         const std::string &entry, int threads,
                         const std::string &chip, bool dp4a,
                         const std::string &origin, const nb::bytes &remarks,
                         bool emulate, bool consume, bool reorderSums,
                         bool tune, const nb::bytes &tuning, bool hasCaches) {
  mlir::qops::CompileOptions options{target,  entry, threads,
                                     emulate, chip,  dp4a};
  options.reorderSums = reorderSums;
  options.tune = tune;
  options.hasCaches = hasCaches;
  options.tuning.assign(tuning.c_str(), tuning.size());
  options.origin = origin;
  options.originRemarks.assign(remarks.c_str(), remarks.size());
  callUnlocked(mlir::qops::resolveOptions, std::ref(options));
  std::shared_ptr<QopsModule> source = module ? module->get() : nullptr;
  if (module && consume)
    module->handle.reset();
  using Owned = std::unique_ptr<QopsFunction, decltype(&qopsFunctionDestroy)>;
  auto result = std::make_shared<Owned>(nullptr, qopsFunctionDestroy);
  callInterruptibly([source = std::move(source), options, result]() mutable {
    QopsFunction *function = nullptr;
    QopsError *error =
        mlir::qops::compileOrLoad(std::move(source), options, &function);
    result->reset(function);
    return error;
  });
  return *result ? wrap(result->release()) : nullptr;
}

static Function *load(const std::filesystem::path &path, int threads) {
  QopsFunction *function = nullptr;
  callUnlocked(qopsFunctionLoad, path.c_str(), threads, &function);
  return wrap(function);
}

static void save(const Function &function, const std::filesystem::path &path) {
  callUnlocked(qopsFunctionSave, function.handle.get(), path.c_str());
}

static void bindModule(nb::module_ &extension) {
  nb::class_<Module>(extension, "Module", nb::is_final())
      .def_static("parse", parseSource)
      .def_static("parse_file", parseFile)
      .def("define_resource", defineResource)
      .def("to_text",
           [](const Module &module) {
             const QopsModule *handle = module.get().get();
             std::string text;
             nb::gil_scoped_release unlocked;
             qopsModulePrint(handle, append, &text);
             return text;
           })
      .def("to_bytecode",
           [](const Module &module) {
             std::string bytes;
             callUnlocked(qopsModuleWriteBytecode, module.get().get(), append,
                          &bytes);
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("stream", streamModule)
      .def("write",
           [](const Module &module, const std::filesystem::path &path,
              bool asBytecode) {
             callUnlocked(mlir::qops::writeModule, module.get().get(),
                          path.c_str(), asBytecode);
           })
      .def("run_passes", runPasses)
      .def("freeze", freeze);
  extension.def("compile", compile, "module"_a.none(), "target"_a, "entry"_a,
                "threads"_a, "chip"_a, "dp4a"_a, "origin"_a, "remarks"_a,
                "emulate"_a = false, "consume"_a = false,
                "reorder_sums"_a = false, "tune"_a = false,
                "tuning"_a = nb::bytes(""), "caches"_a = true);
  extension.def("write_file",
                [](const std::filesystem::path &path, const char *extension,
                   const nb::bytes &contents) {
                  callUnlocked(mlir::qops::writeFile, path.c_str(), extension,
                               contents.c_str(), contents.size());
                });
  extension.def("load", load, "path"_a, "threads"_a);
}

static void bindFunction(nb::module_ &extension) {
  static const PyType_Slot kSlots[] = {
      {Py_tp_call, reinterpret_cast<void *>(Function::call)}, {0, nullptr}};
  [[maybe_unused]] nb::class_<Prepared> prepared(
      extension, "Prepared", nb::is_final(),
      "The qops.constant inputs of a function, packed.");
  nb::class_<Function>(
      extension, "Function", nb::type_slots(kSlots), nb::is_final(),
      "A compiled function. It takes NumPy arrays or DLPack tensors by "
      "position or by name, and returns an array, a tuple of them, or None.")
      .def("run", &Function::run,
           "Calls the function, and returns a dict of its outputs by name.")
      .def_ro("input_names", &Function::inputNames,
              "The name of each input, or None.")
      .def_ro("output_names", &Function::outputNames,
              "The name of each output, or None.")
      .def("save", save, "path"_a,
           "Writes the code and the weights to a file, for qops.load.")
      .def("prepare", &Function::prepare, "constants"_a,
           "stream"_a = nb::none(),
           "Packs the qops.constant inputs. Pass the result first, then the "
           "others.")
      .def("to_device", &Function::toDevice, "array"_a, nb::kw_only(),
           "device"_a = nb::none(), "stream"_a = nb::none(),
           "Copies an array to a CUDA device of this function's target.")
      .def_prop_ro(
          "caches",
          [](const Function &function) {
            nb::list caches;
            for (const QopsCache &cache : function.caches)
              caches.append(
                  nb::make_tuple(cache.input, cache.output, cache.axis));
            return caches;
          },
          "The (input, output, axis) of each cache that is appended to in "
          "place.")
      .def_prop_ro(
          "inputs",
          [](const Function &function) { return describe(function.inputs); },
          "The (dtype, shape) of each input, with None for a dynamic size.")
      .def_prop_ro(
          "outputs",
          [](const Function &function) { return describe(function.outputs); },
          "The (dtype, shape) of each output, with None for a dynamic size.");
}

NB_MODULE(_native, extension) {
  // A function that a daemon thread or a cycle still holds at exit is no fault.
  nb::set_leak_warnings(false);
  extension.attr("__version__") = QOPS_VERSION;
  initializeCalls(extension);
  bindModule(extension);
  DeviceArray::bind(extension);
  bindFunction(extension);
}
