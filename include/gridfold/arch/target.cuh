// The architecture that device code is compiled for: 900 for sm_90, and 0 in host code.
//
// What only a CUDA compiler can translate stands in this folder, under `#ifdef __CUDACC__`. A host compiler can build
// the rest of the device code if it is given those functions, GRIDFOLD_DEVICE and this number.
#pragma once

#ifdef __CUDA_ARCH__
#define GRIDFOLD_DETAIL_ARCH __CUDA_ARCH__
#elif !defined(GRIDFOLD_DETAIL_ARCH)
#define GRIDFOLD_DETAIL_ARCH 0
#endif
