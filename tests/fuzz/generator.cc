#include "tests/fuzz/generator.h"

#include <algorithm>

#include "tests/fuzz/element_loops.h"

namespace gyre::test {
namespace {

using rt::Domain;

compiler::CompileOptions any_options(Random& random) {
  compiler::CompileOptions options{*compiler::Target::host()};
  if (random.percent(30)) {
    options.target.vector_registers = static_cast<int>(random.between(compiler::min_registers, 8));
    options.target.general_registers = static_cast<int>(random.between(compiler::min_registers, 8));
  }
  for (int off = random.one_of({0, 0, 0, 0, 0, 0, 1, 1, 1, 4}); off > 0; --off) {
    options.disabled.set(random.below(static_cast<int64_t>(options.disabled.size())));
  }
  if (random.percent(25)) options.thresholds.parallel_cost = random.one_of({0, 100, 2000});
  if (random.percent(50)) options.thresholds.traded_elements = 0;
  if (random.percent(30)) {
    options.thresholds.near_cache_elements = random.one_of({16, 64, 256});
    options.thresholds.far_cache_bytes = options.thresholds.near_cache_elements * random.one_of({4, 32});
  }
  if (random.percent(30)) {
    options.thresholds.block_trips = random.one_of({1, 2, 2, 3, 9});
    options.thresholds.split_gain = 0;
    options.thresholds.costly_op = 1;
  }
  if (random.percent(30)) options.thresholds.longest_sum = random.one_of({1, 2, 6});
  if (random.percent(60)) {
    options.thresholds.vector_gain = 0;
    options.thresholds.max_block_lanes = random.one_of({1, 2, 3, 4, 8, 64, 64});
    options.thresholds.min_peeled_trips = random.one_of({4, 24});
  }
  return options;
}

}  // namespace

Program generate(uint64_t seed, int64_t longest_axis) {
  if (seed % 4 != 3) {
    Program program = Generator(seed, longest_axis).run();
    // Nested maps and stacks can multiply their sizes past every budget.
    const auto is_huge = [](const Spec& type) { return type.shape.is_known() && type.shape.elements() > 1 << 24; };
    if (std::ranges::none_of(program.call.graph.types, is_huge)) return program;
    return generate(seed, std::min<int64_t>(longest_axis, 300) / 2);
  }
  Program program = generate_element_loops(seed, longest_axis);
  Random random(seed + 1);
  program.options = any_options(random);
  return program;
}

Generator::Generator(uint64_t seed, int64_t longest_axis) : random_(seed), data_(~seed) {
  program_.options = any_options(random_);
  program_.placement =
      random_.one_of({Placement::against_end, Placement::against_end, Placement::against_start, Placement::misaligned});
  special_percent_ = random_.one_of({0, 0, 0, 0, 1, 10});
  faulty_ = random_.percent(30);

  // Most programs are small, as those are quick. Some pass the register tiles, and a few are worth a second thread.
  const int scale = random_.below(400);
  budget_ = scale == 0 ? 1'000'000 : scale < 30 ? 40'000 : 3'000;
  const int64_t largest = scale < 30 ? 300 : scale < 200 ? 40 : scale < 300 ? 9 : 4;
  sizes_ = {random_.between(1, 4), random_.between(largest / 6 + 1, largest), random_.between(2, largest)};
  if (scale == 0) sizes_.push_back(random_.between(300, 3000));
  if (random_.percent(40)) sizes_.push_back(random_.one_of({1, 2, 4, 8, 16, 32}));
  if (random_.percent(6)) sizes_.push_back(0);
  for (int64_t& size : sizes_) size = std::min(size, longest_axis);

  dtypes_ = {random_.one_of({f32, f32, f32, f64, i32, i64})};
  dtypes_.resize(3, dtypes_[0]);
  for (int more = random_.below(4); more > 0; --more) dtypes_.push_back(random_.among(all_dtypes));

  using G = Generator;
  const std::pair<void (G::*)(), int> weights[] = {
      {&G::source, 2},    {&G::conversion, 3}, {&G::unary, 3},         {&G::elementary, 2},
      {&G::selection, 3}, {&G::reduction, 6},  {&G::product, 4},       {&G::view, 7},
      {&G::stencil, 2},   {&G::assembly, 3},   {&G::gather, 6},        {&G::update, 4},
      {&G::loop, 6},      {&G::walk, 1},       {&G::taps, 3},          {&G::trade, 1},
      {&G::lanes, 4},     {&G::branch, 3},     {&G::guarded_fault, 1}, {&G::map, 4},
      {&G::variable, 2},  {&G::list, 1},       {&G::check, 1},         {&G::periodic_stencil, 2}};
  menu_.assign(7, &G::binary);
  for (const auto& [statement, weight] : weights) {
    if (random_.percent(55)) menu_.insert(menu_.end(), weight, statement);
  }
  if (random_.percent(10)) {  // points in rows, moved by a loop
    sizes_ = {std::min(random_.between(2, 6), longest_axis), std::min(random_.between(8, 30), longest_axis)};
    usual_shape_ = {sizes_[1], sizes_[0]};
    budget_ = 20'000;
    menu_.insert(menu_.end(), 12, &G::loop);
  }
}

Program Generator::run() && {
  statements(random_.percent(1) ? 50 : random_.one_of({1, 2, 3, 4, 5, 6, 8, 12}));
  for (const auto [value, used] : scope_) {
    if (random_.percent(used ? 8 : 95)) outputs_.push_back(value);
  }
  if (outputs_.empty() || random_.percent(5)) outputs_.push_back(pick());

  rt::Graph& graph = program_.call.graph = std::move(builder_).finish(outputs_);
  graph.body.parameters = placeholders_;
  std::erase_if(graph.body.nodes, [&](const rt::Node& node) {
    return node.op == Op::uninitialized && std::ranges::count(placeholders_, node.result()) != 0;
  });
  program_.facts.resize(graph.types.size());
  return std::move(program_);
}

void Generator::statements(int count) {
  for (int i = 0; i < count; ++i) (this->*random_.among(menu_))();
}

bool Generator::affordable(const Shape& shape) const {
  constexpr double most_if_empty = 1e9;  // the limit on a tensor's size ignores its empty axes
  double extent = 1;
  for (const int64_t size : shape) extent *= static_cast<double>(std::max<int64_t>(size, 1));
  return extent <= most_if_empty && shape.elements() <= std::max<int64_t>(budget_ / repeats_, 24);
}

int64_t Generator::any_size() { return random_.among(sizes_); }

Shape Generator::any_shape() {
  if (usual_shape_ && !batch_ && affordable(*usual_shape_) && random_.percent(75)) return *usual_shape_;
  Shape shape;
  for (int rank = random_.one_of({0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4, random_.one_of({5, 6, max_rank})}); rank > 0;
       --rank) {
    const Shape longer = shape + Shape{any_size()};
    if (affordable(longer)) shape = longer;
  }
  return shape;
}

DType Generator::any_dtype(Domain domain) {
  DType dtype = random_.among(dtypes_);
  while (!in_domain(dtype, domain)) dtype = random_.among(all_dtypes);
  return dtype;
}

rt::Value Generator::offer(Value value) {
  scope_.push_back({value});
  return value;
}

// Prefers values that are recent and unused, which makes long chains and leaves little dead code.
std::optional<rt::Value> Generator::find(absl::FunctionRef<bool(Value)> suits) {
  Offered* found = nullptr;
  for (auto offered = scope_.rbegin(); offered != scope_.rend(); ++offered) {
    if (!suits(offered->value)) continue;
    found = &*offered;
    if (random_.percent(found->used ? 30 : 70)) break;
  }
  if (found == nullptr) return std::nullopt;
  found->used = true;
  return found->value;
}

rt::Value Generator::pick(int least_rank) {
  const auto suits = [&](Value x) { return shape(x).rank() >= least_rank && affordable(shape(x)); };
  if (const std::optional<Value> found = random_.percent(90) ? find(suits) : std::nullopt) return *found;
  Shape shape = any_shape();
  while (shape.rank() < least_rank) {
    const Shape longer = shape + Shape{any_size()};
    shape = affordable(longer) ? longer : shape + Shape{1};
  }
  return fresh({shape, any_dtype(Domain::any)});
}

rt::Value Generator::pick(Domain domain, int least_rank) {
  const Value x = pick(least_rank);
  return in_domain(dtype(x), domain) ? x : cast(x, any_dtype(domain));
}

rt::Value Generator::operand(const Spec& type) {
  std::optional<Value> found;
  const auto fits = [&](Value x) { return shape(x).elements() > 0 && affordable(shape(x)); };
  const auto would_die = [&](Value x) { return !std::ranges::find(scope_, x, &Offered::value)->used && fits(x); };
  if (builder_.depth() > 0 && random_.percent(50)) found = find(would_die);
  if (!found && random_.percent(70)) found = find([&](Value x) { return shape(x) == type.shape; });
  if (!found && random_.percent(55)) found = find(fits);
  return found ? cast(fit(*found, type.shape), type.dtype) : fresh(type);
}

rt::Value Generator::partner(const Spec& type) {
  if (random_.percent(15)) return number(type.dtype, random_.one_of({0, 1, 1, 2, 2, 3, 4, 7, -1, -2}));
  Shape shape = type.shape;
  if (random_.percent(25)) shape = shape.slice(random_.below(shape.rank() + 1));
  if (random_.percent(25) && shape.rank() > 0) shape[random_.below(shape.rank())] = 1;
  return operand({shape, type.dtype});
}

// The builder adds parameters to the innermost region only, so a placeholder stands for the input until run() ends.
rt::Value Generator::input(const rt::Array& array, const Facts& known) {
  const Value value = builder_.add_at(0, {Op::uninitialized, {}, rt::NewType::of(array.dtype(), array.shape())})[0];
  placeholders_.push_back(value);
  program_.call.inputs.push_back(array);
  facts(value) = known;
  return value;
}

rt::Value Generator::fresh(const Spec& type) {
  const bool arbitrary = random_.percent(15);
  const int64_t bound = random_.one_of({2, 4, 8, 8, 50});
  const int64_t low = is_unsigned(type.dtype) ? 0 : -bound;
  const bool by_lane = batch_ && type.shape.rank() < max_rank && type.shape.elements() < 500 && random_.percent(50);
  const Spec whole{by_lane ? Shape{batch_->lanes} + type.shape : type.shape, type.dtype};
  const rt::Array array =
      arbitrary ? any_numbers(data_, whole) : whole_numbers(data_, whole, low, bound, special_percent_);
  Value value = random_.percent(85) ? input(array, {}) : builder_.constant(array);
  if (by_lane) value = emit(Op::gather, {value, batch_->lane}, rt::Indexing{});
  facts(value).bound = type.dtype == boolean ? 1 : arbitrary ? INFINITY : static_cast<double>(bound);
  scope_.push_back({value, true});
  return value;
}

rt::Value Generator::number(DType dtype, double number) {
  const Value value = builder_.constant(converted(rt::Array::scalar(number), dtype));
  if (!is_float(dtype) || number == std::trunc(number)) facts(value).bound = std::ceil(std::abs(number));
  return value;
}

}  // namespace gyre::test
