//===- Internal.h - What only the Python package uses -----------*- C++ -*-===//
//
// This is no part of the C API, and libQopsC.so does not export it.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CAPI_INTERNAL_H
#define QOPS_LIB_CAPI_INTERNAL_H

#include "qops-c/Qops.h"
#include "qops/Compiler/CompileOptions.h"

#include <atomic>
#include <memory>
#include <optional>

/// Names a function's symbol `qopsInternal_<name>`. The wheel's library exports
/// those to the extension, and nothing from MLIR's namespace.
#define QOPS_INTERNAL(name) __asm__("qopsInternal_" #name)

namespace mlir::qops {

/// Makes this thread's compilations and passes fail once `request` is set.
void heedStopRequest(const std::atomic<bool> *request)
    QOPS_INTERNAL(heedStopRequest);

/// Fills in what depends on this thread, so that another can compile.
QopsError *resolveOptions(CompileOptions &options)
    QOPS_INTERNAL(resolveOptions);

/// Lets go of `module` as soon as it can. Without one it only looks in the
/// cache for `options.origin`, and may give null.
QopsError *compileOrLoad(std::shared_ptr<const QopsModule> module,
                         const CompileOptions &options, QopsFunction **function)
    QOPS_INTERNAL(compileOrLoad);

/// See `SourceModule::defineResource`.
QopsError *defineResource(QopsModule *module, const char *key,
                          const void *bytes, size_t size)
    QOPS_INTERNAL(defineResource);

/// Writes a file whole or not at all. `extension` names its format.
QopsError *writeFile(const char *path, const char *extension, const char *bytes,
                     size_t size) QOPS_INTERNAL(writeFile);
QopsError *writeModule(const QopsModule *module, const char *path,
                       bool asBytecode) QOPS_INTERNAL(writeModule);

/// Whether it is for CUDA, which the caller of `qopsFunctionLoad` cannot know.
bool usesDevice(const QopsFunction *function) QOPS_INTERNAL(usesDevice);

/// Waits for the work that is queued on the stream of `placement`.
QopsError *waitForStream(const QopsFunction *function,
                         const QopsPlacement *placement)
    QOPS_INTERNAL(waitForStream);

/// `qopsFunctionRunOn`, but the output of a cache is a view; see CacheBuffer.h.
/// Every input's `owner` is set: for a cache, to a view's if its data is the
/// first rows of that view. Outputs on a device are concealed; see Traps.h.
QopsError *
runWithCacheViews(const QopsFunction *function, const QopsPlacement *placement,
                  const QopsPrepared *prepared, const QopsArray *inputs,
                  size_t numInputs, QopsArray *outputs, size_t numOutputs)
    QOPS_INTERNAL(runWithCacheViews);

/// For an output whose address leaves without `qopsArrayShare`.
QopsError *exposeOutput(const QopsArray *output) QOPS_INTERNAL(exposeOutput);

/// A view is the first `length` rows along `axis` of a dense buffer.
struct ViewLayout {
  QopsDType dtype;
  int32_t rank, axis;
  /// The buffer's.
  const int64_t *shape;
  const void *data;
  int64_t length;
};

/// None unless `owner` is that of a view.
std::optional<ViewLayout> getViewLayout(void *owner)
    QOPS_INTERNAL(getViewLayout);

/// Makes an ordinary output of a view on a device.
QopsError *copyDeviceView(const QopsArray *view, QopsArray *copy)
    QOPS_INTERNAL(copyDeviceView);

} // namespace mlir::qops

#endif // QOPS_LIB_CAPI_INTERNAL_H
