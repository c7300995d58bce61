add_subdirectory(qops-opt)
