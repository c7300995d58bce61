//===- Internal.h - What only the Python package uses -----------*- C++ -*-===//
//
// This is no part of the C API, and is not exported.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CAPI_INTERNAL_H
#define QOPS_LIB_CAPI_INTERNAL_H

#include "qops-c/Qops.h"
#include "qops/Compiler/CompileOptions.h"

#include <atomic>
#include <memory>
#include <optional>

namespace mlir::qops {

/// Makes this thread's compilations and passes fail once `request` is set.
void heedStopRequest(const std::atomic<bool> *request);

/// Fills in what depends on this thread, so that another can compile.
QopsError *resolveOptions(CompileOptions &options);

/// Lets go of `module` as soon as it can. Without one it only looks in the
/// cache for `options.origin`, and may give null.
QopsError *compileOrLoad(std::shared_ptr<const QopsModule> module,
                         const CompileOptions &options,
                         QopsFunction **function);

/// See `SourceModule::defineResource`.
QopsError *defineResource(QopsModule *module, const char *key,
                          const void *bytes, size_t size);

/// Writes a file whole or not at all. `extension` names its format.
QopsError *writeFile(const char *path, const char *extension, const char *bytes,
                     size_t size);
QopsError *writeModule(const QopsModule *module, const char *path,
                       bool asBytecode);

/// Whether it is for CUDA, which the caller of `qopsFunctionLoad` cannot know.
bool usesDevice(const QopsFunction *function);

/// Waits for the work that is queued on the stream of `placement`.
QopsError *waitForStream(const QopsFunction *function,
                         const QopsPlacement *placement);

/// `qopsFunctionRunOn`, but the output of a cache is a view; see CacheBuffer.h.
/// Every input's `owner` is set: for a cache, to a view's if its data is the
/// first rows of that view. Outputs on a device are concealed; see Traps.h.
QopsError *runWithCacheViews(const QopsFunction *function,
                             const QopsPlacement *placement,
                             const QopsPrepared *prepared,
                             const QopsArray *inputs, size_t numInputs,
                             QopsArray *outputs, size_t numOutputs);

/// For an output whose address leaves without `qopsArrayShare`.
QopsError *exposeOutput(const QopsArray *output);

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
std::optional<ViewLayout> getViewLayout(void *owner);

/// Makes an ordinary output of a view on a device.
QopsError *copyDeviceView(const QopsArray *view, QopsArray *copy);

} // namespace mlir::qops

#endif // QOPS_LIB_CAPI_INTERNAL_H
