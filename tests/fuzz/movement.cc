// Statements that move elements.
#include <algorithm>
#include <bit>
#include <numeric>

#include "tests/fuzz/generator.h"

namespace gyre::test {

using rt::Bounds;
using rt::Domain;

rt::Window Generator::window_of(const Shape& whole, const Shape& part) {
  rt::Window window;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const int64_t count = part[axis];
    int64_t step = random_.one_of({1, 1, 1, 1, 1, 1, -1, 2, 3, -2});
    if ((count - 1) * std::abs(step) >= whole[axis]) step = 1;
    const int64_t span = count == 0 ? 0 : (count - 1) * std::abs(step) + 1;
    const int64_t first = random_.between(0, whole[axis] - span);
    window.ranges.push_back(rt::Range::of({step > 0 || count == 0 ? first : first + span - 1, count, step}));
  }
  return window;
}

rt::Window Generator::any_window(const Shape& shape) {
  Shape part;
  for (const int64_t size : shape) {
    const int64_t least = random_.percent(2) ? 0 : 1;
    const int64_t count = random_.one_of({size, size, size - 1, size - 2, size / 2, int64_t{1}, any_size()});
    part.push_back(std::min(std::max(count, least), size));
  }
  return window_of(shape, part);
}

void Generator::view() {
  const Value x = pick(1);
  const Shape from = shape(x);
  const int axis = random_.below(from.rank());
  const auto with = [&](const Shape& middle, int dropped) {
    return from.slice(0, axis) + middle + from.slice(axis + dropped);
  };
  switch (random_.below(from.rank() < 6 ? 8 : 5)) {
    case 0:
    case 1:
      offer(emit(Op::slice, {x}, any_window(from)));
      break;
    case 2:
    case 3: {
      rt::Permutation order{rt::PerAxis<int>(from.rank())};
      std::iota(order.axes.begin(), order.axes.end(), 0);
      for (int i = from.rank() - 1; i > 0; --i)
        std::swap(order.axes[i], order.axes[random_.below(i + (i > 1 ? 1 : 0))]);
      offer(emit(Op::transpose, {x}, order));
      break;
    }
    case 4: {
      const int merged = static_cast<int>(random_.between(1, from.rank() - axis));
      const int64_t elements = from.slice(axis, axis + merged).elements();
      const int64_t factor = std::gcd(elements, random_.one_of({1, 1, 2, 3, 4, 15}));
      offer(reshape(x,
                    with(factor == 1 || from.rank() > 5 ? Shape{elements} : Shape{factor, elements / factor}, merged)));
      break;
    }
    case 5: {
      const int64_t factor = std::gcd(from[axis], random_.one_of({2, 3, 4, 8, 35}));
      offer(reshape(x, with({from[axis] / factor, factor}, 1)));
      break;
    }
    default: {
      const Shape wider = with({any_size()}, 0);
      const Value column = reshape(x, with({1}, 0));
      offer(affordable(wider) ? emit(Op::broadcast, {column}, rt::NewType::of(dtype(x), wider)) : column);
    }
  }
}

// Shifted windows of one value, combined and perhaps put back: in place only if they coincide or are apart.
void Generator::stencil() {
  const Value x = pick(Domain::numbers, 1);
  Shape inner = shape(x);
  for (int axis = 0; axis < inner.rank(); ++axis) {
    if (inner[axis] > 2) inner[axis] = random_.percent(20) ? inner[axis] / 2 : inner[axis] - random_.below(3);
  }
  const rt::Window first = window_of(shape(x), inner);
  Value sum = emit(Op::slice, {x}, first);
  for (int more = random_.below(3); more > 0; --more) {
    sum = combine(Op::add, sum, emit(Op::slice, {x}, window_of(shape(x), inner)));
  }
  const rt::Window written = random_.percent(50) ? first : window_of(shape(x), inner);
  offer(random_.percent(70) ? emit(Op::update_slice, {x, sum}, written) : sum);
}

