// Each program's derivative is found forward, in reverse, interpreted, compiled and by differences, and all must agree.
#include <gyre/complex.h>

#include <cmath>

#include "tests/frontend/support.h"

namespace {

Tensor reals(const std::vector<double>& values) { return tensor(values); }

Tensor sample(const Shape& shape) {
  return reshape(sin(arange(shape.elements(), f64) * 1.7 + 0.4) * 0.45 + 0.5, shape);
}

void check_close(const Tensor& got, const Tensor& want, double tolerance = 1e-9) {
  REQUIRE(got.spec() == want.spec());
  INFO(text_of(got), " against ", text_of(want));
  CHECK(all(isclose(got, want, tolerance, tolerance)).item<bool>());
}

Tensor differences(const Unary& fn, const Tensor& x, const Tensor& direction) {
  constexpr double step = 1e-6;
  return (fn(x + step * direction) - fn(x - step * direction)) / (2 * step);
}

void check_first_order(const Unary& fn, const Tensor& x, const FunctionOptions& options = {}) {
  const Tensor y = fn(x), direction = cos(sample(x.shape()) * 9), weights = sample(y.shape()) - 0.3;
  const Unary forward = [&](Tensor at) { return jvp(fn, at, reshape_like(direction, at)).second; };
  const Unary backward = grad([&](Tensor at) { return sum(fn(at) * weights); });
  const Tensor tangent = forward(x), gradient = backward(x);
  check_close(tangent, differences(fn, x, direction), 1e-6);
  check_close(sum(gradient * direction), sum(tangent * weights));
  check_close(jit(forward, options)(x), tangent);
  check_close(jit(backward, options)(x), gradient);
}

void check_two_orders(const Unary& fn, const Tensor& x) {
  check_first_order(fn, x);
  check_first_order(grad([&](Tensor at) { return sum(square(fn(at))); }), x);
}

void check_gradient(const std::string& expected, const Unary& fn, const Tensor& x) {
  check_unary(expected, grad([&](Tensor at) { return sum(fn(at)); }), x);
}

}  // namespace

TEST_CASE("derivatives of the elementwise ops") {
  const Unary all_of_them = [](Tensor x) {
    const Tensor y = flip(x) + 0.25;
    return stack({-x,
                  abs(x - 0.5),
                  sqrt(x),
                  exp(x),
                  expm1(x),
                  log(x),
                  log1p(x),
                  sin(x),
                  cos(x),
                  tanh(x),
                  sigmoid(x),
                  erf(x),
                  x + y,
                  x - y,
                  x * y,
                  x / y,
                  (5 * x) % y,
                  pow(x, y),
                  pow(x, 3),
                  atan2(x, y),
                  minimum(x, y),
                  maximum(x, y),
                  where(x > 0.5, x, y),
                  floor(3 * x) * x,
                  tan(x),
                  asin(x),
                  acos(x),
                  atan(x),
                  sinh(x),
                  cosh(x),
                  asinh(x),
                  acosh(x + 1),
                  atanh(x),
                  fmod(-9 * x, y),
                  log2(x),
                  log10(x),
                  hypot(x, y),
                  logaddexp(x, y)});
  };
  check_two_orders(all_of_them, sample({3}));
}

TEST_CASE("derivatives of composed ops are right where their formulas choose") {
  const Unary smooth = [](Tensor v) {
    return stack({cosh(v[0]), sinh(v[0]), asinh(v[0]), fmod(v[0], 3), log2(v[1]), log10(v[1] * 5), hypot(v[1], v[2]),
                  hypot(v[0], v[1]), logaddexp(v[1], v[2]), prod(v), prod(stack({v[0], v[0], v[1]})), pow(v[0], 3),
                  logsumexp(v)});
  };
  check_two_orders(smooth, reals({0, 2, 2}));
  const Unary curvature = [&](Tensor v) { return jacobian(jacobian(smooth))(v); };
  check_close(sum(curvature(reals({0, 2, 2})), -1), differences(jacobian(smooth), reals({0, 2, 2}), ones({3}, f64)),
              1e-6);
}

