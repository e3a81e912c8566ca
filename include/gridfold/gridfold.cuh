// All of gridfold but the device-side launchers and the one for NCCL, which are in dynamic.cuh and nccl.cuh.
#pragma once

#include <gridfold/by_key/launch.cuh>
#include <gridfold/child/host.cuh>
#include <gridfold/device.cuh>
#include <gridfold/host.cuh>
#include <gridfold/launch/array.cuh>
#include <gridfold/launch/persistent.cuh>
#include <gridfold/launch/workspace.cuh>
#include <gridfold/segments/check_segments.cuh>
#include <gridfold/segments/launch.cuh>
#include <gridfold/segments/segment_plan.cuh>

#include <cooperative_groups/reduce.h> // for cg::plus and its kin
