cmake_minimum_required(VERSION 3.20)
project(net LANGUAGES C CXX)

find_package(Qops 0.1 REQUIRED)

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

include_directories(${QOPS_INCLUDE_DIRS} ${PROJECT_BINARY_DIR})
include_directories(SYSTEM ${MLIR_INCLUDE_DIRS})
set(LLVM_TARGET_DEFINITIONS Net.td)
mlir_tablegen(NetDialect.h.inc -gen-dialect-decls -dialect=net)
mlir_tablegen(NetDialect.cpp.inc -gen-dialect-defs -dialect=net)
mlir_tablegen(NetOps.h.inc -gen-op-decls)
mlir_tablegen(NetOps.cpp.inc -gen-op-defs)
add_public_tablegen_target(NetIncGen)

add_executable(netc Net.cpp Reschedule.cpp netc.cpp)
add_dependencies(netc NetIncGen)
target_link_libraries(netc PRIVATE Qops::Execution)
