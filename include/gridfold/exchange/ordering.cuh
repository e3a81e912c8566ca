// What an exchange between blocks promises besides its result.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail {

// Whether an exchange also makes each block's earlier writes visible to the others.
enum class ordering : unsigned char { relaxed, barrier };

} // namespace gridfold::detail
