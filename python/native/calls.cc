// The call of a jitted function. One that is like an earlier call stays here; Python sees to the rest, and may leave a
// shortcut for the next.
#include <algorithm>
#include <cstdlib>
#include <functional>
#include <string_view>
#include <utility>

#include "frontend/bridge.h"
#include "python/native/interrupt.h"
#include "python/native/launcher.h"

namespace gyre::python {
namespace {

constexpr size_t max_shortcuts = 16;
constexpr Py_ssize_t max_values = 1000;
constexpr int64_t small_integer = int64_t{1} << 31;  // as in _call/outline.py

constinit thread_local int eager_scopes = 0;
bool is_always_eager = false;
PyObject* fault_class = nullptr;

bool is_eager() { return is_always_eager || eager_scopes != 0; }

PyArrayObject* as_array(PyObject* object) { return reinterpret_cast<PyArrayObject*>(object); }

using Pointers = absl::InlinedVector<PyObject*, 16>;

// Of a container of arguments, or else -1.
Py_ssize_t length_of(PyObject* value) {
  if (PyTuple_Check(value) || PyList_CheckExact(value)) return Py_SIZE(value);
  return PyDict_CheckExact(value) ? PyDict_GET_SIZE(value) : -1;
}

// Adds the value; for a container, then its names if it has any, then its items. False if there are too many.
bool flatten(PyObject* value, Pointers& values) {
  const Py_ssize_t length = length_of(value);
  if (std::ssize(values) + length > max_values) return false;
  values.push_back(value);
  if (length <= 0) return true;
  const auto add = [&](PyObject* item) {
    if (length_of(item) >= 0) return flatten(item, values);
    values.push_back(item);
    return true;
  };
  if (!PyDict_CheckExact(value)) return std::ranges::all_of(std::span(PySequence_Fast_ITEMS(value), length), add);
  PyObject* item = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(value, &at, &item, nullptr) != 0;) values.push_back(item);
  for (Py_ssize_t at = 0; PyDict_Next(value, &at, nullptr, &item) != 0;) {
    if (!add(item)) return false;
  }
  return true;
}

// What decides whether a value can take the place of an earlier one.
class Pattern {
 public:
  Pattern(nb::handle example, bool is_pinned) : type_(nb::borrow(example.type())) {
    if (is_pinned) {
      value_ = nb::borrow(example);
    } else if (PyArray_CheckExact(example.ptr())) {
      PyArrayObject* array = as_array(example.ptr());
      type_number_ = PyArray_TYPE(array);
      flags_ = PyArray_FLAGS(array) & NPY_ARRAY_CARRAY;
      shape_.assign(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array));
    } else if (PyLong_CheckExact(example.ptr())) {
      flags_ = size_class(example.ptr());
    } else {
      length_ = length_of(example.ptr());
    }
  }

  bool matches(PyObject* value) const {
    if (reinterpret_cast<PyObject*>(Py_TYPE(value)) != type_.ptr()) return false;
    if (value_.is_valid()) {
      const bool has_value = PyLong_CheckExact(value) || PyUnicode_CheckExact(value);
      return value == value_.ptr() || (has_value && PyObject_RichCompareBool(value, value_.ptr(), Py_EQ) == 1);
    }
    if (PyLong_CheckExact(value)) return size_class(value) == flags_;
    if (!PyArray_CheckExact(value)) return length_of(value) == length_;
    PyArrayObject* array = as_array(value);
    return PyArray_TYPE(array) == type_number_ && (PyArray_FLAGS(array) & NPY_ARRAY_CARRAY) == flags_ &&
           PyArray_ISNOTSWAPPED(array) &&
           std::ranges::equal(shape_, std::span(PyArray_DIMS(array), PyArray_NDIM(array)), std::equal_to());
  }

 private:
  static int size_class(PyObject* integer) {
    int overflows = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(integer, &overflows);
    return overflows != 0 ? 2 : value >= -small_integer && value < small_integer ? 0 : 1;
  }

  nb::object type_;
  nb::object value_;
  int type_number_ = 0;
  int flags_ = 0;
  Py_ssize_t length_ = -1;
  std::vector<npy_intp> shape_;
};

// A global, a cell, an attribute or a function's code, with the object that it was. That is null if it was absent.
// Or a list or a dict, with no name, and a tuple of its contents.
struct Guard {
  nb::object holder;
  nb::object name;
  nb::object expected;
  mutable uint64_t version = 0;  // of a dict, when this last held

  bool holds_in_dict() const {
#if PY_VERSION_HEX < 0x030C0000  // later ones count no versions
    const uint64_t now = reinterpret_cast<PyDictObject*>(holder.ptr())->ma_version_tag;
    if (now == version) return true;
#else
    const uint64_t now = 0;
#endif
    PyObject* found = PyDict_GetItemWithError(holder.ptr(), name.ptr());
    if (found != expected.ptr()) return false;
    version = now;
    return true;
  }

