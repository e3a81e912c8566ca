# Tests of the source and of the programs' command lines.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(nvcc ${CMAKE_CUDA_COMPILER} -std=c++17 --extended-lambda -I${PROJECT_SOURCE_DIR}/include)
set(strict_nvcc ${nvcc} -Werror=all-warnings -Xcompiler=-Wall,-Wextra,-Werror)
set(compile_only -c)
if(GRIDFOLD_EMULATE)
  set(compile_only -ptx -fdevice-syntax-only)
endif()

add_test(NAME check.layering COMMAND ${CMAKE_COMMAND} -DINCLUDE=${PROJECT_SOURCE_DIR}/include -P ${here}/checks/layering.cmake)

# gridfold_ptx_test(NAME SOURCE FLAG...): holds the kernels of checks/SOURCE.cu to the rules above them.
function(gridfold_ptx_test name source)
  add_test(NAME check.${name} COMMAND ${CMAKE_COMMAND} "-DCOMPILE=${nvcc};${ARGN}" -DSOURCE=${here}/checks/${source}.cu
           -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${name} -P ${here}/checks/instructions.cmake)
endfunction()
gridfold_ptx_test(instructions instructions -arch=sm_90)
gridfold_ptx_test(slow_doubles slow_doubles -arch=sm_86)
gridfold_ptx_test(relocatable relocatable -arch=sm_90 -rdc=true)
find_program(NVDISASM nvdisasm HINTS ${CUDAToolkit_BIN_DIR} ${PROJECT_BINARY_DIR}/deps/nvdisasm/bin)
foreach(name machine_code sample_code top_k_code)
  if(NVDISASM)
    add_test(NAME check.${name} COMMAND ${CMAKE_COMMAND} "-DCOMPILE=${nvcc};-arch=sm_90;-I${PROJECT_SOURCE_DIR}/samples"
             -DDISASSEMBLER=${NVDISASM} -DSOURCE=${here}/checks/${name}.cu -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${name}
             -P ${here}/checks/instructions.cmake)
  else()
    gridfold_skipped_test(check.${name} "nvdisasm was not found")
  endif()
endforeach()
find_package(Python3 QUIET COMPONENTS Interpreter)
if(NVDISASM AND Python3_FOUND)
  set(find_faults ${Python3_EXECUTABLE} ${here}/checks/machine_faults.py)
  add_test(NAME check.faults.self COMMAND ${find_faults} --self-test)
  add_test(NAME check.faults.build COMMAND ${nvcc} -arch=sm_90 -cubin ${here}/checks/faults.cu -o faults.cubin)
  add_test(NAME check.faults.scan COMMAND ${find_faults} ${NVDISASM} faults.cubin)
  set_tests_properties(check.faults.build PROPERTIES FIXTURES_SETUP faults)
  set_tests_properties(check.faults.scan PROPERTIES FIXTURES_REQUIRED faults)
else()
  gridfold_skipped_test(check.faults "nvdisasm or Python was not found")
endif()
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known_targets)
foreach(target sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_120)
  if(GRIDFOLD_EMULATE AND NOT target MATCHES "sm_(75|120)")
    gridfold_skipped_test(check.unfused.${target} "an emulated build checks the oldest and newest architecture")
  elseif(known_targets MATCHES "${target}\n")
    gridfold_ptx_test(unfused.${target} unfused -arch=${target})
  endif()
endforeach()

# Every call again, in surroundings that users' code brings with it.
set(portable ${strict_nvcc} -arch=sm_90 -rdc=true -c -fdevice-syntax-only ${here}/checks/portable.cu)
add_test(NAME check.pytorch_flags COMMAND ${portable} ${pytorch_flags} -o pytorch_flags.o)
add_test(NAME check.pytorch_sample COMMAND ${strict_nvcc} -arch=sm_90 ${pytorch_flags} -I${PROJECT_SOURCE_DIR}/samples
         -c ${PROJECT_SOURCE_DIR}/samples/torch_rms_norm.cu -o pytorch_sample.o)
add_test(NAME check.windows_macros COMMAND ${portable} --pre-include ${here}/checks/windows_macros.hpp -o windows_macros.o)
add_test(NAME check.name_lookup COMMAND ${CMAKE_COMMAND} "-DCOMPILE=${nvcc};-arch=sm_90;-rdc=true"
         -DINCLUDE=${PROJECT_SOURCE_DIR}/include -DWORK=${CMAKE_CURRENT_BINARY_DIR}/name_lookup -P ${here}/checks/name_lookup.cmake)

