# How qops libraries and tools are declared.

# The arithmetic is defined one rounded step at a time, so the host compiler
# may not fuse a multiply with an add.
add_compile_options(-ffp-contract=off)

if(QOPS_ENABLE_ASSERTIONS)
  add_compile_options(-UNDEBUG)
endif()

# Every generated header; libraries that use MLIR wait for it.
add_custom_target(QopsHeaders)

# MLIR's headers take most of the time of compiling a file, so they are parsed
# once. -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON turns that off.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(QopsPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
llvm_update_compile_flags(QopsPrecompiled)
target_precompile_headers(QopsPrecompiled PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Bufferization/IR/Bufferization.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/GPU/IR/GPUDialect.h>
  <mlir/Dialect/LLVMIR/NVVMDialect.h>
  <mlir/Dialect/Linalg/Transforms/Transforms.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/NVGPU/IR/NVGPUDialect.h>
  <mlir/Dialect/Quant/IR/Quant.h>
  <mlir/Dialect/Quant/IR/QuantTypes.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/Pass/Pass.h>
  <mlir/Transforms/DialectConversion.h>)

# Compiles neighbouring files under a folder as one, which halves a cold build and
# adds little to that of one changed file. Their local names must therefore
# differ, and those that open LLVM's namespace stay apart.
function(qops_group_sources target)
  set(files_per_group 16)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    file(STRINGS ${source} opens_llvm REGEX "^using namespace llvm;")
    if(opens_llvm)
      continue()
    endif()
    cmake_path(GET source PARENT_PATH folder)
    string(REGEX REPLACE "/.*" "" folder "${folder}")
    string(MAKE_C_IDENTIFIER "in_${folder}" folder)
    math(EXPR group "0${count_${folder}} / ${files_per_group}")
    math(EXPR count_${folder} "0${count_${folder}} + 1")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${group})
  endforeach()
endfunction()

# Compiling a model spends its time in MLIR's and LLVM's libraries, so optimizing
# our passes less costs little, and saves a third of the time to build them.
function(qops_optimize_less target)
  if(QOPS_QUICK_BUILD AND CMAKE_BUILD_TYPE STREQUAL "Release")
    # Clang would refuse a precompiled header of another level.
    target_compile_options(${target} PRIVATE -O1 -ftree-vectorize
      "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-validate-pch>")
  endif()
endfunction()

# add_qops_library(name [HOT] sources... [LINK_LIBS libraries...])
#
# A static library on top of the shared MLIR and LLVM libraries. HOT is for one
# that runs on each call of a model, and so is always fully optimized.
function(add_qops_library name)
  cmake_parse_arguments(ARG "HOT" "" "LINK_LIBS" ${ARGN})
  add_mlir_library(${name} ${ARG_UNPARSED_ARGUMENTS}
    DISABLE_INSTALL
    EXCLUDE_FROM_LIBMLIR
    DEPENDS QopsHeaders
    LINK_LIBS PUBLIC ${ARG_LINK_LIBS} MLIR LLVM)
  if(TARGET obj.${name})
    set(name obj.${name})
  endif()
  qops_group_sources(${name})
  target_precompile_headers(${name} REUSE_FROM QopsPrecompiled)
  if(NOT ARG_HOT)
    qops_optimize_less(${name})
  endif()
endfunction()

# add_qops_tool(name MAIN function sources... LINK_LIBS libraries...)
#
# The sources define `function` in place of `main`, so that the wheel can hold the
# objects of every tool, obj.<name>, in one library.
function(add_qops_tool name)
  cmake_parse_arguments(ARG "" "MAIN" "LINK_LIBS" ${ARGN})
  add_library(obj.${name} OBJECT ${ARG_UNPARSED_ARGUMENTS})
  llvm_update_compile_flags(obj.${name})
  add_dependencies(obj.${name} QopsHeaders)
  target_link_libraries(obj.${name} PUBLIC ${ARG_LINK_LIBS})
  qops_group_sources(obj.${name})
  target_precompile_headers(obj.${name} REUSE_FROM QopsPrecompiled)
  qops_optimize_less(obj.${name})

  add_llvm_executable(${name} ${PROJECT_SOURCE_DIR}/tools/Main.cpp PARTIAL_SOURCES_INTENDED)
  target_compile_definitions(${name} PRIVATE QOPS_TOOL_MAIN=${ARG_MAIN})
  target_link_libraries(${name} PRIVATE obj.${name})
  set_property(TARGET ${name} PROPERTY QOPS_TOOL_MAIN ${ARG_MAIN})
  set_property(GLOBAL APPEND PROPERTY QOPS_TOOLS ${name})
endfunction()

# Appends `target`, and the libraries of ours that it links, to `archives`.
function(qops_collect_archives target)
  if(target MATCHES ^Qops AND NOT target IN_LIST archives)
    list(APPEND archives ${target})
    get_property(links TARGET ${target} PROPERTY LINK_LIBRARIES)
    get_property(passed_on TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
    foreach(link IN LISTS links passed_on)
      qops_collect_archives(${link})
    endforeach()
    set(archives ${archives} PARENT_SCOPE)
  endif()
endfunction()
