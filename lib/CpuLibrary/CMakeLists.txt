# qops-compile carries these as text, and compiles them for each library's
# architecture. They are built here only to be checked.
set(sources
  include/qops/CpuLibrary/Library.h
  include/qops/Runtime/CheckValues.h
  include/qops/Runtime/Chunks.h
  include/qops/Runtime/FloatModes.h
  include/qops/Runtime/Parameters.h
  include/qops/Runtime/TilePermission.h
  lib/CpuLibrary/Call.c
  lib/CpuLibrary/Call.h
  lib/CpuLibrary/CxxSupport.c
  lib/CpuLibrary/Libc.h
  lib/CpuLibrary/Library.c
  lib/CpuLibrary/Math.c
  lib/CpuLibrary/Targets.c
  lib/CpuLibrary/Targets.h
  lib/CpuLibrary/Threads.c
  lib/CpuLibrary/Threads.h
  lib/CpuLibrary/Workers.c
  lib/CpuLibrary/Workers.h
  lib/Runtime/CheckValues.c
  lib/Runtime/MemRefCopy.c)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
add_library(QopsCpuLibrary OBJECT ${sources})
target_compile_options(QopsCpuLibrary PRIVATE -ffreestanding)

# What a library for AVX2 needs to pack weights at run time. It is optimized in
# every build, and may use no more of the C++ library than CxxSupport.c gives.
get_target_property(packing QopsPacking SOURCES)
list(TRANSFORM packing PREPEND ../Packing/)
add_library(QopsCpuPacking STATIC ${packing} ../Runtime/GroupWeights.cpp)
target_compile_options(QopsCpuPacking PRIVATE
  -O3 -g0 -fno-exceptions -fno-rtti -fno-lto -fno-sanitize=all
  -U_GLIBCXX_ASSERTIONS)
