# A library includes only those above it, and Jit and Aot not each other.
add_subdirectory(Pipelines)
add_subdirectory(Source)
add_subdirectory(Native)
add_subdirectory(Jit)
add_subdirectory(Aot)
add_subdirectory(Tools)

# The names that docs/integrating.md gives users.
add_library(QopsCompiler INTERFACE)
target_link_libraries(QopsCompiler INTERFACE QopsPipelines)
add_library(QopsExecution INTERFACE)
target_link_libraries(QopsExecution INTERFACE QopsJit)
