// A model as a jitted function.
#include <gyre/gyre.h>
#include <gyre/location.h>
#include <gyre/onnx.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <list>
#include <mutex>

#include "onnx/evaluator.h"
#include "onnx/open_shapes.h"
#include "onnx/ports.h"

namespace gyre::onnx {

// The host part of a call, and so of its cache key.
struct Particulars {
  Replaced replaced;
  Sources fixed = 0;  // the arguments that are taken by value
  std::string bytes;  // their elements, end to end
};

namespace {

using ModelFunction = Function<std::function<Tensors(const Tensors&, const Particulars&)>>;

// Abandons a trace with unknown sizes, in which a rank or an axis turns out to depend on them.
struct NeedsShapes {};

size_t bytes_of(const Tensor& x) { return x.size() * size_of(x.dtype()); }

// Whether an input is small enough to join the cache key, and could sensibly decide a shape.
bool may_be_fixed(const Tensor& x, size_t position) {
  return position < std::bit_width(from_data) - 1U && x.partial_shape().is_known() &&
         x.size() <= (is_float(x.dtype()) ? 1 : max_shape_elements);
}

}  // namespace

class Model::State {
 public:
  State(Document linked, const std::string& name)
      : document(std::move(linked)),
        function([this](const Tensors& arguments,
                        const Particulars& particulars) { return evaluate(arguments, particulars); },
                 {.name = name}) {}

  // Calls `use` with the particulars of these arguments, again whenever tracing finds that it needs more values.
  template <class Use>
  auto with_particulars(const Tensors& arguments, Replaced replaced, Use use) {
    ports.check(function.name(), arguments, replaced);
    Particulars particulars{std::move(replaced)};
    for (;;) {
      if (!bridge::is_tracing()) fix_values(arguments, particulars);
      try {
        return use(particulars);
      } catch (const NeedsValues& needs) {
        by_value_ |= needs.inputs;
        for (size_t i = 0; i < arguments.size(); ++i) {
          if (is_among(needs.inputs, i) && arguments[i].is_traced()) {
            refuse<TraceError>("input {} decides a shape, so its value is needed; pass a concrete tensor",
                               quoted_text(ports.input_for(i, particulars.replaced).name));
          }
        }
      } catch (const Error&) {
        rethrow_in(function.name());
      }
    }
  }

  Tensors call(const Tensors& arguments, Replaced replaced = {}) {
    return with_particulars(arguments, std::move(replaced), [&](const Particulars& particulars) {
      // The caller's own trace has no use for this model's cache key.
      return bridge::is_tracing() ? ports.run(values_of(arguments), particulars.replaced)
                                  : dispatch(arguments, particulars);
    });
  }

  FunctionStats stats() {
    FunctionStats total = function.stats();
    const std::lock_guard lock(open_mutex_);
    for (const ModelFunction& each : open_functions_) {
      for (const auto count : {&FunctionStats::traces, &FunctionStats::compiles, &FunctionStats::hits,
                               &FunctionStats::entries, &FunctionStats::evictions})
        total.*count += each.stats().*count;
    }
    return total;
  }

  // A caller that bypasses the cache key could bring other values than the fixed ones, and must be `guarded` against.
  Tensors evaluate(const Tensors& arguments, const Particulars& particulars, bool guarded = false) const {
    Values values;
    const char* next = particulars.bytes.data();
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Tensor& x = arguments[i];
      if (!is_among(particulars.fixed, i)) {
        values.push_back({x, may_be_fixed(x, i) ? Sources{1} << i : from_data});
        continue;
      }
      values.push_back({copy_from(std::exchange(next, next + bytes_of(x)), x.partial_shape(), x.dtype())});
      if (!guarded) continue;
      check(widened(x) == widened(values.back().tensor),
            fmt::format("input {} decides a shape, and must keep the value that the function was compiled for",
                        quoted_text(ports.input_for(i, particulars.replaced).name)));
    }
    return ports.run(values, particulars.replaced);
  }

  Document document;
  Ports ports{document};
  ModelFunction function;

 private:
  static bool is_among(Sources sources, size_t i) { return i < 64 && (sources >> i & 1) != 0; }

