execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
# Not through `find_package`, which would refuse a later major version.
if(nanobind_VERSION VERSION_LESS 2.10)
  message(FATAL_ERROR "qops needs nanobind 2.10 or later, for DLPack 1")
endif()

add_subdirectory(bundle)

# LLVM's warning flags are not meant for nanobind's own sources.
add_compile_options(-Wno-cast-qual $<$<CXX_COMPILER_ID:Clang>:-Wno-covered-switch-default>)
if(SKBUILD_SABI_COMPONENT)
  set(stable_abi STABLE_ABI)
endif()
nanobind_add_module(QopsPython NB_SUPPRESS_WARNINGS NOMINSIZE ${stable_abi} NB_DOMAIN qops
  bindings/Call.cpp
  bindings/DeviceArray.cpp
  bindings/Extension.cpp
  bindings/Interruptible.cpp)
target_link_libraries(QopsPython PRIVATE Python::NumPy)
target_compile_definitions(QopsPython PRIVATE QOPS_VERSION="${PROJECT_VERSION}")
set(package ${PROJECT_BINARY_DIR}/python/qops)
set_target_properties(QopsPython PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  target_link_libraries(QopsPython PRIVATE QopsBundle)
  set_property(TARGET QopsPython PROPERTY INSTALL_RPATH $ORIGIN)
  # pyproject.toml builds this target, and installs this component.
  add_dependencies(QopsWheel QopsPython)
  install(TARGETS QopsPython DESTINATION qops COMPONENT QopsWheel)
  return()
endif()

target_link_libraries(QopsPython PRIVATE QopsCAPI)
# Another extension in the process may hold another copy of our libraries.
target_link_options(QopsPython PRIVATE LINKER:--exclude-libs,ALL)

# The rest of the package, so that PYTHONPATH=build/python works.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/qops qops/*)
list(REMOVE_ITEM sources __pycache__)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/qops/${source} ${package}/${source}
    SYMBOLIC)
endforeach()

# What `pip install` makes of the console script.
configure_file(qops-import.in ${LLVM_RUNTIME_OUTPUT_INTDIR}/qops-import @ONLY)
