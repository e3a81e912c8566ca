add_library(gridfold_compare_host STATIC chart.cpp dataset.cpp npy.cpp reference.cpp report.cpp settings.cpp)
target_include_directories(gridfold_compare_host PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gridfold_compare_host PUBLIC gridfold_support)

add_library(gridfold_compare_main OBJECT child_program.cpp main.cpp measure.cpp)
target_link_libraries(gridfold_compare_main PUBLIC gridfold_compare_host)

# gridfold_compare_methods(TARGET SOURCE TYPE...): compiles the source for each type, or in an emulated build for those that the tests name.
function(gridfold_compare_methods target source)
  if(GRIDFOLD_EMULATE)
    list(FILTER ARGN INCLUDE REGEX "^(double|float|int8)$")
  endif()
  foreach(COMPARED_NAME IN LISTS ARGN)
    string(REGEX REPLACE "^u?int.*" "std::\\0_t" COMPARED_TYPE ${COMPARED_NAME})
    string(REPLACE half __half COMPARED_TYPE ${COMPARED_TYPE})
    file(CONFIGURE OUTPUT ${source}_${COMPARED_NAME}.cu
         CONTENT "#define COMPARED_TYPE ${COMPARED_TYPE}\n#define COMPARED_NAME \"${COMPARED_NAME}\"\n#include <${source}.cu>\n")
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${source}_${COMPARED_NAME}.cu)
  endforeach()
endfunction()

gridfold_program(gridfold-compare role.cpp)
gridfold_program(gridfold-compare-child DYNAMIC GPU_ONLY role.cpp)
target_compile_definitions(gridfold-compare-child PRIVATE GRIDFOLD_COMPARE_CHILD)
# A library of its own, whose sources need not wait for the child program as gridfold-compare does.
add_library(gridfold_compare_launched OBJECT)
target_link_libraries(gridfold_compare_launched PRIVATE gridfold_compare_host)
gridfold_no_device_code(gridfold_compare_launched)
gridfold_compare_methods(gridfold_compare_launched segments double float int32)
gridfold_compare_methods(gridfold_compare_launched whole double float half int8 int16 int32 int64 uint8 uint16 uint32 uint64)
gridfold_compare_methods(gridfold-compare-child child double float int32)
target_link_libraries(gridfold-compare PRIVATE gridfold_compare_launched gridfold_compare_main gridfold_compare_host)
target_link_libraries(gridfold-compare-child PRIVATE gridfold_compare_main gridfold_compare_host)
if(NOT GRIDFOLD_EMULATE)
  add_dependencies(gridfold-compare gridfold-compare-child)
endif()

# For tools/demo, which needs only sums of floats and doubles, and should not wait for the rest to compile.
gridfold_program(demo_compare GPU_ONLY role.cpp)
gridfold_compare_methods(demo_compare whole double float)
target_compile_definitions(demo_compare PRIVATE COMPARED_SUM_ALONE)
target_link_libraries(demo_compare PRIVATE gridfold_compare_main gridfold_compare_host)

gridfold_part(cli conjugate_gradient gridfold-compare gridfold-compare-child demo_compare)
