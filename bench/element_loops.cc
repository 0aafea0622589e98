// Loops written an element at a time, each timed beside the same loop in C++, which may vectorise and reorder sums and
// checks no index. With names as arguments it runs those alone, and with --explain or --asm it shows them.
#include <gyre/gyre.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <string_view>
#include <vector>

namespace bench {
namespace {

using namespace gyre;
using Doubles = std::vector<double>;
using Floats = std::vector<float>;
using Ints = std::vector<int>;

class Race {
 public:
  explicit Race(std::vector<std::string_view> arguments) : arguments_(std::move(arguments)) { set_num_threads(1); }

  // `plain` returns the expected elements in a std::vector.
  template <class Fn, class Plain, class... Args>
  void run(const char* name, Fn fn, Plain plain, const Args&... args) {
    const auto is_option = [](std::string_view argument) { return argument.starts_with("--"); };
    if (!has(name) && !std::ranges::all_of(arguments_, is_option)) return;
    auto compiled = jit(fn);
    if (has("--explain")) std::printf("%s", compiled.concrete(args...).explain().c_str());
    if (has("--asm")) std::printf("%s", compiled.concrete(args...).assembly().c_str());
    const auto close = [](double a, double b) { return std::abs(a - b) <= 1e-4 * (1 + std::abs(b)); };
    const bool is_right =
        std::ranges::equal(astype(compiled(args...), f64).template to_vector<double>(), plain(), close);
    double ours = INFINITY, theirs = INFINITY;
    for (double spent = 0; spent < 0.2e6;) {
      const double a = microseconds([&] { return compiled(args...); }), b = microseconds(plain);
      ours = std::min(ours, a), theirs = std::min(theirs, b), spent += a + b;
    }
    leads_.push_back(is_right ? theirs / ours : 0);
    std::printf("%-16s gyre %7.0f us   C++ %7.0f us   lead %5.2f%s\n", name, ours, theirs, theirs / ours,
                is_right ? "" : "   WRONG");
  }

  // Prints the geometric mean and the worst of the leads. Fails only on a wrong result.
  int finish() const {
    if (leads_.empty()) return 2;
    double logs = 0;
    for (const double lead : leads_) logs += std::log(lead);
    const double worst = std::ranges::min(leads_);
    std::printf("lead over C++ %.2f, worst %.2f\n", std::exp(logs / static_cast<double>(leads_.size())), worst);
    return worst == 0 ? 1 : 0;
  }

 private:
  bool has(std::string_view argument) const { return std::ranges::count(arguments_, argument) != 0; }

  static double microseconds(auto call) {
    const auto start = std::chrono::steady_clock::now();
    const auto result = call();
    asm volatile("" : : "r"(&result) : "memory");
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }

