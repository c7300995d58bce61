cmake_minimum_required(VERSION 3.20)

string(CONCAT QOPS_HOW_TO_INSTALL
  "On Debian, install what a build needs with\n"
  "  apt-get install libmlir-22-dev mlir-22-tools llvm-22-dev clang-22 lld-22"
  " zlib1g-dev libzstd-dev python3-dev\n"
  "On Debian 12 that needs the suite bookworm-security. docs/contributing.md "
  "covers other systems. A wheel that was built elsewhere needs none of this.\n")

# Prefer the compiler that comes with MLIR 22, unless another is asked for.
if(NOT CMAKE_C_COMPILER AND NOT CMAKE_CXX_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE
   AND NOT DEFINED ENV{CC} AND NOT DEFINED ENV{CXX})
  find_program(QOPS_CLANG clang-22)
  find_program(QOPS_CLANGXX clang++-22)
  if(QOPS_CLANG AND QOPS_CLANGXX)
    set(CMAKE_C_COMPILER ${QOPS_CLANG} CACHE FILEPATH "C compiler")
    set(CMAKE_CXX_COMPILER ${QOPS_CLANGXX} CACHE FILEPATH "C++ compiler")
    find_program(QOPS_LLD ld.lld-22)
    if(QOPS_LLD)
      set(LLVM_USE_LINKER lld CACHE STRING "Linker")
    endif()
  else()
    find_program(QOPS_OTHER_CXX NAMES c++ g++ clang++)
    if(NOT QOPS_OTHER_CXX)
      message(FATAL_ERROR "qops needs a C++ compiler and MLIR 22, and found no "
                          "compiler. Name one in CXX.\n${QOPS_HOW_TO_INSTALL}")
    endif()
  endif()
endif()

project(qops VERSION 0.1.1 LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(QOPS_INCLUDE_TESTS "Add the check-qops target" ON)
option(QOPS_ENABLE_PYTHON "Build the Python package" OFF)
option(QOPS_ENABLE_ASSERTIONS "Keep assertions in an optimized build" OFF)
option(QOPS_QUICK_BUILD "Optimize the compiler less, but not what a call runs" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(QopsFindMLIR)
include(AddQops)

add_subdirectory(include/qops)
add_subdirectory(lib)
add_subdirectory(tools)
if(NOT SKBUILD)
  include(QopsInstall)
endif()
if(QOPS_ENABLE_PYTHON)
  find_package(Python 3.10 REQUIRED
    COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT} NumPy)
  add_subdirectory(python)
endif()
if(QOPS_INCLUDE_TESTS)
  add_subdirectory(test)
endif()