TEST_CASE("derivatives of the ops that move and reduce") {
  const std::vector<Unary> programs = {
      [](Tensor x) { return transpose(x)(Slice{.step = -2}) * x(0, Slice{0, 3}) + x(1, 1); },
      [](Tensor x) { return pad(x, {{1, 0}, {0, 2}}, x(0, 0)) * 2; },
      [](Tensor x) { return concatenate({x, square(x(Slice{1})), ones({1, 4}, f64)}); },
      [](Tensor x) { return x.at(Slice{1}, Slice{.step = 2}).set(x(0, 0) * x(0, 1)).at(0).add(sin(x[2])); },
      [](Tensor x) { return square(x(ints({2, 0, 2}), ints({-1, 1, 3}))); },
      [](Tensor x) { return x.at(Slice{}, ints({1, 3, 1})).set(square(x(Slice{}, Slice{1}))); },
      [](Tensor x) { return square(x.at(ints({1, 1})).add(x(Slice{1}))); },
      [](Tensor x) { return take(x, ints({7, 1}), 1, OutOfRange::zero) * take(x, ints({7, 1}), 1, OutOfRange::clamp); },
      [](Tensor x) { return cumsum(x, 1) * max(x, 0) + prod(x, 1, true) * min(x) + mean(x, 0); },
      [](Tensor x) { return matmul(expand_dims(x, 0) * ones({2, 1, 1}, f64), transpose(x)); },
      [](Tensor x) { return softmax(x, 1) + sort(x, 1) + top_k(x, 1, 1).values; },
      [](Tensor x) { return conv(reshape(x, {1, 1, 3, 4}), reshape(x(Slice{1}, Slice{2}), {1, 1, 2, 2})); },
      [](Tensor x) { return abs(fft(Complex{x, square(x)})); },
  };
  for (size_t i = 0; i < programs.size(); ++i) {
    CAPTURE(i);
    check_first_order(programs[i], sample({3, 4}));
  }
  check_first_order([](Tensor x) { return sort(x) + partition(x, 7) * median(x) + quantile(x, 0.3); }, sample({20}));
  check_first_order([](Tensor u) { return u(Slice{2}) * u(Slice{0, -2}) - u(Slice{1, -1}) + u[3]; }, sample({40}));
}

TEST_CASE("a sort that was traced beforehand has a derivative") {
  const Tensor x = sample({2, 40});
  const auto traced = jit(Unary([](Tensor m) { return sort(m) * top_k(m, 1).values + partition(m, 7); })).concrete(x);
  check_first_order([&](Tensor m) { return traced(m); }, x);
}

TEST_CASE("derivatives of the solvers") {
  const Tensor a = sample({3, 3}) + 0.5 * eye(3, f64);
  check_two_orders([](Tensor m) { return linalg::solve(m, m[0]) * linalg::slogdet(m).log_abs; }, a);
  check_first_order([](Tensor m) { return linalg::inv(m) * linalg::det(m); }, a);
  check_first_order([](Tensor m) { return linalg::solve_triangular(linalg::cholesky(matmul(m, transpose(m))), m); }, a);
  check_first_order([](Tensor m) { return linalg::lstsq(m(Slice{}, Slice{1}), m[0]).x; }, a);
  const Unary large = [](Tensor m) {
    const Tensor lower = linalg::cholesky(m);
    return linalg::solve(m, m[0]) + linalg::solve_triangular(lower, m[1]) +
           linalg::solve_triangular(m, m[2], {.lower = false, .unit_diagonal = true});
  };
  check_first_order(large, sample({5, 5}) + 3 * eye(5, f64));
  const Unary substitute = [](Tensor m) { return linalg::solve_triangular(m, m[0]); };
  check_two_orders(substitute, sample({5, 5}) + eye(5, f64));
  check_first_order([](Tensor m) { return linalg::lstsq(m(Slice{1}), m(Slice{1}, 0) + 1).x; }, a);
  // The rank stays 1.
  check_first_order([](Tensor m) { return linalg::lstsq(expand_dims(m[0], 1) * m[1], m[2], 1e-9).x; }, a);
}

