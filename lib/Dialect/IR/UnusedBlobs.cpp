//===- UnusedBlobs.cpp - Freeing the bytes of replaced constants ----------===//

#include "qops/Dialect/IR/UnusedBlobs.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/BuiltinDialect.h"

using namespace mlir;
using namespace mlir::qops;

DialectResourceBlobManager &qops::getBlobManager(MLIRContext *context) {
  return DenseResourceElementsHandle::getManagerInterface(context)
      .getBlobManager();
}

SmallVector<BlobEntry *> qops::getBlobEntries(MLIRContext *context) {
  DialectResourceBlobManager &manager = getBlobManager(context);
  SmallVector<StringRef> keys;
  manager.getBlobMap([&](const llvm::StringMap<BlobEntry> &entries) {
    llvm::append_range(keys, entries.keys());
  });
  return llvm::map_to_vector(
      keys, [&](StringRef key) { return manager.lookup(key); });
}

DenseSet<const BlobEntry *> qops::findUsedBlobs(ModuleOp module) {
  DenseSet<const BlobEntry *> used;
  AttrTypeWalker walker;
  walker.addWalk([&](DenseResourceElementsAttr constant) {
    used.insert(constant.getRawHandle().getResource());
  });
  module.walk([&](Operation *op) {
    NamedAttrList attributes(op->getRawDictionaryAttrs());
    if (op->getPropertiesStorageSize() != 0)
      op->getName().populateInherentAttrs(op, attributes);
    for (NamedAttribute attribute : attributes)
      walker.walk(attribute.getValue());
  });
  return used;
}

void qops::releaseBlob(BlobEntry &entry) {
  entry.setBlob(UnmanagedAsmResourceBlob::allocateWithAlign({}, 1));
}

void qops::releaseBlobsExcept(MLIRContext *context,
                              const DenseSet<const BlobEntry *> &used) {
  for (BlobEntry *entry : getBlobEntries(context))
    if (entry->getBlob() && !used.contains(entry))
      releaseBlob(*entry);
}

void qops::releaseUnusedBlobs(ModuleOp module) {
  if (!getBlobEntries(module.getContext()).empty())
    releaseBlobsExcept(module.getContext(), findUsedBlobs(module));
}