// A sum of rolls of one tensor, some of them along two axes.
void Generator::periodic_stencil() {
  const Value x = pick(Domain::numbers, 1);
  const auto roll = [&](Value whole) {
    const int axis = random_.below(shape(x).rank());
    rt::Window tail{rt::PerAxis<rt::Range>(shape(x).rank())}, head = tail;
    tail.ranges[axis].start = head.ranges[axis].stop = random_.one_of<int64_t>({1, -1, 1, -1, 2, 0, any_size()});
    if (random_.percent(5)) tail.ranges[random_.below(shape(x).rank())].step = -1;  // only looks like a roll
    const Values parts = {emit(Op::slice, {whole}, tail), emit(Op::slice, {whole}, head)};
    const bool fits = shape(parts[0])[axis] + shape(parts[1])[axis] == shape(x)[axis];
    return fits ? emit(Op::concatenate, parts, rt::Axis{axis}) : whole;
  };
  Value sum = roll(x);
  for (int more = random_.one_of({1, 2, 3}); more > 0; --more) {
    sum = combine(Op::add, sum, random_.percent(30) ? roll(roll(x)) : roll(x));
  }
  offer(sum);
}

void Generator::assembly() {
  const Value x = pick(1);
  if (random_.percent(35)) {
    rt::Padding padding;
    for (int axis = 0; axis < shape(x).rank(); ++axis) {
      const bool padded = axis + 3 > shape(x).rank() || random_.percent(20);
      padding.before.push_back(padded ? random_.one_of({0, 0, 1, 1, 2, 9}) : 0);
      padding.after.push_back(padded ? random_.one_of({0, 0, 1, 1, 3}) : 0);
    }
    offer(emit(Op::pad, {x, partner({{}, dtype(x)})}, padding));
    return;
  }
  const int axis = random_.below(shape(x).rank());
  Values parts = {x};
  for (int more = random_.one_of({0, 1, 1, 1, 2, 4}); more > 0; --more) {
    Shape part = shape(x);
    if (random_.percent(60)) part[axis] = random_.one_of({int64_t{1}, any_size()});
    const Value value = affordable(part) ? operand({part, dtype(x)}) : x;
    parts.insert(parts.begin() + random_.below(std::ssize(parts) + 1), value);
  }
  offer(emit(Op::concatenate, parts, rt::Axis{axis}));
}

// A linear function of the position, as in a window, a shift or a flip, that starts near or far from [0, size).
rt::Value Generator::ramp(const Spec& type, int64_t size) {
  const double start =
      static_cast<double>(random_.one_of<int64_t>({0, 0, 1, -1, -3, size / 2, size - 1, INT32_MAX - 2}));
  Value sum = random_.percent(50) ? number(type.dtype, start) : operand({{}, type.dtype});
  for (int axis = 0; axis < type.shape.rank(); ++axis) {
    Shape line = {type.shape[axis]};
    Value positions = emit(Op::iota, {}, rt::NewType::of(type.dtype, line));
    if (random_.percent(25)) positions = with_number(Op::mul, positions, random_.one_of({0, 2, 3, -1}));
    while (line.rank() < type.shape.rank() - axis) line.push_back(1);
    const Op op = random_.percent(85) ? Op::add : Op::sub;
    sum = emit(op, {sum, reshape(positions, line)});
  }
  return sum;
}

// Arithmetic on bounded integers whose result lies in [0, size), or just beyond.
rt::Value Generator::loosely_bounded(const Spec& type, int64_t size) {
  const auto up_to = [&](int64_t most) { return clamp(operand(type), 0, static_cast<double>(most)); };
  const int64_t most = std::max<int64_t>(size - random_.below(2), 1);
  switch (random_.below(7)) {
    case 0: {
      const Op op = random_.one_of({Op::bit_or, Op::bit_xor, Op::add});
      return emit(op, {up_to(most / 2), up_to(most - most / 2)});
    }
    case 1:
      return with_number(Op::shift_left, up_to(most / 2), 1);
    case 2:
      return with_number(Op::shift_right, up_to(2 * most), 1);
    case 3:
      return with_number(Op::floor_div, up_to(3 * most), 3);
    case 4:
      return emit(Op::abs, {emit(Op::sub, {up_to(1), up_to(most)})});
    case 5:
      return emit(Op::select, {operand({type.shape, boolean}), up_to(most / 2), up_to(most)});
    default:
      return emit(Op::neg, {with_number(Op::mul, up_to(most), -1)});
  }
}