TEST_CASE("a determinant has derivatives at any rank") {
  const Unary det = [](Tensor m) { return linalg::det(m); };
  const Unary cofactors = grad(det);
  const auto check = [&](const Unary& fn, const Tensor& m, const Tensor& want, double tolerance) {
    check_close(fn(m), want, tolerance);
    check_close(jit(fn)(m), want, tolerance);
  };
  check(cofactors, tensor<double>({2, 2}, {0, 2, 0, 4}), tensor<double>({2, 2}, {4, 0, -2, 0}), 1e-14);
  check(cofactors, diag(reals({1e6, 0, 1e-6})), diag(reals({0, 1, 0})), 1e-9);
  check(cofactors, ones({3, 3}, f32), zeros({3, 3}, f32), 1e-12);
  check([&](Tensor m) { return hessian(det)(m)(0, 0); }, zeros({2, 2}, f64), diag(reals({0, 1})), 1e-6);
  const Unary unless_singular = [](Tensor m) {
    const auto [sign, logarithm] = linalg::slogdet(m);
    return where(sign == 0, m(0, 0), logarithm);
  };
  check_gradient("f64[2, 2]: 1 0 0 0", unless_singular, ones({2, 2}, f64));
}

TEST_CASE("derivatives through control flow") {
  const std::vector<Unary> programs = {
      [](Tensor x) {
        return scan([](Tensor c, Tensor r) { return std::pair{sin(c) * r, c + r}; }, x[0], x, {.reverse = true}).second;
      },
      [](Tensor x) {
        Tensor total = 0.0;
        for_(0, 4, [&](Tensor i) {
          for_(0, i, [&](Tensor j) {
            if_(x[j] > 0.6, [&] { x = x.at(i).set(exp(x[j] - x[i])); }, [&] { total += x[i] * x[j]; });
            break_if(total > 0.9);
          });
        });
        return x * total;
      },
      [](Tensor x) { return vmap([&](Tensor v, Tensor i) { return v * x[i] + sum(sin(x)); })(x, ints({1, 1, 0, 3})); },
      [](Tensor x) {
        const auto halve = [&](Tensor v) {
          return while_loop([](Tensor s) { return s > 0.1; }, [&](Tensor s) { return s * x[3]; }, v);
        };
        return vmap(halve)(x);
      },
      [](Tensor x) {
        TensorArray list(Spec{{}, f64});
        list.push_back(1.0);
        for_each(x, [&](Tensor v) { if_(v > 0.2, [&] { list.push_back(v * list.read(-1)); }); });
        list.write(0, sin(list.read(1)));
        return sum(square(list.stack()));
      },
      [](Tensor x) {
        TensorIterator windows([](const std::vector<Tensor>& in) { return std::vector{sin(in[0] * in[1])}; });
        windows.sliced_input(x, {.part_size = 2});
        windows.merged_input(x(Slice{2}), 0);
        windows.concatenated_output(0, {.part_size = 2});
        return windows.run()[0];
      },
      [](Tensor x) {
        const auto steps = [&](Tensor s) { return for_loop(0, 5, [&](Tensor, Tensor v) { return tanh(v + x); }, s); };
        return for_loop(0, 3, [&](Tensor, Tensor s) { return checkpoint(steps)(s); }, x);
      },
  };
  for (size_t i = 0; i < programs.size(); ++i) {
    CAPTURE(i);
    check_two_orders(programs[i], sample({4}));
  }
  const Unary recurrent = [](Tensor w) {
    return for_loop(
        0, 9, [&](Tensor i, Tensor h) { return tanh(matmul(h, w) * 0.1 + matmul(w, h) * 0.2 - w[i]); }, w[0]);
  };
  check_first_order(recurrent, sample({12, 12}));
}

TEST_CASE("derivatives with sizes that only the run knows") {
  const std::vector<Unary> programs = {
      [](Tensor x) { return sum(sqrt(x[x > 0.3]) * mean(x)); },
      [](Tensor x) { return vmap([&](Tensor i) { return sum(square(x(Slice{0, i}))); })(arange(5)); },
      [](Tensor x) { return x.at(x > 0.3).set(square(x[x > 0.3])); },
      [](Tensor x) { return sum(cumsum(concatenate({x[x > 0.3], sin(x)})) * x[x > 0.87]); },
      [](Tensor x) {
        for_(1, 5, [&](Tensor i) { x = x.at(i).set(sum(exp(x(Slice{0, i}) - x[i]) * x(Slice{0, i}))); });
        return x;
      },
      [](Tensor x) {
        Tensor v = x(Slice{0, 1});
        for_(0, 3, [&](Tensor i) { v = concatenate({sin(v), v(Slice{-1}) * x[i]}); },
             {.shape_invariants = {{v, {any_dim}}}});
        return sum(v);
      },
  };
  for (size_t i = 0; i < programs.size(); ++i) {
    CAPTURE(i);
    check_first_order(programs[i], sample({5}));
  }
  const Unary filter = [](Tensor x) {
    const auto step = [&](Tensor state, Tensor v) { return std::pair{tanh(state * v + x), state[0]}; };
    return scan(step, x, x).second +
           while_loop([](Tensor v) { return v[0] < 2; }, [](Tensor v) { return exp(v); }, x * 0.1);
  };
  check_first_order(filter, sample({5}), {.signature = {Spec{{any_dim}, f64}}});
}