  bool has_same_contents() const {
    const std::span contents(PySequence_Fast_ITEMS(expected.ptr()), PyTuple_GET_SIZE(expected.ptr()));
    if (PyList_CheckExact(holder.ptr())) {
      return std::ranges::equal(contents,
                                std::span(PySequence_Fast_ITEMS(holder.ptr()), PyList_GET_SIZE(holder.ptr())));
    }
    if (2 * PyDict_GET_SIZE(holder.ptr()) != std::ssize(contents)) return false;
    PyObject *key = nullptr, *value = nullptr;
    for (Py_ssize_t at = 0, i = 0; PyDict_Next(holder.ptr(), &at, &key, &value) != 0; i += 2) {
      if (key != contents[i] || value != contents[i + 1]) return false;
    }
    return true;
  }

  bool holds() const {
    if (PyDict_CheckExact(holder.ptr())) return name.is_none() ? has_same_contents() : holds_in_dict();
    if (PyList_CheckExact(holder.ptr())) return has_same_contents();
    if (PyFunction_Check(holder.ptr()) && name.is_none()) return PyFunction_GET_CODE(holder.ptr()) == expected.ptr();
    if (PyCell_Check(holder.ptr())) return PyCell_GET(holder.ptr()) == expected.ptr();
    const bool is_class = Py_IS_TYPE(holder.ptr(), &PyDictProxy_Type);
    const nb::object found = nb::steal((is_class ? PyObject_GetItem : PyObject_GetAttr)(holder.ptr(), name.ptr()));
    if (!found.is_valid()) PyErr_Clear();
    return found.ptr() == expected.ptr();
  }
};

struct Shortcut {
  struct Input {
    int argument;  // or -1 for a captured value
    nb::object captured;
    std::optional<Pattern> pattern;  // of that, since an array may be reshaped in place
    bool is_written;
  };

  nb::object launcher;
  std::vector<Pattern> patterns;
  std::vector<Input> inputs;
  std::vector<Guard> guards;
  nb::object ending;  // "none", "one", "tuple", or what builds the result from the outputs and the arguments
  nb::object explain;
  size_t results = 0;

  // Gives the program's inputs, if the call is of this kind.
  bool select(const Pointers& values, Pointers& selected) const {
    if (values.size() != patterns.size()) return false;
    for (size_t i = 0; i < values.size(); ++i) {
      if (!patterns[i].matches(values[i])) return false;
    }
    if (!std::ranges::all_of(guards, &Guard::holds)) return false;
    selected.clear();
    for (const Input& input : inputs) {
      if (input.pattern && !input.pattern->matches(input.captured.ptr())) return false;
      selected.push_back(input.pattern ? input.captured.ptr() : values[input.argument]);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      for (size_t j = 0; j < inputs.size() && inputs[i].is_written; ++j) {
        if (j != i && PyArray_CheckExact(selected[j]) && overlap(as_array(selected[i]), as_array(selected[j])))
          return false;
      }
    }
    return true;
  }

  static bool overlap(PyArrayObject* a, PyArrayObject* b) {
    const auto bytes = [](PyArrayObject* x) { return PyArray_ITEMSIZE(x) * PyArray_SIZE(x); };
    return PyArray_BYTES(a) < PyArray_BYTES(b) + bytes(b) && PyArray_BYTES(b) < PyArray_BYTES(a) + bytes(a);
  }

  template <class Items>
  static nb::tuple tuple_of(const Items& items, size_t count) {
    auto tuple = nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(count)));
    if (!tuple.is_valid()) throw nb::python_error();
    for (size_t i = 0; i < count; ++i) PyTuple_SET_ITEM(tuple.ptr(), i, nb::handle(items[i]).inc_ref().ptr());
    return tuple;
  }

  nb::object run(const Pointers& values, const Pointers& selected) const {
    try {
      Objects outputs = nb::inst_ptr<Launcher>(launcher)->run(selected);
      if (!PyUnicode_CheckExact(ending.ptr()))
        return ending(tuple_of(outputs, outputs.size()), tuple_of(values, values.size()));
      const Py_UCS4 kind = PyUnicode_READ_CHAR(ending.ptr(), 0);
      if (kind == 't') return tuple_of(outputs, results);
      return kind == 'o' ? std::move(outputs.front()) : nb::none();
    } catch (const Fault& fault) {
      const nb::object error = explain(fault.error, tuple_of(values, values.size()));
      PyErr_SetObject(error.type().ptr(), error.ptr());
      return {};
    }
  }
};

struct Dispatcher {
  // A call holds on to its own, since another thread may drop it meanwhile. Python's counts need no atomics.
  struct Held {
    nb::capsule owner;
    const Shortcut* shortcut;
  };
  std::vector<Held> shortcuts;  // the newest first
  int64_t hits = 0;

