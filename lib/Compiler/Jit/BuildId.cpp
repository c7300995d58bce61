//===- BuildId.cpp - Which build of the compiler is running ---------------===//

#include "BuildId.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Path.h"

#include <cstring>
#include <link.h>

using namespace llvm;

using Segment = ElfW(Phdr);

static ArrayRef<Segment> getSegments(const dl_phdr_info &object) {
  return {object.dlpi_phdr, object.dlpi_phnum};
}

static StringRef getBytes(const dl_phdr_info &object, const Segment &segment) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives integers.
  return {reinterpret_cast<const char *>(object.dlpi_addr + segment.p_vaddr),
          segment.p_filesz};
}

/// The linker's own digest of `object`; empty if it has none.
static StringRef findLinkersId(const dl_phdr_info &object) {
  for (const Segment &segment : getSegments(object)) {
    if (segment.p_type != PT_NOTE)
      continue;
    uint64_t alignment = std::max<uint64_t>(segment.p_align, 4);
    ElfW(Nhdr) note;
    for (StringRef rest = getBytes(object, segment);
         rest.size() >= sizeof(note);) {
      std::memcpy(&note, rest.data(), sizeof(note));
      size_t start = alignTo(sizeof(note) + note.n_namesz, alignment);
      if (note.n_type == NT_GNU_BUILD_ID &&
          rest.drop_front(sizeof(note)).starts_with("GNU"))
        return rest.substr(start, note.n_descsz);
      rest = rest.substr(alignTo(start + note.n_descsz, alignment));
    }
  }
  return {};
}

static bool isPartOfCompiler(const dl_phdr_info &object) {
  static constexpr char kAnchor = 0;
  StringRef name = sys::path::filename(object.dlpi_name);
  return name.starts_with("libLLVM") || name.starts_with("libMLIR") ||
         name.starts_with("libQops") ||
         any_of(getSegments(object), [&](const Segment &segment) {
           StringRef bytes = getBytes(object, segment);
           return segment.p_type == PT_LOAD &&
                  !std::less<>()(&kAnchor, bytes.begin()) &&
                  std::less<>()(&kAnchor, bytes.end());
         });
}

static int addObject(dl_phdr_info *object, size_t, void *argument) {
  if (!isPartOfCompiler(*object))
    return 0;
  auto &digest = *static_cast<BLAKE3 *>(argument);
  StringRef id = findLinkersId(*object);
  digest.update(id);
  if (id.empty())
    for (const Segment &segment : getSegments(*object))
      if (segment.p_type == PT_LOAD &&
          (segment.p_flags & (PF_R | PF_W)) == PF_R)
        digest.update(getBytes(*object, segment));
  return 0;
}

const std::string &mlir::qops::getBuildId() {
  static const std::string kId = [] {
    BLAKE3 digest;
    dl_iterate_phdr(addObject, &digest);
    return toHex(digest.final());
  }();
  return kId;
}
