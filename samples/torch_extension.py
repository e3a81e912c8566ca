"""RMSNorm as a PyTorch operator, forward and backward. It is checked against PyTorch, and timed beside torch.compile.

The kernels are in torch_rms_norm.cu.
"""

import functools
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gridfold

try:
    import torch
    from torch import Tensor
    from torch.utils.cpp_extension import load_inline
except ImportError as error:
    print(f"This sample needs PyTorch: {error}")
    sys.exit(77)

SAMPLES = Path(__file__).resolve().parent
EPSILON = 1e-6  # as in the kernels
Norm = Callable[[Tensor, Tensor], Tensor]

# PyTorch's headers are slow to compile, so only the binding includes them.
BINDING = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

void launch_forward(const void*, const void*, void*, float*, int, int, cudaStream_t);
void launch_backward(const void*, const void*, const void*, const float*, void*, float*, int, int, void*, size_t,
                     cudaStream_t);
size_t scratch_bytes();
using torch::Tensor;

std::tuple<Tensor, Tensor> forward(Tensor x, Tensor weight) {
  TORCH_CHECK(x.is_cuda() && weight.device() == x.device(), "x and weight must be on one GPU");
  TORCH_CHECK(x.dtype() == torch::kBFloat16 && weight.dtype() == x.dtype(), "x and weight must be bfloat16");
  TORCH_CHECK(x.dim() == 2 && weight.dim() == 1 && weight.size(0) == x.size(1), "weight must match a row of x");
  TORCH_CHECK(x.size(0) < 1L << 31 && x.size(1) >= 1 && x.size(1) <= 8192, "x has under 2^31 rows of 1 to 8192 items");
  const c10::cuda::CUDAGuard guard(x.device());
  x = x.contiguous(), weight = weight.contiguous();
  auto y = torch::empty_like(x), inverse_rms = torch::empty({x.size(0)}, x.options().dtype(torch::kFloat));
  if (x.size(0) == 0) return {y, inverse_rms};
  launch_forward(x.data_ptr(), weight.data_ptr(), y.data_ptr(), inverse_rms.data_ptr<float>(), x.size(0), x.size(1),
                 c10::cuda::getCurrentCUDAStream());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return {y, inverse_rms};
}

std::tuple<Tensor, Tensor> backward(Tensor x, Tensor dy, Tensor weight, Tensor inverse_rms, Tensor scratch) {
  const c10::cuda::CUDAGuard guard(x.device());
  x = x.contiguous(), dy = dy.contiguous(), weight = weight.contiguous();
  auto dx = torch::empty_like(x), dweight = torch::empty({x.size(1)}, inverse_rms.options());
  if (x.size(0) == 0) return {dx, torch::zeros_like(weight)};
  launch_backward(x.data_ptr(), dy.data_ptr(), weight.data_ptr(), inverse_rms.data_ptr<float>(), dx.data_ptr(),
                  dweight.data_ptr<float>(), x.size(0), x.size(1), scratch.data_ptr(), scratch.nbytes(),
                  c10::cuda::getCurrentCUDAStream());
  return {dx, dweight.to(weight.dtype())};
}
"""


def build_operator() -> Norm:
    with tempfile.TemporaryDirectory() as folder:
        kernels = load_inline(
            "gridfold_rms_norm",
            cpp_sources=BINDING,
            cuda_sources="#include <torch_rms_norm.cu>",
            functions=["forward", "backward", "scratch_bytes"],
            extra_include_paths=[gridfold.get_include(), str(SAMPLES)],
            build_directory=folder,
            no_implicit_headers=True,
        )

    @functools.cache
    def workspace(stream: torch.cuda.Stream) -> Tensor:
        """One for each stream. It is zeroed once, and then cleans itself."""
        return torch.zeros(kernels.scratch_bytes(), dtype=torch.uint8, device=stream.device)

    def run_forward(x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        y, inverse_rms = kernels.forward(x, weight)
        return y, inverse_rms

    def run_backward(x: Tensor, dy: Tensor, weight: Tensor, inverse_rms: Tensor) -> tuple[Tensor, Tensor]:
        dx, dweight = kernels.backward(x, dy, weight, inverse_rms, workspace(torch.cuda.current_stream(x.device)))
        return dx, dweight

    def keep(ctx: Any, inputs: tuple[Tensor, Tensor], output: tuple[Tensor, Tensor]) -> None:  # noqa: ANN401
        ctx.save_for_backward(*inputs, output[1])

    def gradients(ctx: Any, dy: Tensor, _: Tensor) -> Any:  # noqa: ANN401
        x, weight, inverse_rms = ctx.saved_tensors
        return backward(x, dy, weight, inverse_rms)

    forward = torch.library.custom_op("gridfold::rms_norm", run_forward, mutates_args=())
    backward = torch.library.custom_op("gridfold::rms_norm_backward", run_backward, mutates_args=())
    forward.register_fake(lambda x, weight: (x.new_empty(x.shape), x.new_empty(x.shape[0], dtype=torch.float)))
    backward.register_fake(lambda x, dy, weight, inverse_rms: (x.new_empty(x.shape), weight.new_empty(weight.shape)))
    forward.register_autograd(gradients, setup_context=keep)
    return lambda x, weight: forward(x, weight)[0]


def plain(x: Tensor, weight: Tensor) -> Tensor:
    return torch.nn.functional.rms_norm(x, weight.shape, weight, EPSILON)


def inputs(rows: int, width: int) -> list[Tensor]:
    """x, weight, and the gradient of the result."""
    shapes = (rows, width), (width,), (rows, width)
    return [torch.randn(shape, dtype=torch.bfloat16, device="cuda") for shape in shapes]


def both_passes(norm: Norm, x: Tensor, weight: Tensor, dy: Tensor) -> list[Tensor]:
    x, weight = x.detach().requires_grad_(), weight.detach().requires_grad_()
    y = norm(x, weight)
    return [y.detach(), *torch.autograd.grad(y, (x, weight), dy)]


def check(norm: Norm, given: list[Tensor]) -> None:
    exact = both_passes(plain, *(each.double() for each in given))
    for found, expected in zip(both_passes(norm, *given), exact, strict=True):
        torch.testing.assert_close(found.double(), expected, rtol=2**-7, atol=2e-3)


def microseconds(norm: Norm, given: list[Tensor]) -> float:
    """Of both passes, replayed as a graph so that Python is not the limit."""
    check(norm, given)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        both_passes(norm, *given)
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    graph.replay()
    start.record()
    for _ in range(50):
        graph.replay()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) * 1000 / 50


def main() -> int:
    if not torch.cuda.is_available():
        print("This sample needs a GPU")
        return 77
    ours = build_operator()
    torch.manual_seed(0)
    with torch.cuda.stream(torch.cuda.Stream()):
        for rows, width in ((1, 8192), (301, 1001), (700, 4096), (5, 1)):
            check(ours, inputs(rows, width))
        check(torch.compile(ours, backend="aot_eager", fullgraph=True), inputs(33, 2880))
        print(f"Both passes match PyTorch. On {torch.cuda.get_device_name()}, with PyTorch {torch.__version__}:")
        compiled = torch.compile(plain, dynamic=False)
        for rows, width in ((8192, 4096), (32768, 1024)):
            given = inputs(rows, width)
            times = [microseconds(norm, given) for norm in (ours, compiled, plain)]
            print("{} rows of {}: gridfold {:.1f} us, torch.compile {:.1f}, eager {:.1f}".format(rows, width, *times))
    return 0


if __name__ == "__main__":
    sys.exit(main())
