# Device code reuses shared memory under several types, and gets its warnings from nvcc.
add_library(gridfold_device_dialect INTERFACE)
target_compile_options(gridfold_device_dialect INTERFACE -fno-strict-aliasing -ffp-contract=off
  -Wno-unknown-pragmas -Wno-sign-compare -Wno-dangling-else -Wno-shadow -Wno-format-security)

# The emulator stands in for the CUDA runtime. It is optimised in every build, and no sanitizer looks inside it.
add_library(gridfold_emulator OBJECT barriers.cpp fiber.cpp runtime.cpp scheduler.cpp shared_memory.cpp warp_instructions.cpp)
target_link_libraries(gridfold_emulator PUBLIC gridfold_support gridfold_device_dialect)
target_include_directories(gridfold_emulator BEFORE PUBLIC toolkit ..)
target_compile_options(gridfold_emulator PRIVATE -O2)
set_target_properties(gridfold_emulator PROPERTIES EXCLUDE_FROM_ALL ON)

# gridfold_emulated_sources(TARGET SOURCE...): compiles the CUDA sources with the host compiler, for the emulator.
function(gridfold_emulated_sources target)
  foreach(source IN LISTS ARGN)
    get_filename_component(name ${source} NAME_WE)
    cmake_path(ABSOLUTE_PATH source)
    set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/${name}_emulated.cpp)
    file(CONFIGURE OUTPUT ${wrapper} CONTENT "#include <emulator/prelude.hpp>\n#include \"${source}\"\n")
    target_sources(${target} PRIVATE ${wrapper})
  endforeach()
  target_link_libraries(${target} PRIVATE gridfold_emulator)
endfunction()
