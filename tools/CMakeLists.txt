add_subdirectory(qops-compile)
add_subdirectory(qops-opt)
add_subdirectory(qops-plugin)
add_subdirectory(qops-run)
