add_library(QopsPlugin MODULE qops-plugin.cpp)
llvm_update_compile_flags(QopsPlugin)
target_compile_definitions(QopsPlugin PRIVATE QOPS_VERSION="${PROJECT_VERSION}")
target_link_libraries(QopsPlugin PRIVATE QopsCompiler)
set_target_properties(QopsPlugin PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${LLVM_LIBRARY_OUTPUT_INTDIR})