TEST_CASE("a derivative passes through a Variable") {
  const Variable kept(0.0);
  check_gradient("f64[]: 27", [&](Tensor x) { return kept.assign(x * x), kept.value() * x; }, 3.0);
}

TEST_CASE("ties, kinks and what was not chosen") {
  check_gradient("f64[3]: 0.5 0 0.5", [](Tensor x) { return max(x); }, reals({2, 1, 2}));
  check_gradient("f64[3]: 0 0.5 1", [](Tensor x) { return maximum(x, 1); }, reals({0, 1, 2}));
  check_gradient("f64[3]: -1 0 1", [](Tensor x) { return abs(x) + sign(x); }, reals({-1, 0, 2}));
  check_gradient("f64[2]: 0 0.25", [](Tensor x) { return sqrt(x)[x > 0]; }, reals({-1, 4}));
  check_gradient("f64[2]: 0 0.25", [](Tensor x) { return sqrt(x).at(x < 0).set(0); }, reals({-1, 4}));
  check_gradient("f64[2]: 0 0.25", [](Tensor x) { return sqrt(x)(Slice{1}); }, reals({-1, 4}));
  check_gradient("f64[2]: 0 0.25", [](Tensor x) { return (x / reals({0, 4})).at(0).set(0); }, reals({1, 1}));
  const Unary unused = [](Tensor x) {
    Tensor root = sqrt(x);
    return cond(x > 0, [&] { return root; }, [&] { return 2 * x; });
  };
  check_gradient("f64[]: 2", unused, -1.0);
  const Tensor data = tensor<double>({2, 2}, {1, 2, NAN, NAN});
  check_gradient(
      "f64[2]: 1 2", [&](Tensor w) { return where(isnan(data(Slice{}, 0)), 0.0, matmul(data, w)); }, reals({1, 1}));
  check_unary("f64[2, 2]: inf 0 0 0.25", jacobian([](Tensor x) { return sqrt(x); }), reals({0, 4}));
  check_gradient("f32[]: 6", [](Tensor x) { return square(astype(astype(x, f16), f32)); }, 3.0F);
}

TEST_CASE("a NaN in a factor reaches only the derivatives of what was chosen") {
  for (const int64_t size : {2, 12}) {
    const Tensor clean = sample({size, size}), weights = clean.at(0, 1).set(NAN), x = sample({3, size});
    const Tensor is_chosen = arange(size) > 0;
    const auto programs = [&](const Tensor& w) {
      const auto step = [=](Tensor v) { return where(is_chosen, sin(matmul(w, v)), 0.5); };
      const auto stack_of = [=](Tensor rows) {
        return for_loop(0, 3, [&](Tensor i, Tensor v) { return step(v + rows[i]); }, rows[0]);
      };
      return std::vector<Unary>{vmap(step), stack_of, [=](Tensor rows) {
                                  return transpose(where(is_chosen, matmul(rows, transpose(w)), 0));
                                }};
    };
    for (size_t i = 0; i < 3; ++i) {
      const auto gradient = [&](const Tensor& w) {
        return Unary(grad([fn = programs(w)[i]](Tensor at) { return sum(fn(at)); }));
      };
      check_close(gradient(weights)(x), gradient(clean)(x));
      check_close(jit(gradient(weights))(x), gradient(clean)(x));
    }
    const Unary by_rows = jacobian([&](Tensor v) { return matmul(weights, v)(Slice{0, size / 2}); });
    CHECK(text_of(jit(by_rows)(x[0])) == text_of(weights(Slice{0, size / 2})));
  }
  const Tensor data = ones({300, 120}, f64).at(7).set(INFINITY);
  const Unary layer = grad([&](Tensor w) { return sum(where(isinf(data), 0, matmul(data, w))); });
  check_close(jit(layer)(ones({120, 120}, f64)), full({120, 120}, 299.0, f64));
}

