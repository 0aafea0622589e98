// Linear algebra written with slices of run-time length, timed on one thread beside the loops that C++ would use.
#include <gyre/gyre.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <vector>

namespace {

using namespace gyre;
using Doubles = std::vector<double>;

double microseconds(const auto& call) {
  const auto start = std::chrono::steady_clock::now();
  const auto result = call();
  asm volatile("" : : "r"(&result) : "memory");
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

// Prints the least of many runs of each. False if their results differ.
bool race(const char* name, auto program, auto plain, const auto&... arguments) {
  auto compiled = jit(program);
  const auto is_close = [](double a, double b) { return std::abs(a - b) <= 1e-9 * (1 + std::abs(b)); };
  const bool agree = std::ranges::equal(compiled(arguments...).template to_vector<double>(), plain(), is_close);
  double ours = INFINITY, theirs = INFINITY;
  for (double spent = 0; spent < 3e5;) {
    const double a = microseconds([&] { return compiled(arguments...); }), b = microseconds(plain);
    ours = std::min(ours, a);
    theirs = std::min(theirs, b);
    spent += a + b;
  }
  std::printf("%-24s gyre %8.1f us   C++ %8.1f us   lead %5.2f%s\n", name, ours, theirs, theirs / ours,
              agree ? "" : "   WRONG");
  return agree;
}

bool race_cholesky(int n) {
  const Tensor noise = random_uniform({n, n}, 1, f64), matrix = noise + transpose(noise) + 2 * n * eye(n, f64);
  const Doubles a = matrix.to_vector<double>();
  const auto program = [n](const Tensor& m) {
    Tensor lower = zeros_like(m);
    for_(0, n, [&](const Tensor& j) {
      const Tensor column = m(Slice{j}, j) - matmul(lower(Slice{j}, Slice{0, j}), lower(j, Slice{0, j}));
      lower = lower.at(Slice{j}, j).set(column / sqrt(column[0]));
    });
    return lower;
  };
  const auto plain = [&] {
    Doubles lower(a.size());
    for (int j = 0; j < n; ++j) {
      for (int i = j; i < n; ++i) {
        double rest = a[i * n + j];
        for (int k = 0; k < j; ++k) rest -= lower[i * n + k] * lower[j * n + k];
        lower[i * n + j] = i == j ? std::sqrt(rest) : rest / lower[j * n + j];
      }
    }
    return lower;
  };
  return race(n < 100 ? "cholesky, 32" : "cholesky, 300", program, plain, matrix);
}

bool race_triangular_solve(int n) {
  const Tensor matrix = random_uniform({n, n}, 1, f64) + n * eye(n, f64), right = random_uniform({n}, 2, f64);
  const Doubles a = matrix.to_vector<double>(), b = right.to_vector<double>();
  const auto program = [n](const Tensor& lower, const Tensor& y) {
    Tensor x = zeros_like(y);
    for_(0, n, [&](const Tensor& i) {
      x = x.at(i).set((y[i] - matmul(lower(i, Slice{0, i}), x(Slice{0, i}))) / lower(i, i));
    });
    return x;
  };
  const auto plain = [&] {
    Doubles x(b.size());
    for (int i = 0; i < n; ++i) {
      double rest = b[i];
      for (int k = 0; k < i; ++k) rest -= a[i * n + k] * x[k];
      x[i] = rest / a[i * n + i];
    }
    return x;
  };
  return race("triangular solve, 300", program, plain, matrix, right);
}

// Rows have from none to twice the mean number of entries.
bool race_sparse_product(const char* name, int n, int mean_entries) {
  const Tensor ends = cumsum(random_integers({n}, 1, 0, 2 * mean_entries + 1));
  const Tensor starts = concatenate({zeros({1}, i32), ends});
  const int entries = ends[-1].item<int>();
  const Tensor columns = random_integers({entries}, 2, 0, n), values = random_uniform({entries}, 3, f64);
  const Tensor vector = random_uniform({n}, 4, f64);
  const std::vector<int> start = starts.to_vector<int>(), column = columns.to_vector<int>();
  const Doubles value = values.to_vector<double>(), x = vector.to_vector<double>();
  const auto program = [n](const Tensor& first, const Tensor& at, const Tensor& entry, const Tensor& v) {
    Tensor y = zeros_like(v);
    for_(0, n, [&](const Tensor& i) {
      const Slice row{first[i], first[i + 1]};
      y = y.at(i).set(sum(entry[row] * v[at[row]]));
    });
    return y;
  };
  const auto plain = [&] {
    Doubles y(x.size());
    for (int i = 0; i < n; ++i) {
      double total = 0;
      for (int k = start[i]; k < start[i + 1]; ++k) total += value[k] * x[column[k]];
      y[i] = total;
    }
    return y;
  };
  return race(name, program, plain, starts, columns, values, vector);
}

}  // namespace

int main() {
  set_num_threads(1);
  const bool agree[] = {race_cholesky(32),
                        race_cholesky(300),
                        race_triangular_solve(300),
                        race_sparse_product("CSR product, 8 a row", 20'000, 8),
                        race_sparse_product("CSR product, 20 a row", 10'000, 20),
                        race_sparse_product("CSR product, 50 a row", 4'000, 50)};
  return std::ranges::count(agree, false) == 0 ? 0 : 1;
}
