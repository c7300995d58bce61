add_qops_library(QopsCAPI
  Qops.cpp

  LINK_LIBS
  QopsExecution
  )

# libQopsC.so, for programs in C and in whatever can call it.
add_library(QopsC SHARED $<TARGET_OBJECTS:QopsCAPI>)
target_link_libraries(QopsC PRIVATE QopsExecution)
target_link_options(QopsC PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
set_target_properties(QopsC PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${LLVM_LIBRARY_OUTPUT_INTDIR})