TEST_CASE("what a loop or a rule leaves unused adds no NaN") {
  const Unary never_runs = [](Tensor x) {
    return while_loop([](Tensor v) { return v > 0; }, [&](Tensor v) { return v - sqrt(x); }, x);
  };
  check_gradient("f64[]: 1", never_runs, -1.0);
  const Unary last_number = [](Tensor x) {
    Tensor last = x;
    while_([&] { return !isnan(x); }, [&] { last = x, x = sqrt(x) - 3; });
    return last;
  };
  check_gradient("f64[]: 0.25", last_number, 4.0);
  const auto root =
      custom_vjp([](Tensor x) { return sqrt(x); }, [](Tensor, Tensor y, Tensor dy) { return dy / (2 * y); });
  check_gradient("f64[]: 1", [&](Tensor x) { return where(x > 0, root(x), x); }, -1.0);
  const Unary lower_half = [](Tensor m) { return linalg::cholesky(sqrt(m))(0, 0); };
  check_gradient("f64[2, 2]: 0.25 0 0 0", lower_half, tensor<double>({2, 2}, {1, -1, 1, 16}));
  const Unary kinked = [](Tensor x) { return where(x > 0, pow(x, 1.5), 0.0); };
  check_unary("f64[]: 0", hessian(kinked), 0.0);
}

TEST_CASE("outside jit, a function may read on the host what has no derivative") {
  const Unary doubled_up = [](Tensor x) {
    while (x < 10) x = x * x;
    return x * stop_gradient(x).item<double>();
  };
  CHECK(text_of(grad(doubled_up)(2.0)) == "f64[]: 512");
  CHECK(text_of(grad(grad(doubled_up))(2.0)) == "f64[]: 768");
  CHECK(text_of(vjp(doubled_up, Tensor(2.0)).second(1.0)) == "f64[]: 512");
  CHECK_ERROR(TraceError, "not known", jit(grad(doubled_up))(2.0));
  CHECK_ERROR(TraceError, "stop_gradient", grad([](Tensor x) { return x * sin(x).item<double>(); })(2.0));
}

TEST_CASE("a function may have a derivative of its own") {
  const auto rounded =
      custom_jvp([](Tensor x) { return round(x); }, [](Tensor x, Tensor y, Tensor dx) { return dx * x * y; });
  check_gradient("f64[]: 4.5", rounded, 2.25);
  check_unary("f64[]: 9", [&](Tensor x) { return jvp(rounded, x, 2.0).second; }, 2.25);
  check_gradient("f64[]: 12.125", grad(rounded), 2.25);
  const auto compiled = jit(rounded).concrete(Tensor(2.25));
  check_gradient("f64[]: 4.5", [&](Tensor x) { return compiled(x); }, 2.25);

  const auto clipped =
      custom_vjp([](Tensor x) { return x; }, [](Tensor, Tensor, Tensor dy) { return clip(dy, -1, 1); });
  check_gradient("f64[2]: 0.5 1", [&](Tensor x) { return square(clipped(x)); }, reals({0.25, 3}));
  check_error_everywhere<TraceError>("only reverse mode", Unary([&](Tensor x) { return jvp(clipped, x, x).second; }),
                                     Tensor(1.0));
  const Unary captures = grad([](Tensor x) {
    return custom_jvp([&](Tensor v) { return v * x; }, [](Tensor, Tensor, Tensor dv) { return dv; })(2 * x);
  });
  check_error_everywhere<TraceError>("as an argument", captures, Tensor(1.0));
}

TEST_CASE("a pullback may be called many times, and the function runs once") {
  const Variable runs(0);
  const Unary powers = [&](Tensor x) {
    runs.assign(runs.value() + 1);
    return while_loop([](Tensor v) { return v[0] < 10; }, [](Tensor v) { return v * v; }, x);
  };
  const auto [y, pullback] = vjp(powers, reals({2, 1}));
  CHECK(text_of(pullback(reals({1, 0}))) == "f64[2]: 32 0");
  CHECK(text_of(jit(vmap(pullback))(eye(2, f64))) == "f64[2, 2]: 32 0 0 4");
  CHECK(text_of(jit(jacobian(powers))(reals({2, 1}))) == "f64[2, 2]: 32 0 0 4");
  CHECK(text_of(runs.value()) == "i32[]: 2");
  CHECK_ERROR(ShapeError, "cotangent 0", pullback(reals({1})));
}

