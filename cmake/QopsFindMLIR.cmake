# Finds MLIR 22 and loads its CMake helpers.

# MLIR's package accepts only an exact version request, so it is checked below.
find_package(MLIR QUIET CONFIG
  HINTS /usr/lib/llvm-22 /usr/lib64/llvm22 /usr/local/lib/llvm-22)
if(NOT MLIR_FOUND)
  message(FATAL_ERROR
    "qops needs MLIR 22, and found none. If it is installed, set MLIR_DIR to the "
    "folder that holds its MLIRConfig.cmake.\n${QOPS_HOW_TO_INSTALL}")
endif()
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "qops needs MLIR 22, but ${MLIR_DIR} holds "
                      "${LLVM_PACKAGE_VERSION}. Set MLIR_DIR.\n${QOPS_HOW_TO_INSTALL}")
endif()
message(STATUS "Using MLIR ${LLVM_PACKAGE_VERSION} in ${MLIR_DIR}")

set(LLVM_RUNTIME_OUTPUT_INTDIR ${PROJECT_BINARY_DIR}/bin)
set(LLVM_LIBRARY_OUTPUT_INTDIR ${PROJECT_BINARY_DIR}/lib)
set(MLIR_BINARY_DIR ${PROJECT_BINARY_DIR})

list(APPEND CMAKE_MODULE_PATH "${MLIR_CMAKE_DIR}" "${LLVM_CMAKE_DIR}")
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include(HandleLLVMOptions)

include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
include_directories(${PROJECT_SOURCE_DIR}/include)
# Private headers of another folder are named from here.
include_directories(${PROJECT_SOURCE_DIR}/lib)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include)
