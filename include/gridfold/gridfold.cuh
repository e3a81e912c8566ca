// All of gridfold but the device-side launchers and the one for NCCL, which are in dynamic.cuh and nccl.cuh.
#pragma once

#include <gridfold/device.cuh>
#include <gridfold/host.cuh>
#include <gridfold/launch/array.cuh>
#include <gridfold/launch/check_segments.cuh>
#include <gridfold/launch/columns.cuh>
#include <gridfold/launch/keys.cuh>
#include <gridfold/launch/persistent.cuh>
#include <gridfold/launch/segment_plan.cuh>
#include <gridfold/launch/segments.cuh>
#include <gridfold/launch/workspace.cuh>

#include <cooperative_groups/reduce.h> // for cg::plus and its kin
