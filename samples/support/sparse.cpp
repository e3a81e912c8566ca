#include <support/random.hpp>
#include <support/sparse.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace support {

int csr_matrix::longest_row() const {
  int longest = 0;
  for (int row = 0; row < rows; ++row) longest = std::max(longest, offsets[row + 1] - offsets[row]);
  return longest;
}

double csr_matrix::at(int row, int column) const {
  const auto end = indices.begin() + offsets[row + 1];
  const auto found = std::lower_bound(indices.begin() + offsets[row], end, column);
  return found != end && *found == column ? values[found - indices.begin()] : 0;
}

std::vector<double> csr_matrix::times(const std::vector<double>& x) const {
  std::vector<double> product(rows);
  for (int row = 0; row < rows; ++row) {
    for (int k = offsets[row]; k < offsets[row + 1]; ++k) product[row] += values[k] * x[indices[k]];
  }
  return product;
}

csr_matrix from_entries(int rows, int columns, std::vector<matrix_entry> entries) {
  const auto place = [](const matrix_entry& entry) { return std::tie(entry.row, entry.column); };
  std::stable_sort(entries.begin(), entries.end(), [&](const auto& a, const auto& b) { return place(a) < place(b); });
  csr_matrix matrix{rows, columns, std::vector<int>(static_cast<std::size_t>(rows) + 1), {}, {}};
  for (std::size_t k = 0; k < entries.size(); ++k) {
    if (k > 0 && place(entries[k]) == place(entries[k - 1])) {
      matrix.values.back() += entries[k].value;
      continue;
    }
    ++matrix.offsets[entries[k].row + 1];
    matrix.indices.push_back(entries[k].column);
    matrix.values.push_back(entries[k].value);
  }
  std::partial_sum(matrix.offsets.begin(), matrix.offsets.end(), matrix.offsets.begin());
  return matrix;
}

csr_matrix poisson(int side, int dimensions) {
  std::vector<int> strides{1};
  for (int axis = 1; axis < dimensions; ++axis) strides.push_back(strides.back() * side);
  csr_matrix matrix;
  matrix.rows = matrix.columns = strides.back() * side;
  matrix.indices.reserve((2 * strides.size() + 1) * matrix.rows);
  matrix.values.reserve(matrix.indices.capacity());
  const auto add = [&](bool inside, int column, double value) {
    if (!inside) return;
    matrix.indices.push_back(column);
    matrix.values.push_back(value);
  };
  for (int row = 0; row < matrix.rows; ++row) {
    for (int axis = dimensions - 1; axis >= 0; --axis) add(row / strides[axis] % side > 0, row - strides[axis], -1);
    add(true, row, 2 * dimensions);
    for (const int stride : strides) add(row / stride % side < side - 1, row + stride, -1);
    matrix.offsets.push_back(static_cast<int>(matrix.indices.size()));
  }
  return matrix;
}

csr_matrix power_law_graph(int vertices) {
  std::vector<matrix_entry> entries;
  for (int vertex = 0; vertex < vertices; ++vertex) {
    const double links = std::min(std::pow(1 - std::abs(uniform(vertex)), -1 / 1.1), static_cast<double>(vertices));
    for (int link = 0; link < static_cast<int>(links); ++link) {
      entries.push_back({vertex, static_cast<int>(hash(link, vertex + 1) % vertices), 1});
    }
  }
  return from_entries(vertices, vertices, std::move(entries));
}

} // namespace support
