// As mistakes.cu, for a mistake that stops the preprocessor, and so would hide any other.
#include <gridfold/gridfold.cuh>

#if MISTAKE == 1 // -rdc=true
#include <gridfold/dynamic.cuh>
#endif
