// Sparse matrices on the host, and generated ones.
#pragma once

#include <vector>

namespace support {

// Compressed sparse rows. Each row's columns rise strictly.
struct csr_matrix {
  int rows = 0;
  int columns = 0;
  std::vector<int> offsets{0};
  std::vector<int> indices;
  std::vector<double> values;

  [[nodiscard]] int longest_row() const;
  [[nodiscard]] double at(int row, int column) const;
  [[nodiscard]] std::vector<double> times(const std::vector<double>& x) const;
};

struct matrix_entry {
  int row, column;
  double value;
};

// The entries may come in any order. Duplicates are added.
csr_matrix from_entries(int rows, int columns, std::vector<matrix_entry> entries);

// The Laplacian on side^dimensions points, with zero on the boundary.
csr_matrix poisson(int side, int dimensions);

// Row v lists the vertices that link to v. The numbers of links follow a power law.
csr_matrix power_law_graph(int vertices);

} // namespace support
