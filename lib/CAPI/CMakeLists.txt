add_qops_library(QopsCAPI HOT
  Dialect.cpp
  Qops.cpp

  LINK_LIBS
  QopsExecution
  )

# libQopsC.so, for programs in C and in whatever can call it.
add_library(QopsC SHARED $<TARGET_OBJECTS:QopsCAPI>)
target_link_libraries(QopsC PRIVATE QopsExecution)
# MLIR's own C API comes only as archives whose targets would link a second copy
# of MLIR, so the part of it that goes with ours is in here.
foreach(part IR Func Quant RegisterEverything Transforms)
  list(APPEND upstream $<TARGET_FILE:MLIRCAPI${part}>)
endforeach()
target_link_libraries(QopsC PRIVATE
  -Wl,--whole-archive ${upstream} -Wl,--no-whole-archive MLIR LLVM)
target_link_options(QopsC PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
set_target_properties(QopsC PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${LLVM_LIBRARY_OUTPUT_INTDIR})