// Indices in the forms whose range the compiler tries to prove. Those that need not be in range often just miss.
rt::Value Generator::index(const Shape& shape, int64_t size, bool in_range) {
  const DType dtype = random_.one_of({i32, i32, i64});
  const int64_t low = (random_.percent(35) ? -size : 0) - (!in_range && random_.percent(30) ? 1 : 0);
  const int64_t high = std::max(low, size - 1 + (!in_range && random_.percent(60) ? 1 : 0));
  const auto real = [](int64_t n) { return static_cast<double>(n); };

  // Such as a loop's index, or an argmax.
  const std::optional<Value> ready = random_.percent(40) ? std::nullopt : find([&](Value x) {
    return type(x).shape == shape && in_domain(type(x).dtype, Domain::integers) && facts(x).bound <= real(high);
  });
  if (ready) {
    const int64_t room = high - static_cast<int64_t>(facts(*ready).bound);
    return random_.percent(70) ? *ready : with_number(Op::add, *ready, real(random_.one_of({room, room / 2})));
  }
  const auto unbounded = [&] { return random_.percent(50) ? ramp({shape, dtype}, size) : operand({shape, dtype}); };
  switch (random_.below(10)) {
    case 0:
      return builder_.constant(whole_numbers(data_, {shape, dtype}, low, high));
    case 1:
      return clamp(unbounded(), real(low), real(high));
    case 2: {
      const Value wrapped = with_number(Op::mod, unbounded(), real(high - low + 1));
      return low == 0 ? wrapped : with_number(Op::add, wrapped, real(low));
    }
    case 3:
      if (high < 0) break;
      return with_number(Op::bit_and, unbounded(), real(in_range ? high : std::bit_ceil<uint64_t>(size + 1) - 1));
    case 4:
      if (shape.rank() != 1 || shape[0] > high - low + 1) break;
      return with_number(Op::add, emit(Op::iota, {}, rt::NewType::of(dtype, shape)),
                         real(random_.one_of({low, high + 1 - shape[0]})));
    case 5:
      if (in_range) break;
      return random_.percent(50) ? operand({shape, dtype}) : input(any_numbers(data_, {shape, dtype}), {});
    case 6:
      if (in_range) break;
      return ramp({shape, dtype}, size);
    case 7:
      if (in_range) break;
      return loosely_bounded({shape, dtype}, size);
    case 8: {
      if (shape.rank() != 1 || shape[0] > high + 1) break;
      const Value count = emit(Op::iota, {}, rt::NewType::of(dtype, {high + 1}));
      return emit(Op::slice, {count}, window_of({high + 1}, shape));
    }
  }
  return input(whole_numbers(data_, {shape, dtype}, low, high), {});
}