  Tensors dispatch(const Tensors& arguments, const Particulars& particulars) {
    try {
      if (ModelFunction* open = particulars.replaced.empty() ? open_function_for(arguments) : nullptr)
        return (*open)(arguments, particulars);
    } catch (const NeedsShapes&) {
      needs_shapes_ = true;
    }
    return function(arguments, particulars);
  }

  ModelFunction* open_function_for(const Tensors& arguments) {
    if (needs_shapes_) return nullptr;
    const std::lock_guard lock(open_mutex_);
    const std::vector<Spec>* signature = open_shapes_.signature_for(arguments);
    if (signature == nullptr) return nullptr;
    if (*signature != open_signature_) {
      const auto attempt = [this](const Tensors& given, const Particulars& particulars) {
        if (!bridge::is_tracing()) return evaluate(given, particulars);
        Tensors results;
        if (failure_of([&] { results = evaluate(given, particulars); })) throw NeedsShapes{};
        return results;
      };
      open_signature_ = *signature;
      open_functions_.emplace_back(attempt, FunctionOptions{.name = function.name(), .signature = *signature});
    }
    return &open_functions_.back();
  }

  void fix_values(const Tensors& arguments, Particulars& particulars) const {
    const Sources wanted = by_value_;
    particulars.fixed = 0;
    particulars.bytes.clear();
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Tensor& x = arguments[i];
      if (!is_among(wanted, i) || x.is_traced() || !may_be_fixed(x, i)) continue;
      particulars.fixed |= Sources{1} << i;
      if (x.size() > 0) particulars.bytes.append(static_cast<const char*>(x.raw_data()), bytes_of(x));
    }
  }

  std::atomic<Sources> by_value_ = 0;  // the arguments that have been found to decide shapes

  std::atomic<bool> needs_shapes_ = false;
  std::mutex open_mutex_;
  OpenShapes open_shapes_;
  std::vector<Spec> open_signature_;
  std::list<ModelFunction> open_functions_;  // the last has that signature; other threads may be in the earlier ones
};

const std::vector<Port>& Model::inputs() const { return state_->ports.inputs; }
const std::vector<Port>& Model::outputs() const { return state_->ports.outputs; }
const std::vector<Variable>& Model::variables() const { return state_->ports.variables; }
int64_t Model::opset() const { return state_->document.opset; }
std::map<std::string, int64_t> Model::operators() const { return state_->document.operator_counts; }
FunctionStats Model::stats() const { return state_->stats(); }

Tensors Model::operator()(const Tensors& inputs) const { return state_->call(inputs); }

NamedTensors Model::operator()(const NamedTensors& named) const {
  Replaced replaced;
  const Tensors arguments = state_->ports.in_order(named, replaced);
  const Tensors results = state_->call(arguments, std::move(replaced));
  NamedTensors by_name;
  for (size_t i = 0; i < results.size(); ++i) by_name.emplace(outputs()[i].name, results[i]);
  return by_name;
}

ConcreteFunction<Tensors(Tensors)> Model::concrete(const Tensors& inputs) const {
  if (bridge::is_tracing()) throw TraceError("Model::concrete: inside a trace, call the model itself");
  return state_->with_particulars(inputs, {}, [&](const Particulars& particulars) {
    const auto guarded = [&](const Tensors& arguments) { return state_->evaluate(arguments, particulars, true); };
    return jit(guarded, {.name = state_->function.name()}).concrete(inputs);
  });
}

Model load(const std::filesystem::path& path) {
  std::shared_ptr<Model::State> state;
  try {
    bridge::outside_trace([&] {
      Document document = decode_model(path);
      link(document);
      state = std::make_shared<Model::State>(std::move(document), path.filename().string());
    });
  } catch (const Error&) {
    rethrow_in("cannot load " + path.string());
  }
  return Model(std::move(state));
}

Tensor load_tensor(const std::filesystem::path& path) {
  try {
    return decode_tensor(path);
  } catch (const Error&) {
    rethrow_in("cannot load " + path.string());
  }
}

}  // namespace gyre::onnx
