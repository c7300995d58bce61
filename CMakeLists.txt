cmake_minimum_required(VERSION 3.20)
project(qops VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(QOPS_INCLUDE_TESTS "Add the check-qops target" ON)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(QopsFindMLIR)
include(AddQops)

add_subdirectory(include/qops)
add_subdirectory(lib)
add_subdirectory(tools)
if(QOPS_INCLUDE_TESTS)
  add_subdirectory(test)
endif()