std::optional<Generator::Lookup> Generator::any_lookup(const Shape& data) {
  const int axis = random_.percent(55) ? 0 : random_.below(data.rank());
  const int count = std::min(random_.one_of({1, 1, 1, 2, 2, 3}), data.rank() - axis);
  const Bounds bounds = random_.one_of({Bounds::raise, Bounds::raise, Bounds::raise, Bounds::clamp, Bounds::zero});
  const bool has_no_element = data.slice(axis, axis + count).elements() == 0;
  const bool may_fault = (bounds == Bounds::raise || has_no_element) && faulty_ && random_.percent(60);
  if (has_no_element && !may_fault && bounds != Bounds::zero) return std::nullopt;

  Shape common = random_.percent(45) ? Shape{} : random_.percent(50) ? any_shape() : shape(pick());
  const auto selected = [&] { return data.slice(0, axis) + common + data.slice(axis + count); };
  while (common.rank() > 0 && (common.rank() + data.rank() > 6 || !affordable(selected()))) common = common.slice(1);
  if (!affordable(selected())) return std::nullopt;

  Lookup lookup{{axis, bounds}, {}, selected(), may_fault};
  const int whole = random_.below(count);
  for (int i = 0; i < count; ++i) {
    Shape own = common;
    if (i != whole && random_.percent(30)) own = own.slice(random_.below(own.rank() + 1));
    if (i != whole && own.rank() > 0 && random_.percent(30)) own[-1] = 1;
    const bool in_range = !has_no_element && (bounds == Bounds::raise ? !may_fault : random_.percent(20));
    lookup.indices.push_back(index(own, data[axis + i], in_range));
  }
  return lookup;
}

void Generator::sink(Value value) {
  if (builder_.depth() == 0) {
    outputs_.push_back(value);
  } else if (!batch_) {
    emit(Op::assign_variable, {value}, add_variable(type(value)));
  } else if (builder_.depth() == batch_->depth && shape(value).rank() < max_rank) {
    batch_->sunk.push_back(value);
  }
}

// A fault whose result is unused may be dropped, so the result often goes where it surely counts as used. Such a node
// is the only kind to get a source location, by which the judge knows its error.
rt::Value Generator::emit_faulting(Op op, rt::ValueSpan operands, const rt::Attributes& attributes) {
  if (random_.percent(25)) return emit(op, operands, attributes);
  const Value result = emit(op, operands, attributes, std::source_location::current());
  Value use = result;
  const bool is_number = in_domain(dtype(result), Domain::numbers);
  if (is_number && random_.percent(30)) use = combine(Op::mul, use, partner(type(use)));
  if (is_number && random_.percent(40)) {
    const Op reduction = random_.one_of({Op::reduce_sum, Op::reduce_max});
    if (const uint32_t axes = random_.below(1 << shape(use).rank()); axes != 0) use = reduce(reduction, use, axes);
  }
  sink(use);
  return result;
}

void Generator::gather() {
  // A table may be too large to compute with here, and still be cheap to read from.
  const std::optional<Value> table =
      random_.percent(30) ? find([&](Value x) { return shape(x).rank() > 0; }) : std::nullopt;
  const Value data = table ? *table : pick(1);
  std::optional<Lookup> lookup = any_lookup(shape(data));
  if (!lookup) return;
  Values& operands = lookup->indices;
  operands.insert(operands.begin(), data);
  offer(lookup->may_fault ? emit_faulting(Op::gather, operands, lookup->indexing)
                          : emit(Op::gather, operands, lookup->indexing));
}

