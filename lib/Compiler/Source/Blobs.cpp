//===- Blobs.cpp - The bytes of `dense_resource` constants ----------------===//

#include "Blobs.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/BuiltinDialect.h"
#include "qops/Dialect/IR/Constants.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Process.h"

#include <sys/mman.h>

using namespace mlir;
using BlobEntry = DialectResourceBlobManager::BlobEntry;

DialectResourceBlobManager &qops::getBlobManager(MLIRContext *context) {
  return DenseResourceElementsHandle::getManagerInterface(context)
      .getBlobManager();
}

static SmallVector<BlobEntry *> getBlobEntries(MLIRContext *context) {
  DialectResourceBlobManager &manager = qops::getBlobManager(context);
  SmallVector<StringRef> keys;
  manager.getBlobMap([&](const llvm::StringMap<BlobEntry> &entries) {
    llvm::append_range(keys, entries.keys());
  });
  return llvm::map_to_vector(
      keys, [&](StringRef key) { return manager.lookup(key); });
}

static AsmResourceBlob viewOf(const std::shared_ptr<AsmResourceBlob> &owner) {
  return UnmanagedAsmResourceBlob::allocateWithAlign(
      owner->getData(), owner->getDataAlignment(),
      [owner](void *, size_t, size_t) {});
}

void qops::shareBlobs(MLIRContext *from, MLIRContext *to,
                      llvm::StringMap<std::weak_ptr<AsmResourceBlob>> &shared) {
  for (BlobEntry *copy : getBlobEntries(to)) {
    BlobEntry *original = getBlobManager(from).lookup(copy->getKey());
    if (!original || !original->getBlob())
      continue;
    std::shared_ptr<AsmResourceBlob> owner = shared[copy->getKey()].lock();
    if (!owner) {
      owner =
          std::make_shared<AsmResourceBlob>(std::move(*original->getBlob()));
      shared[copy->getKey()] = owner;
      original->setBlob(viewOf(owner));
    }
    copy->setBlob(viewOf(owner));
  }
}

static DenseSet<const BlobEntry *> findUsedBlobs(ModuleOp module) {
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

static void releaseBlob(BlobEntry &entry) {
  entry.setBlob(UnmanagedAsmResourceBlob::allocateWithAlign({}, 1));
}

static void releaseBlobsExcept(MLIRContext *context,
                               const DenseSet<const BlobEntry *> &used) {
  for (BlobEntry *entry : getBlobEntries(context))
    if (entry->getBlob() && !used.contains(entry))
      releaseBlob(*entry);
}

void qops::releaseUnusedBlobs(ModuleOp module) {
  if (!getBlobEntries(module.getContext()).empty())
    releaseBlobsExcept(module.getContext(), findUsedBlobs(module));
}

/// Gives each page of `bytes` back to the system once it has been copied.
static void copyAndDiscard(MutableArrayRef<char> bytes, char *destination) {
  constexpr size_t kPieceBytes = 4 << 20;
  llvm::Align page(llvm::sys::Process::getPageSizeEstimate());
  size_t done =
      std::min(bytes.size(), llvm::offsetToAlignedAddr(bytes.data(), page));
  llvm::copy(bytes.take_front(done), destination);
  for (; bytes.size() - done >= kPieceBytes; done += kPieceBytes) {
    llvm::copy(bytes.slice(done, kPieceBytes), destination + done);
    madvise(&bytes[done], kPieceBytes, MADV_DONTNEED);
  }
  llvm::copy(bytes.drop_front(done), destination + done);
}

void qops::moveConstants(ModuleOp module, ArrayRef<ConstantMove> moves) {
  auto getEntry = [](const ConstantMove &move) {
    auto resource = dyn_cast<DenseResourceElementsAttr>(move.constant);
    return resource ? resource.getRawHandle().getResource() : nullptr;
  };
  DenseSet<const BlobEntry *> used = findUsedBlobs(module), kept = used;
  DenseMap<const BlobEntry *, int> movesLeft;
  for (const ConstantMove &move : moves) {
    ++movesLeft[getEntry(move)];
    kept.insert(getEntry(move));
  }
  releaseBlobsExcept(module.getContext(), kept);

  for (const ConstantMove &move : moves) {
    BlobEntry *entry = getEntry(move);
    bool isLastUse = entry && --movesLeft[entry] == 0 && !used.contains(entry);
    // A blob that is shared with another context is not mutable.
    if (isLastUse && entry->getBlob()->isMutable())
      copyAndDiscard(entry->getBlob()->getMutableData(), move.destination);
    else
      llvm::copy(ConstantData::of(move.constant)->getBytes(), move.destination);
    if (isLastUse)
      releaseBlob(*entry);
  }
}

static void printBlob(raw_ostream &os, const AsmResourceBlob &blob) {
  constexpr size_t kPieceBytes = 1 << 16;
  std::array<char, sizeof(uint32_t)> alignment;
  llvm::support::endian::write32le(alignment.data(), blob.getDataAlignment());
  os << "\"0x" << llvm::toHex(StringRef(alignment.data(), alignment.size()));
  for (StringRef rest = llvm::toStringRef(blob.getData()); !rest.empty();
       rest = rest.substr(kPieceBytes))
    os << llvm::toHex(rest.take_front(kPieceBytes));
  os << '"';
}

static void printBlobKey(raw_ostream &os, StringRef key) {
  bool isBare = !key.empty() && (llvm::isAlpha(key[0]) || key[0] == '_') &&
                llvm::all_of(key, [](char c) {
                  return llvm::isAlnum(c) || StringRef("_$.").contains(c);
                });
  if (isBare) {
    os << key;
    return;
  }
  os << '"';
  llvm::printEscapedString(key, os);
  os << '"';
}

void qops::printWithBlobs(ModuleOp module, raw_ostream &os,
                          OpPrintingFlags flags) {
  AsmState state(module, flags.elideLargeResourceString(0));
  module->print(os, state);
  SmallVector<const BlobEntry *> entries;
  for (const AsmDialectResourceHandle &handle :
       state.getDialectResources()[module.getContext()
                                       ->getLoadedDialect<BuiltinDialect>()])
    if (const BlobEntry *entry =
            cast<DenseResourceElementsHandle>(handle).getResource();
        entry->getBlob())
      entries.push_back(entry);
  if (entries.empty())
    return;
  os << "\n{-#\n  dialect_resources: {\n    builtin: {\n";
  llvm::interleave(
      entries, os,
      [&](const BlobEntry *entry) {
        printBlobKey(os.indent(6), entry->getKey());
        printBlob(os << ": ", *entry->getBlob());
      },
      ",\n");
  os << "\n    }\n  }\n#-}\n";
}