# Each public header alone. tools/lint does so for the others, and nccl.cuh's sample includes that first.
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/gridfold/*.cuh)
list(FILTER headers EXCLUDE REGEX "/nccl[.]cuh$")
foreach(header IN LISTS headers)
  get_filename_component(name ${header} NAME_WE)
  file(CONFIGURE OUTPUT headers/${name}.cu CONTENT "#include <gridfold/${name}.cuh>\n")
  add_test(NAME header.${name} COMMAND ${strict_nvcc} -arch=sm_90 -rdc=true -ptx headers/${name}.cu -o headers/${name}.ptx)
endforeach()

# gridfold_mistakes(NAME BATCHES FLAG...): tests of the wrong calls in compile_fail/NAME.cu, and one that the rest
# compiles. Neighbours often fail in the same template, which reports only once, so they go to different batches.
function(gridfold_mistakes name batches)
  set(source ${here}/compile_fail/${name}.cu)
  set(compile ${nvcc} -arch=sm_90 ${ARGN} -ptx)
  file(STRINGS ${source} mistakes REGEX "MISTAKE == ")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  gridfold_part(${name})
  add_test(NAME ${name}.none COMMAND ${compile} ${source} -o ${name}.ptx)
  foreach(line IN LISTS mistakes)
    string(REGEX MATCH "== ([0-9]+)" _ "${line}")
    math(EXPR batch "${CMAKE_MATCH_1} % ${batches} + 1")
    list(APPEND batch_${batch} ${CMAKE_MATCH_1})
  endforeach()
  foreach(batch RANGE 1 ${batches})
    add_test(NAME ${name}.${batch} COMMAND ${CMAKE_COMMAND} "-DCOMPILE=${compile}" -DSOURCE=${source} "-DMISTAKES=${batch_${batch}}"
             -DWORK=${name}_${batch} -P ${here}/compile_fail/expect_errors.cmake)
  endforeach()
endfunction()
gridfold_mistakes(mistakes 11)
gridfold_mistakes(child_mistakes 1 -rdc=true)
gridfold_mistakes(linkage_mistakes 1)

# Every call, for the oldest and newest architectures that this toolkit knows, as C++17 and C++20.
add_test(NAME check.portable COMMAND ${CMAKE_COMMAND} -DNVCC=${CMAKE_CUDA_COMPILER}
         -DWORK=${CMAKE_CURRENT_BINARY_DIR} -P ${here}/checks/portable.cmake)
set_tests_properties(check.portable PROPERTIES COST 100) # the longest test, so it starts first

# Every cpp block of the manual is compiled.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
set(snippets "")
foreach(page IN LISTS pages)
  file(STRINGS ${page} blocks REGEX "^```cpp")
  get_filename_component(name ${page} NAME_WE)
  if(blocks AND NOT name STREQUAL "child-launches") # that page is a program, which consumer.install builds
    add_custom_command(OUTPUT ${name}.cu DEPENDS ${page} checks/snippets.cmake
                       COMMAND ${CMAKE_COMMAND} -DPAGE=${page} -DOUTPUT=${name}.cu -P ${here}/checks/snippets.cmake)
    list(APPEND snippets ${name}.cu)
    add_test(NAME manual.${name} COMMAND ${strict_nvcc} -arch=sm_90 ${compile_only} ${name}.cu -o ${name}.o)
  endif()
endforeach()
add_custom_target(gridfold_snippets ALL DEPENDS ${snippets})

# gridfold_output_test(NAME STATUS PATTERN COMMAND...)
function(gridfold_output_test name status pattern)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} "-DRUN=${ARGN}" -DSTATUS=${status} "-DPATTERN=${pattern}"
           -P ${CMAKE_CURRENT_SOURCE_DIR}/checks/expect_output.cmake)
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: " TIMEOUT 120)
endfunction()

set(how "")
if(GRIDFOLD_EMULATE)
  set(how .emulated)
endif()
set(solver $<TARGET_FILE:conjugate_gradient>)
set(indefinite ${here}/checks/indefinite.mtx)
gridfold_output_test(cli.solver.indefinite${how} 1 "not positive definite: step" ${solver} ${indefinite})
gridfold_output_test(cli.solver.out_of_steps${how} 1 "no convergence" ${solver} --poisson 20 --max-steps 3)
gridfold_output_test(cli.solver.missing_file 1 "cannot read nowhere.mtx" ${solver} nowhere.mtx)

set(tool $<TARGET_FILE:tested_compare>)
gridfold_output_test(cli.compare.help 0 "--segments" ${tool} --help)
gridfold_output_test(cli.compare.unknown_flag 1 "unknown option --fast" ${tool} --fast)
gridfold_output_test(cli.compare.bad_size 1 "--size takes a whole number" ${tool} --size 1e6)
gridfold_output_test(cli.compare.bad_op 1 "no operator 'mean'" ${tool} --op mean)
gridfold_output_test(cli.compare.exact_integers 1 "not int8" ${tool} --op exact_sum --type int8)
gridfold_output_test(cli.compare.rows_without_file 1 "needs a Matrix Market file" ${tool} --segments rows)
gridfold_output_test(cli.compare.keeps_old_chart 1 "it exists" ${tool} --sweep --size 10 --chart ${indefinite})
string(REPEAT "[^\n]*,-3,-1,0,true,[^\n]*\n" 9 nine_right_rows)
gridfold_output_test(cli.compare.every_method 0 "${nine_right_rows}" ${tool} ${indefinite} --csv)
if(GRIDFOLD_EMULATE)
  gridfold_skipped_test(cli.compare.demo "it needs a GPU")
else()
  gridfold_output_test(cli.compare.demo 0 "${nine_right_rows}" $<TARGET_FILE:demo_compare> ${indefinite} --csv)
endif()
gridfold_output_test(cli.compare.segments 0 "segmented,4,0,-2,-1,0,true" ${tool} ${indefinite} --segments rows --csv)
gridfold_output_test(cli.compare.arg_max 0 "single pass,4,0,2,3,0,true" ${tool} ${indefinite} --op arg_max --type int8 --csv)
gridfold_output_test(cli.compare.file_too_large 1 "huge.npy: the file is too large"
  sh -c "truncate -s 4G huge.npy && ulimit -v 2000000 && $0 huge.npy || (rm huge.npy && false)" ${tool})

gridfold_part(check)
gridfold_part(header)
if(Python3_FOUND)
  add_test(NAME manual.figures COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/bench/publish.py --check --compare ${tool})
else()
  gridfold_skipped_test(manual.figures "Python was not found")
endif()
gridfold_part(manual gridfold_snippets tested_compare)
