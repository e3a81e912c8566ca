# Defines gridfold::nccl if NCCL is found. The installed package reads this too, so it looks on the user's machine.
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
find_library(NCCL_LIBRARY nccl HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES})
if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY AND NOT TARGET gridfold::nccl)
  add_library(gridfold::nccl INTERFACE IMPORTED GLOBAL)
  target_include_directories(gridfold::nccl INTERFACE ${NCCL_INCLUDE_DIR})
  target_link_libraries(gridfold::nccl INTERFACE gridfold::gridfold ${NCCL_LIBRARY})
endif()
