add_library(gridfold_compare_host STATIC chart.cpp dataset.cpp npy.cpp reference.cpp report.cpp settings.cpp)
target_include_directories(gridfold_compare_host PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gridfold_compare_host PUBLIC gridfold_support)

add_library(gridfold_compare_main OBJECT child_program.cpp main.cpp measure.cpp)
target_link_libraries(gridfold_compare_main PUBLIC gridfold_compare_host)

# gridfold_compare_methods(TARGET SOURCE TYPE...): compiles the source for each type.
function(gridfold_compare_methods target source)
  foreach(COMPARED_NAME IN LISTS ARGN)
    string(REGEX REPLACE "^u?int.*" "std::\\0_t" COMPARED_TYPE ${COMPARED_NAME})
    string(REPLACE half __half COMPARED_TYPE ${COMPARED_TYPE})
    file(CONFIGURE OUTPUT ${source}_${COMPARED_NAME}.cu
         CONTENT "#define COMPARED_TYPE ${COMPARED_TYPE}\n#define COMPARED_NAME \"${COMPARED_NAME}\"\n#include <${source}.cu>\n")
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${source}_${COMPARED_NAME}.cu)
  endforeach()
endfunction()

gridfold_program(gridfold-compare-child DYNAMIC GPU_ONLY role.cpp)
target_compile_definitions(gridfold-compare-child PRIVATE GRIDFOLD_COMPARE_CHILD)
gridfold_compare_methods(gridfold-compare-child child double float int32)
target_link_libraries(gridfold-compare-child PRIVATE gridfold_compare_main gridfold_compare_host)

# The types that the tests name are a library of their own, and with it alone make a program that compiles sooner.
add_library(gridfold_compare_tested OBJECT role.cpp)
target_link_libraries(gridfold_compare_tested PRIVATE gridfold_compare_host)
gridfold_no_device_code(gridfold_compare_tested)
gridfold_compare_methods(gridfold_compare_tested whole double float int8)
gridfold_compare_methods(gridfold_compare_tested segments double)
gridfold_program(tested_compare)
target_link_libraries(tested_compare PRIVATE gridfold_compare_tested gridfold_compare_main gridfold_compare_host)

gridfold_program(gridfold-compare GPU_ONLY)
gridfold_compare_methods(gridfold-compare whole half int16 int32 int64 uint8 uint16 uint32 uint64)
gridfold_compare_methods(gridfold-compare segments float int32)
target_link_libraries(gridfold-compare PRIVATE gridfold_compare_tested gridfold_compare_main gridfold_compare_host)
add_dependencies(gridfold-compare gridfold-compare-child)

# For tools/demo, which needs only sums of floats and doubles, and should not wait for the rest to compile.
gridfold_program(demo_compare GPU_ONLY role.cpp)
gridfold_compare_methods(demo_compare whole double float)
target_compile_definitions(demo_compare PRIVATE COMPARED_SUM_ALONE)
target_link_libraries(demo_compare PRIVATE gridfold_compare_main gridfold_compare_host)

gridfold_part(cli conjugate_gradient tested_compare gridfold-compare-child demo_compare)
