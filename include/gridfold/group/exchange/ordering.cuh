// What an exchange between blocks promises besides its result.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail {

// Whether an exchange also makes each block's earlier writes visible to the others.
enum class ordering : unsigned char { relaxed, barrier };

// Whether a block waits for an exchange straight after it has started it, or does other work first.
enum class waiting : unsigned char { at_once, later };

} // namespace gridfold::detail
