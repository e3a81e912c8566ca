// Runs its arguments as a command if there is a GPU. Otherwise it exits with 77, which counts as skipped.
#include <unistd.h>
#include <support/device.cuh>

int main(int argc, char** argv) {
  return support::run("gridfold_with_gpu", [&] {
    support::require_gpu();
    if (argc == 1) return;
    execv(argv[1], argv + 1);
    throw std::runtime_error(std::string("cannot run ") + argv[1]);
  });
}
