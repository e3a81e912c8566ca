# Compiles portable.cu with NVCC, without warnings: for sm_75 as C++17, and for the newest architecture that it knows as
# C++20 with dynamic.cuh.
cmake_minimum_required(VERSION 3.25)
execute_process(COMMAND ${NVCC} --list-gpu-code OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
set(targets "")
foreach(number 75 90 100 120)
  if(known MATCHES "sm_${number}\n")
    list(APPEND targets ${number})
  endif()
endforeach()
list(GET targets 0 -1 targets)

string(MD5 name ${NVCC})
set(standards -std=c++17 "-std=c++20 -rdc=true")
foreach(number IN LISTS targets)
  list(GET standards 0 flags)
  list(REVERSE standards)
  message("${NVCC} -arch=sm_${number} ${flags}")
  separate_arguments(flags)
  execute_process(COMMAND ${NVCC} -arch=sm_${number} ${flags} --extended-lambda -Werror=all-warnings
                          -Xcompiler=-Wall,-Wextra,-Werror -I${CMAKE_CURRENT_LIST_DIR}/../../include -c ${CMAKE_CURRENT_LIST_DIR}/portable.cu
                          -o ${WORK}/portable-${name}.o COMMAND_ERROR_IS_FATAL ANY)
endforeach()
