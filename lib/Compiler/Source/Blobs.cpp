//===- Blobs.cpp - The bytes of `dense_resource` constants ----------------===//

#include "Blobs.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/Threading.h"
#include "qops/Dialect/IR/Constants.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Process.h"

#include <sys/mman.h>

using namespace mlir;
using namespace mlir::qops;

/// The heap would keep what is freed, often for a thread that allocates no
/// more.
static void discardPages(const void *data, size_t size) {
  llvm::Align page(llvm::sys::Process::getPageSizeEstimate());
  size_t skipped = std::min(size, llvm::offsetToAlignedAddr(data, page));
  if (size_t whole = llvm::alignDown(size - skipped, page.value()))
    madvise(const_cast<char *>(static_cast<const char *>(data)) + skipped,
            whole, MADV_DONTNEED);
}

std::optional<AsmResourceBlob> qops::copyToBlob(ArrayRef<char> bytes) {
  // MLIR's own allocation would end the process if it failed.
  constexpr size_t kAlignment = 64;
  auto *copy = static_cast<char *>(
      std::aligned_alloc(kAlignment, llvm::alignTo(bytes.size(), kAlignment)));
  if (!copy)
    return std::nullopt;
  llvm::copy(bytes, copy);
  return UnmanagedAsmResourceBlob::allocateWithAlign(
      {copy, bytes.size()}, kAlignment, [](void *data, size_t size, size_t) {
        discardPages(data, size);
        std::free(data);
      });
}

void qops::freeBlobsSeparately(MLIRContext *context, StringRef buffer) {
  for (BlobEntry *entry : getBlobEntries(context)) {
    AsmResourceBlob *blob = entry->getBlob();
    ArrayRef<char> bytes = blob ? blob->getData() : ArrayRef<char>();
    if (bytes.begin() < buffer.begin() || bytes.end() > buffer.end())
      continue;
    size_t alignment = blob->getDataAlignment();
    entry->setBlob(UnmanagedAsmResourceBlob::allocateWithAlign(
        bytes, alignment,
        [owner = std::move(*blob)](void *data, size_t size, size_t) {
          discardPages(data, size);
        }));
  }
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

void qops::copyAndDiscard(ArrayRef<char> bytes, char *destination) {
  constexpr size_t kPieceBytes = 4 << 20;
  for (size_t done = 0; done < bytes.size(); done += kPieceBytes) {
    ArrayRef<char> piece = bytes.drop_front(done).take_front(kPieceBytes);
    llvm::copy(piece, destination + done);
    discardPages(piece.data(), piece.size());
  }
}

void qops::moveConstants(ModuleOp module, ArrayRef<ConstantMove> moves) {
  auto getEntry = [](const ConstantMove &move) {
    auto resource = dyn_cast<DenseResourceElementsAttr>(move.constant);
    return resource ? resource.getRawHandle().getResource() : nullptr;
  };
  DenseSet<const BlobEntry *> used = findUsedBlobs(module), kept = used;
  DenseMap<const BlobEntry *, int> numMoves;
  for (const ConstantMove &move : moves) {
    ++numMoves[getEntry(move)];
    kept.insert(getEntry(move));
  }
  releaseBlobsExcept(module.getContext(), kept);

  parallelForEach(module.getContext(), moves, [&](const ConstantMove &move) {
    BlobEntry *entry = getEntry(move);
    bool isOnlyUse =
        entry && numMoves.lookup(entry) == 1 && !used.contains(entry);
    // A blob that is shared with another context is not mutable.
    if (isOnlyUse && entry->getBlob()->isMutable())
      copyAndDiscard(entry->getBlob()->getMutableData(), move.destination);
    else
      llvm::copy(ConstantData::of(move.constant)->getBytes(), move.destination);
    if (isOnlyUse)
      releaseBlob(*entry);
  });
  releaseBlobsExcept(module.getContext(), used);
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
