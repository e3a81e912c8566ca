# A user's C++ project in which only a subfolder enables CUDA.
cmake_minimum_required(VERSION 3.25)
project(subfolder LANGUAGES CXX)

find_package(gridfold REQUIRED)
add_subdirectory(kernels)

add_executable(example main.cpp)
target_link_libraries(example PRIVATE kernels)
