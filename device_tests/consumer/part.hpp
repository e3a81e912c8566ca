#pragma once

#include <gridfold/core/status.cuh>
#include <gridfold/workspace/ref.cuh>

// Sums the items on the default stream, and tells the address of the launcher that it used.
using part = gridfold::status(const float* items, int count, float* out, gridfold::workspace_ref workspace,
                              const void** launcher);

part older_part, newer_part, relocatable_part, per_thread_part;
