# The tool carries the runtimes that it links, so that it works wherever it is.

# The CUDA runtime, as an archive.
set(embed ${PROJECT_SOURCE_DIR}/cmake/EmbedFile.cmake)
add_custom_command(OUTPUT CudaArchive.inc
  COMMAND ${CMAKE_COMMAND} -DINPUT=$<TARGET_FILE:QopsCudaLibrary>
          -DOUTPUT=CudaArchive.inc -P ${embed}
  DEPENDS QopsCudaLibrary ${embed}
  VERBATIM)

# The CPU runtime, as source, since a library may be for another architecture.
set(sources
  include/qops/Packing/GroupPanel.h
  include/qops/Runtime/CheckValues.h
  include/qops/Runtime/Cpu/Call.h
  include/qops/Runtime/Cpu/Library.h
  include/qops/Runtime/Cpu/Memory.h
  include/qops/Runtime/Cpu/ThreadPool.h
  include/qops/Runtime/FloatModes.h
  include/qops/Runtime/MemRef.h
  include/qops/Runtime/Parameters.h
  include/qops/Runtime/Symbols.h
  include/qops/Runtime/TilePermission.h
  lib/Packing/CutSlots.c
  lib/Packing/GroupSlots.c
  lib/Runtime/Common/GlibcAbi.h
  lib/Runtime/Common/Libc.h
  lib/Runtime/Cpu/Library/LibraryCall.h
  lib/Runtime/Cpu/Library/LibraryPool.h
  lib/Runtime/Cpu/Library/Targets.h
  lib/Runtime/Cpu/ThreadPoolState.h)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
foreach(library QopsRuntimeCommon QopsCpuRuntime QopsCpuLibrary)
  get_target_property(folder ${library} SOURCE_DIR)
  get_target_property(files ${library} SOURCES)
  list(TRANSFORM files PREPEND ${folder}/)
  list(APPEND sources ${files})
endforeach()
set(embed ${PROJECT_SOURCE_DIR}/cmake/EmbedTexts.cmake)
add_custom_command(OUTPUT CpuSources.inc
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DINPUTS=${sources}"
          -DOUTPUT=CpuSources.inc -P ${embed}
  DEPENDS QopsCpuLibrary ${sources} ${embed}
  VERBATIM)

add_qops_tool(qops-compile MAIN qopsCompileMain
  Linker.cpp
  Toolchain.cpp
  qops-compile.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/CpuSources.inc
  ${CMAKE_CURRENT_BINARY_DIR}/CudaArchive.inc

  LINK_LIBS
  QopsAot
  QopsJit
  QopsTools
  )
target_include_directories(obj.qops-compile PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