  void add(nb::object launcher, const nb::tuple& values, const nb::set& pinned, nb::handle inputs, nb::handle guards,
           nb::object ending, nb::object explain) {
    Shortcut shortcut{.launcher = std::move(launcher)};
    shortcut.ending = std::move(ending);
    shortcut.explain = std::move(explain);
    for (size_t i = 0; i < values.size(); ++i) shortcut.patterns.emplace_back(values[i], pinned.contains(i));
    shortcut.results = nb::inst_ptr<Launcher>(shortcut.launcher)->results();
    for (const nb::handle input : inputs) {
      auto& added = shortcut.inputs.emplace_back(
          Shortcut::Input{nb::cast<int>(input[0]), input[1], std::nullopt, nb::cast<bool>(input[2])});
      if (added.argument < 0) added.pattern.emplace(added.captured, false);
    }
    for (const nb::handle guard : guards) {
      shortcut.guards.push_back({guard[0], guard[1], nb::len(guard) == 3 ? nb::object(guard[2]) : nb::object()});
    }
    // Those of other captures would only keep them alive.
    std::erase_if(shortcuts, [](const Held& old) { return !std::ranges::all_of(old.shortcut->guards, &Guard::holds); });
    const auto* kept = new Shortcut(std::move(shortcut));
    const auto free = [](void* pointer) noexcept { delete static_cast<Shortcut*>(pointer); };
    shortcuts.insert(shortcuts.begin(), {nb::capsule(kept, free), kept});
    if (shortcuts.size() > max_shortcuts) shortcuts.pop_back();
  }
};

absl::InlinedVector<nb::object, 16> owned(const Pointers& values) {
  absl::InlinedVector<nb::object, 16> objects;
  for (PyObject* value : values) objects.push_back(nb::borrow(value));
  return objects;
}

PyObject* call(PyObject* self, PyObject* args, PyObject* kwargs) noexcept try {
  Dispatcher& dispatcher = *nb::inst_ptr<Dispatcher>(self);
  Pointers values;
  const bool has_keywords = kwargs != nullptr && PyDict_GET_SIZE(kwargs) != 0;
  if (nb::inst_ready(self) && !is_eager() && !bridge::is_tracing() && flatten(args, values) &&
      (!has_keywords || flatten(kwargs, values))) {
    Pointers selected;
    for (const auto& [owner, shortcut] : dispatcher.shortcuts) {
      if (!shortcut->select(values, selected)) continue;
      ++dispatcher.hits;
      const nb::capsule held = owner;
      if (std::ssize(values) == PyTuple_GET_SIZE(args) + 1) return shortcut->run(values, selected).release().ptr();
      const auto kept = owned(values);  // another thread may take an array out of its list
      return shortcut->run(values, selected).release().ptr();
    }
  }
  const nb::object keywords = kwargs != nullptr ? nb::borrow(kwargs) : nb::dict();
  return PyObject_CallMethod(self, "_call", "OO", args, keywords.ptr());
} catch (nb::python_error& error) {
  error.restore();
  return nullptr;
} catch (...) {
  const nb::object error = current_error();
  PyErr_SetObject(error.type().ptr(), error.ptr());
  return nullptr;
}

nb::tuple launch(Launcher& launcher, const nb::list& inputs) {
  Pointers pointers;
  for (const nb::handle input : inputs) pointers.push_back(input.ptr());
  try {
    const Objects outputs = launcher.run(pointers);
    return Shortcut::tuple_of(outputs, outputs.size());
  } catch (const Fault& fault) {
    PyErr_SetObject(fault_class, nb::make_tuple(fault.error).ptr());
    throw nb::python_error();
  }
}

}  // namespace

void bind_calls(nb::module_& module) {
  const char* setting = std::getenv("GYRE_EAGER");
  is_always_eager = setting != nullptr && std::string_view(setting) == "1";
  Interruptible::note_main_thread();
  fault_class = PyErr_NewException("gyre._native.Fault", nullptr, nullptr);
  module.attr("Fault") = nb::handle(fault_class);
  module.def("is_eager", is_eager);
  module.def("add_eager_scopes", [](int count) { eager_scopes += count; });

  nb::class_<Launcher>(module, "Launcher")
      .def(nb::init<Program, nb::handle, nb::object, nb::handle>(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg().none())
      .def("is_sparse", &Launcher::is_sparse)
      .def("is_direct", &Launcher::is_direct)
      .def("run", launch);
  static const PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call)}, {0, nullptr}};
  nb::class_<Dispatcher>(module, "Dispatcher", nb::type_slots(slots))
      .def(nb::init<>())
      .def_ro("_quick_hits", &Dispatcher::hits)
      .def("_add_shortcut", &Dispatcher::add)
      .def("_forget_shortcuts", [](Dispatcher& dispatcher) { dispatcher.shortcuts.clear(); });
}

}  // namespace gyre::python