// Reads around one position, as a stencil or an interpolation does. Most positions need no wrapping or clamping.
void Generator::taps() {
  const Value data = small(pick(Domain::numbers, 1));
  const int axis = random_.below(shape(data).rank());
  const int64_t size = shape(data)[axis];
  const Shape line = {random_.percent(50) ? size : random_.between(9, 70)};
  const Shape at = random_.percent(30) ? Shape{any_size()} + line : line;
  if (size == 0 || shape(data).rank() > 4 || !affordable(shape(data).slice(0, axis) + at + shape(data).slice(axis + 1)))
    return;
  const DType counter = random_.one_of({i32, i32, i64});
  Value core = ramp({at, counter}, size);
  if (random_.percent(50)) {
    const int64_t margin = std::min(random_.one_of<int64_t>({-1, 0, 2}), size / 2);
    const Spec quarters{at, random_.one_of({f32, f64, counter})};
    core = input(whole_numbers(data_, quarters, 4 * margin - 1, 4 * (size - margin), special_percent_), {});
    core = with_number(is_float(quarters.dtype) ? Op::div : Op::floor_div, core, 4);
    core = cast(is_float(quarters.dtype) && random_.percent(50) ? emit(Op::floor, {core}) : core, counter);
  }
  if (at.rank() == 1 && at[0] <= size && random_.percent(30)) {  // a window at an offset that is not known ahead
    const Value offset = input(whole_numbers(data_, {{}, counter}, -size, size - at[0]), {});
    const Value index = emit(Op::add, {offset, emit(Op::iota, {}, rt::NewType::of(counter, at))});
    const Value window = emit(Op::gather, {data, index}, rt::Indexing{axis});
    offer(random_.percent(50) ? window : reduce(Op::reduce_sum, window, 1U << axis));
    return;
  }
  Value sum = number(dtype(data), 0);
  for (int count = random_.one_of({1, 2, 3}); count > 0; --count) {
    Value index = random_.percent(30) ? core : with_number(Op::add, core, random_.one_of({-1, 1, 2}));
    const Bounds bounds = random_.one_of({Bounds::raise, Bounds::clamp, Bounds::zero});
    const auto end = static_cast<double>(size);
    const bool may_fault = bounds == Bounds::raise && faulty_ && random_.percent(30);
    if (bounds == Bounds::raise && !may_fault) {
      index = random_.percent(50) ? clamp(index, 0, end - 1) : with_number(Op::mod, index, end);
    }
    const rt::Indexing indexing{axis, bounds};
    sum = emit(Op::add, {sum, may_fault ? emit_faulting(Op::gather, {data, index}, indexing)
                                        : emit(Op::gather, {data, index}, indexing)});
  }
  offer(sum);
}

rt::Value Generator::swapped(Value base) {
  const Values at = {index({}, shape(base)[0], true), index({}, shape(base)[0], true)};
  const Value first = emit(Op::gather, {base, at[0]}, rt::Indexing{});
  const Value half = emit(Op::scatter, {base, first, at[1]}, rt::Indexing{});
  return emit(Op::scatter, {half, emit(Op::gather, {base, at[1]}, rt::Indexing{}), at[0]}, rt::Indexing{});
}

// The base with a part changed. It keeps to the base's bound, unless updates are added.
rt::Value Generator::updated(Value base) {
  if (shape(base).rank() > 0 && shape(base)[0] > 0 && random_.percent(12)) return swapped(base);
  const double bound = std::max(facts(base).bound, least_bound);
  std::optional<Lookup> lookup = shape(base).rank() > 0 && random_.percent(70) ? any_lookup(shape(base)) : std::nullopt;
  if (!lookup) {
    const rt::Window window = any_window(shape(base));
    const Value old = emit(Op::slice, {base}, window);
    return emit(Op::update_slice, {base, small(partner(type(old)), bound)}, window);
  }
  Values& operands = lookup->indices;
  operands.insert(operands.begin(), base);
  Value updates = partner({lookup->selected, dtype(base)});
  const bool is_number = in_domain(dtype(base), Domain::numbers);
  if (is_number && !lookup->may_fault && random_.percent(25)) {
    updates = combine(Op::sub, emit(Op::gather, operands, lookup->indexing), updates);
  }
  const Op op = is_number && random_.percent(35) ? Op::scatter_add : Op::scatter;
  const int64_t terms = lookup->selected.elements() + 1;
  if (op == Op::scatter_add) operands[0] = summable(base, 2);
  operands.insert(operands.begin() + 1, op == Op::scatter_add ? summable(updates, 2 * terms) : small(updates, bound));
  const Value result =
      lookup->may_fault ? emit_faulting(op, operands, lookup->indexing) : emit(op, operands, lookup->indexing);
  if (op == Op::scatter_add) {
    facts(result) = {facts(operands[0]).bound + facts(operands[1]).bound * static_cast<double>(terms), false, true};
  }
  return result;
}

void Generator::update() { offer(updated(pick(1))); }

}  // namespace gyre::test
