# What `cmake --install` writes, and the package that `find_package(Qops)` finds.
# docs/integrating.md describes both.

include(CMakePackageConfigHelpers)

# The public headers, then those that they include.
set(headers
  Codegen/CPU/Passes.h
  Codegen/GPU/Passes.h
  Codegen/Passes.h
  Compiler/Executable.h
  Compiler/Pipelines.h
  Compiler/Registration.h
  Compiler/Signature.h
  Compiler/SourceModule.h
  Conversion/Passes.h
  Conversion/QopsToLinalg.h
  CudaRuntime/Symbols.h
  Dialect/Transforms/Freeze.h
  Dialect/Transforms/Passes.h
  Reference/Interpreter.h
  Reference/Npy.h
  Reference/Tensor.h
  Runtime/Symbols.h

  Compiler/CompileOptions.h
  Compiler/OwnedArray.h
  Runtime/CheckValues.h
  Runtime/Cpu/BlockCache.h
  Runtime/Cpu/Memory.h
  Runtime/Cpu/Profile.h
  Runtime/Cuda/Buffer.h
  Runtime/Cuda/Driver.h)
foreach(header IN LISTS headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES include/qops/${header} DESTINATION include/qops/${folder})
endforeach()
install(DIRECTORY include/qops-c DESTINATION include)
install(DIRECTORY include/qops/Dialect/IR include/qops/Dialect/Kernel
  DESTINATION include/qops/Dialect PATTERN CMakeLists.txt EXCLUDE)
foreach(folder Conversion Dialect/Transforms)
  install(FILES include/qops/${folder}/Passes.td DESTINATION include/qops/${folder})
endforeach()
foreach(folder Codegen Conversion Dialect/IR Dialect/Kernel Dialect/Transforms)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/include/qops/${folder}/
    DESTINATION include/qops/${folder}
    FILES_MATCHING PATTERN *.h.inc PATTERN CMakeFiles EXCLUDE)
endforeach()
install(FILES LICENSE DESTINATION share/doc/qops)

qops_collect_archives(QopsCAPI)
qops_collect_archives(QopsCompiler)

get_property(tools GLOBAL PROPERTY QOPS_TOOLS)
set(linked ${tools} QopsC QopsPlugin QopsRuntimeShared)
set_property(TARGET ${linked} PROPERTY INSTALL_RPATH ${LLVM_LIBRARY_DIR})
foreach(target IN LISTS archives linked)
  string(REGEX REPLACE ^Qops "" name ${target})
  set_property(TARGET ${target} PROPERTY EXPORT_NAME ${name})
endforeach()
install(TARGETS ${archives} ${linked} EXPORT QopsTargets
  RUNTIME DESTINATION bin
  LIBRARY DESTINATION lib
  ARCHIVE DESTINATION lib
  INCLUDES DESTINATION include)
# Off the loader's path, where it would hide a real driver.
install(TARGETS QopsCudaSimShared LIBRARY DESTINATION lib/cuda-sim)

add_custom_target(QopsInstallable)
add_dependencies(QopsInstallable ${archives} ${linked} QopsCudaSimShared)

set(package lib/cmake/qops)
install(EXPORT QopsTargets NAMESPACE Qops:: DESTINATION ${package})
configure_package_config_file(cmake/QopsConfig.cmake.in cmake/QopsConfig.cmake
  INSTALL_DESTINATION ${package} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(cmake/QopsConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cmake/QopsConfig.cmake
              ${PROJECT_BINARY_DIR}/cmake/QopsConfigVersion.cmake
  DESTINATION ${package})
