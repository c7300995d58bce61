# The bundle is the wheel's one large library. It holds qops, its tools, and what
# they reach in the archives of MLIR and LLVM. The extension and a small launcher
# for each tool load it.

# With the version, so that a launcher never takes the bundle of another release.
set(bundle_name QopsBundle-${PROJECT_VERSION})

# These objects are built outside a wheel too, to be checked.
add_library(QopsBundleGlue OBJECT LeftOutBackends.cpp OlderGlibc.c)
llvm_update_compile_flags(QopsBundleGlue)
add_library(QopsLauncher OBJECT Launcher.c)
target_compile_definitions(QopsLauncher PRIVATE QOPS_BUNDLE="lib${bundle_name}.so")
if(NOT SKBUILD)
  return()
endif()

add_library(QopsBundle SHARED $<TARGET_OBJECTS:QopsBundleGlue> $<TARGET_OBJECTS:QopsCAPI>)
set_target_properties(QopsBundle PROPERTIES OUTPUT_NAME ${bundle_name})
install(TARGETS QopsBundle DESTINATION qops COMPONENT QopsWheel)
add_custom_target(QopsWheel)

qops_collect_archives(QopsExecution)
get_property(tools GLOBAL PROPERTY QOPS_TOOLS)
foreach(tool IN LISTS tools)
  target_sources(QopsBundle PRIVATE $<TARGET_OBJECTS:obj.${tool}>)
  get_target_property(links obj.${tool} LINK_LIBRARIES)
  foreach(link IN LISTS links)
    qops_collect_archives(${link})
  endforeach()

  get_target_property(main ${tool} QOPS_TOOL_MAIN)
  file(CONFIGURE OUTPUT ${tool}.c CONTENT "const char *const kToolMain = \"${main}\";\n")
  add_executable(launch.${tool} ${CMAKE_CURRENT_BINARY_DIR}/${tool}.c)
  target_link_libraries(launch.${tool} PRIVATE QopsLauncher ${CMAKE_DL_LIBS})
  set_target_properties(launch.${tool} PROPERTIES OUTPUT_NAME ${tool})
  install(TARGETS launch.${tool} DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT QopsWheel)
  add_dependencies(QopsWheel launch.${tool})
endforeach()

# By their files, since the targets would bring the shared MLIR and LLVM along.
get_property(upstream GLOBAL PROPERTY MLIR_ALL_LIBS)
list(APPEND upstream ${LLVM_AVAILABLE_LIBS})
list(FILTER upstream INCLUDE REGEX "^(MLIR|LLVM)")
foreach(library IN LISTS archives upstream)
  if(TARGET ${library})
    get_target_property(type ${library} TYPE)
    if(type STREQUAL "STATIC_LIBRARY")
      list(APPEND files $<TARGET_FILE:${library}>)
    endif()
  endif()
endforeach()
foreach(library MLIRIR LLVMCore)
  if(NOT "$<TARGET_FILE:${library}>" IN_LIST files)
    message(FATAL_ERROR
      "A wheel needs the static libraries of MLIR and LLVM, and ${LLVM_LIBRARY_DIR} "
      "has no lib${library}.a. On Debian they are in libmlir-22-dev and llvm-22-dev.")
  endif()
endforeach()
add_dependencies(QopsBundle ${archives})

# Of the libraries that LLVM may be built with, qops reaches only these two.
# manylinux promises zlib. A shared zstd is copied into the wheel by auditwheel.
if(LLVM_ENABLE_ZLIB)
  list(APPEND files ZLIB::ZLIB)
endif()
if(TARGET zstd::libzstd_static)
  list(APPEND files zstd::libzstd_static)
elseif(LLVM_ENABLE_ZSTD)
  list(APPEND files zstd::libzstd_shared)
endif()
find_package(Threads REQUIRED)
target_link_libraries(QopsBundle PRIVATE
  -Wl,--start-group ${files} -Wl,--end-group Threads::Threads ${CMAKE_DL_LIBS})

# The cache of compiled functions would hash the whole library without a build ID.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_link_options(QopsBundle PRIVATE
  LINKER:--version-script=${exports},-Bsymbolic,--gc-sections,--build-id,-z,defs)
set_property(TARGET QopsBundle PROPERTY LINK_DEPENDS ${exports})