  std::vector<std::string_view> arguments_;
  std::vector<double> leads_;
};

void signals(Race& race) {
  const int n = 50'000, taps = 31;
  const Tensor signal = random_uniform({n}, 1, f32), weights = random_uniform({taps}, 2, f32);
  const Floats x = signal.to_vector<float>(), w = weights.to_vector<float>();

  race.run(
      "filter",
      [&](Tensor v, Tensor k) {
        Tensor y = zeros({n - taps}, f32);
        for_(0, n - taps, [&](Tensor i) {
          Tensor total = 0.0f;
          for_(0, taps, [&](Tensor j) { total += v[i + j] * k[j]; });
          y = y.at(i).set(total);
        });
        return y;
      },
      [&] {
        Floats y(n - taps);
        for (int i = 0; i < n - taps; ++i) {
          float total = 0;
          for (int j = 0; j < taps; ++j) total += x[i + j] * w[j];
          y[i] = total;
        }
        return y;
      },
      signal, weights);

  race.run(
      "threshold",
      [&](Tensor v) {
        Tensor kept = 0;
        for_(0, n, [&](Tensor i) {
          if_(v[i] > 0.5, [&] { v = v.at(i).set(sqrt(v[i])), kept += 1; }, [&] { v = v.at(i).set(0); });
        });
        return v.at(0).set(astype(kept, f32));
      },
      [&] {
        Floats y = x;
        int kept = 0;
        for (int i = 0; i < n; ++i) {
          if (y[i] > 0.5F)
            y[i] = std::sqrt(y[i]), ++kept;
          else
            y[i] = 0;
        }
        y[0] = static_cast<float>(kept);
        return y;
      },
      signal);

  race.run(
      "ring",
      [&](Tensor u) {
        Tensor v = u;
        for_(0, 20, [&](Tensor) {
          for_(0, n, [&](Tensor i) { v = v.at(i).set(u[i] + 0.1 * (u[i - 1] - 2 * u[i] + u[(i + 1) % n])); });
          std::swap(u, v);
        });
        return u;
      },
      [&] {
        Floats u = x, v = x;
        for (int t = 0; t < 20; ++t, u.swap(v))
          for (int i = 0; i < n; ++i) v[i] = u[i] + 0.1F * (u[i == 0 ? n - 1 : i - 1] - 2 * u[i] + u[(i + 1) % n]);
        return u;
      },
      signal);

  race.run(
      "moments",
      [&](Tensor v, Tensor count) {
        Tensor i = 0, total = 0.0f, squares = 0.0f, peak = 0.0f;
        while_([&] { return i < count; },
               [&] {
                 total += v[i], squares += v[i] * v[i];
                 if_(v[i] > peak, [&] { peak = v[i]; });
                 i += 1;
               });
        return stack({total, squares, peak});
      },
      [&] {
        float total = 0, squares = 0, peak = 0;
        for (size_t i = 0; i < x.size() - 3; ++i) {
          total += x[i], squares += x[i] * x[i];
          if (x[i] > peak) peak = x[i];
        }
        return Floats{total, squares, peak};
      },
      signal, Tensor(n - 3));

  race.run(
      "histogram",
      [&](Tensor v) {
        Tensor bins = zeros({64}, i32);
        for_(0, n, [&](Tensor i) { bins = bins.at(astype(v[i] * 64, i32)).add(1); });
        return bins;
      },
      [&] {
        Ints bins(64);
        for (int i = 0; i < n; ++i) ++bins[static_cast<int>(x[i] * 64)];
        return bins;
      },
      signal);

  race.run(
      "insertion sort",
      [&](Tensor v) {
        for_(1, v.size(), [&](Tensor i) {
          const Tensor value = v[i];
          Tensor j = i;
          while_([&] { return and_then(j > 0, [&] { return v[j - 1] > value; }); },
                 [&] { v = v.at(j).set(v[j - 1]), j -= 1; });
          v = v.at(j).set(value);
        });
        return v;
      },
      [&] {
        Floats v(x.begin(), x.begin() + 1500);
        for (int i = 1; i < 1500; ++i) {
          const float value = v[i];
          int j = i;
          for (; j > 0 && v[j - 1] > value; --j) v[j] = v[j - 1];
          v[j] = value;
        }
        return v;
      },
      signal(Slice{0, 1500}));
}

void matrices(Race& race) {
  const int n = 200;
  const Tensor square = random_uniform({n, n}, 3, f64) + n * eye(n, f64), column = random_uniform({n}, 4, f64);
  const Doubles a = square.to_vector<double>(), b = column.to_vector<double>();

  race.run(
      "elimination",
      [&](Tensor u) {
        for_(0, n, [&](Tensor k) {
          for_(k + 1, n, [&](Tensor i) {
            u = u.at(i, k).set(u(i, k) / u(k, k));
            for_(k + 1, n, [&](Tensor j) { u = u.at(i, j).set(u(i, j) - u(i, k) * u(k, j)); });
          });
        });
        return u;
      },
      [&] {
        Doubles u = a;
        for (int k = 0; k < n; ++k)
          for (int i = k + 1; i < n; ++i) {
            const double factor = u[i * n + k] /= u[k * n + k];
            for (int j = k + 1; j < n; ++j) u[i * n + j] -= factor * u[k * n + j];
          }
        return u;
      },
      square);

  race.run(
      "substitution",
      [&](Tensor u, Tensor x) {
        for_(n - 1, -1, -1, [&](Tensor i) {
          for_(i + 1, n, [&](Tensor j) { x = x.at(i).set(x[i] - u(i, j) * x[j]); });
          x = x.at(i).set(x[i] / u(i, i));
        });
        return x;
      },
      [&] {
        Doubles x = b;
        for (int i = n - 1; i >= 0; --i) {
          double rest = x[i];
          for (int j = i + 1; j < n; ++j) rest -= a[i * n + j] * x[j];
          x[i] = rest / a[i * n + i];
        }
        return x;
      },
      square, column);

  race.run(
      "nearest centre",
      [&](Tensor points, Tensor centres) {
        Tensor labels = zeros({n * n / 8}, i32);
        for_(0, n * n / 8, [&](Tensor i) {
          Tensor best = 1e300, label = 0;
          for_(0, n / 8, [&](Tensor c) {
            Tensor distance = 0.0;
            for_(0, 8, [&](Tensor k) { distance += (points(i, k) - centres(c, k)) * (points(i, k) - centres(c, k)); });
            if_(distance < best, [&] { best = distance, label = c; });
          });
          labels = labels.at(i).set(label);
        });
        return labels;
      },
      [&] {
        Ints labels(n * n / 8);
        for (int i = 0; i < n * n / 8; ++i) {
          double best = 1e300;
          for (int c = 0; c < n / 8; ++c) {
            double distance = 0;
            for (int k = 0; k < 8; ++k) distance += (a[i * 8 + k] - b[c * 8 + k]) * (a[i * 8 + k] - b[c * 8 + k]);
            if (distance < best) best = distance, labels[i] = c;
          }
        }
        return labels;
      },
      reshape(square, {-1, 8}), reshape(column, {-1, 8}));

  race.run(
      "escape times",
      [&](Tensor limit) {
        Tensor times = zeros({n, n}, i32);
        for_(0, n, [&](Tensor i) {
          for_(0, n, [&](Tensor j) {
            Tensor x = astype(j, f64) / 64 - 1.5, y = astype(i, f64) / 64 - 1.5, count = 0;
            while_([&] { return (count < limit) & (x * x + y * y <= 4); },
                   [&] {
                     const Tensor next = x * x - y * y - 0.4;
                     y = 2 * x * y + 0.3, x = next, count += 1;
                   });
            times = times.at(i, j).set(count);
          });
        });
        return times;
      },
      [&] {
        Ints times(n * n);
        for (int i = 0; i < n; ++i)
          for (int j = 0; j < n; ++j) {
            int count = 0;
            for (double x = j / 64.0 - 1.5, y = i / 64.0 - 1.5; count < 40 && x * x + y * y <= 4; ++count) {
              const double next = x * x - y * y - 0.4;
              y = 2 * x * y + 0.3, x = next;
            }
            times[i * n + j] = count;
          }
        return times;
      },
      Tensor(40));
}

void tables(Race& race) {
  const int n = 600, rows = 4000, capacity = 2000;
  const Tensor first = random_integers({n}, 5, 0, 4, i32), second = random_integers({n}, 6, 0, 4, i32);
  const Ints s = first.to_vector<int>(), t = second.to_vector<int>();

  race.run(
      "subsequence",
      [&](Tensor a, Tensor b) {
        Tensor table = zeros({n + 1, n + 1}, i32);
        for_(1, n + 1, [&](Tensor i) {
          for_(1, n + 1, [&](Tensor j) {
            if_(
                a[i - 1] == b[j - 1], [&] { table = table.at(i, j).set(table(i - 1, j - 1) + 1); },
                [&] { table = table.at(i, j).set(maximum(table(i - 1, j), table(i, j - 1))); });
          });
        });
        return table[n];
      },
      [&] {
        const int m = n + 1;
        Ints table(m * m);
        for (int i = 1; i <= n; ++i)
          for (int j = 1; j <= n; ++j)
            table[i * m + j] = s[i - 1] == t[j - 1] ? table[i * m - m + j - 1] + 1
                                                    : std::max(table[i * m - m + j], table[i * m + j - 1]);
        return Ints(table.end() - m, table.end());
      },
      first, second);

  race.run(
      "knapsack",
      [&](Tensor weights, Tensor values) {
        Tensor best = zeros({capacity + 1}, i32);
        for_(0, n, [&](Tensor item) {
          const Tensor weight = 5 * weights[item] + 3;
          for_(capacity, weight - 1, -1,
               [&](Tensor c) { best = best.at(c).set(maximum(best[c], best[c - weight] + values[item])); });
        });
        return best;
      },
      [&] {
        Ints best(capacity + 1);
        for (int item = 0; item < n; ++item)
          for (int weight = 5 * s[item] + 3, c = capacity; c >= weight; --c)
            best[c] = std::max(best[c], best[c - weight] + t[item]);
        return best;
      },
      first, second);

  race.run(
      "sieve",
      [&](Tensor limit) {
        Tensor is_prime = ones({100'000}, boolean), count = 0;
        for_(2, limit, [&](Tensor p) {
          if_(is_prime[p], [&] {
            count += 1;
            for_(2 * p, limit, p, [&](Tensor multiple) { is_prime = is_prime.at(multiple).set(false); });
          });
        });
        return count;
      },
      [&] {
        std::vector<uint8_t> is_prime(100'000, 1);
        int count = 0;
        for (int p = 2; p < 100'000; ++p) {
          if (is_prime[p] == 0) continue;
          ++count;
          for (int multiple = 2 * p; multiple < 100'000; multiple += p) is_prime[multiple] = 0;
        }
        return Ints{count};
      },
      Tensor(100'000));

  const Tensor starts = cumsum(random_integers({rows + 1}, 7, 0, 20, i32), 0);
  const int entries = starts[rows].item<int>();
  const Tensor columns = random_integers({entries}, 8, 0, rows, i32), values = random_uniform({entries}, 9, f64);
  const Ints start = starts.to_vector<int>(), column = columns.to_vector<int>();
  const Doubles value = values.to_vector<double>();
  race.run(
      "sparse product",
      [&](Tensor from, Tensor at, Tensor v) {
        Tensor y = zeros({rows}, f64);
        for_(0, rows,
             [&](Tensor i) { for_(from[i], from[i + 1], [&](Tensor k) { y = y.at(i).add(v[k] * v[at[k]]); }); });
        return y;
      },
      [&] {
        Doubles y(rows);
        for (int i = 0; i < rows; ++i) {
          double total = 0;
          for (int k = start[i]; k < start[i + 1]; ++k) total += value[k] * value[column[k]];
          y[i] = total;
        }
        return y;
      },
      starts, columns, values);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Race race({argv + 1, argv + argc});
  bench::signals(race);
  bench::matrices(race);
  bench::tables(race);
  return race.finish();
}