TEST_CASE("a derivative inside a derivative keeps its own argument") {
  check_gradient("f64[]: 1", [](Tensor x) { return x * grad([&](Tensor y) { return x + y; })(1.0); }, 5.0);
  const Unary descend = [](Tensor w) {
    for_(0, 3, [&](Tensor) { w -= 0.25 * grad([](Tensor v) { return v * v; })(w); });
    return w;
  };
  check_gradient("f64[]: 0.125", descend, 8.0);
}

TEST_CASE("a loop may hold the derivative of a function that has a TensorArray") {
  const Unary listed = [](Tensor x) {
    const TensorArray list(x.spec());
    list.push_back(x * x);
    return list.read(0);
  };
  check_unary("f64[2]: 8 12", vmap([&](Tensor x) { return grad(listed)(x) + jvp(listed, x, 1.0).second; }),
              reals({2, 3}));
}

TEST_CASE("a trip that changes one element keeps no copy of the array") {
  const Unary sweep = grad([](Tensor x) {
    for_(1, x.shape()[0], [&](Tensor i) { x = x.at(i).set(sin(x[i - 1]) + x[i]); });
    return x[-1];
  });
  // A copy for each trip would take 8 TB.
  CHECK(jit(sweep)(zeros({1'000'000}, f64))[0].item<double>() == 1);
}

TEST_CASE("nor does one that reads the array in a branch or an inner loop") {
  const Unary sweep = grad([](Tensor x) {
    for_(2, x.shape()[0], [&](Tensor i) {
      Tensor term = x[i];
      if_(
          i % 2 == 0, [&] { term += sin(x[i - 1]); },
          [&] { for_(1, 2 + i % 1, [&](Tensor k) { term += sin(x[i - k]); }); });
      x = x.at(i).set(term);
    });
    return x[-1];
  });
  CHECK(jit(sweep)(zeros({1'000'000}, f64))[1].item<double>() == 1);
}

TEST_CASE("an array that is read far more than it is written is rewound") {
  const Unary cholesky = [](Tensor a) {
    Tensor l = zeros_like(a);
    for_(0, a.shape()[0], [&](Tensor i) {
      for_(0, i + 1, [&](Tensor j) {
        const Tensor rest = a(i, j) - matmul(l(i, Slice{0, j}), l(j, Slice{0, j}));
        if_(i == j, [&] { l = l.at(i, j).set(sqrt(rest)); }, [&] { l = l.at(i, j).set(rest / l(j, j)); });
      });
    });
    return l;
  };
  const auto matrix = [](int64_t rows) { return sample({rows, rows}) + rows * eye(rows, f64); };
  check_two_orders(cholesky, matrix(12));
  // No list holds blocks of a row, and no list or stack holds the matrix.
  const auto gradient = jit(grad([&](Tensor a) { return sum(cholesky(a)); }));
  const std::string graph = gradient.concrete(matrix(12)).graph().to_string();
  for (const char* kept : {": f64[16]\n", ": f64[12, 12]\n", "[12, 12, 12]"}) CHECK(occurrences(graph, kept) == 0);
}

TEST_CASE("values whose shapes change are kept in blocks") {
  const Unary ragged = [](Tensor x) {
    Tensor total = 0.0;
    for_(0, 36, [&](Tensor i) {
      const Tensor head = x(Slice{0, i}), tail = x(Slice{i, i + i % 3});
      total += sum(square(sin(head))) + sum(square(sin(expand_dims(tail, 1) * head)));
    });
    return total;
  };
  check_two_orders(ragged, sample({36}));
}

TEST_CASE("loops whose trips depend on data are reversed side by side") {
  const Unary root = [](Tensor v) {
    for_(0, 2, [&](Tensor) {
      const Tensor square = v;
      while_([&] { return abs(v * v - square) > 1e-12; }, [&] { v = (v + square / v) / 2; });
    });
    return v;
  };
  const Tensor x = exp(arange(-9, 10, 1, f64) * 0.7 + 0.3), want = pow(x, -0.75) / 4;
  for (const Unary& fn : {Unary(vmap(grad(root))), Unary(grad([&](Tensor all) { return sum(vmap(root)(all)); }))}) {
    check_close(jit(fn)(x), want, 1e-8);
    CHECK(occurrences(jit(fn).concrete(x).explain(), "share its tape") > 0);
  }
}
