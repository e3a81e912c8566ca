# What find_package(gridfold) reads.
include(${CMAKE_CURRENT_LIST_DIR}/gridfoldTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/nccl.cmake)
