#include "runtime/format.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <vector>

#include "runtime/kernels/kernels.h"
#include "runtime/log.h"
#include "runtime/printer.h"

namespace gyre::rt {
namespace {

constexpr int64_t most_printed_in_full = 1000;
constexpr int64_t edge_items = 3;
constexpr size_t line_width = 75;

// The positions to show along an axis, with -1 for the gap.
std::vector<int64_t> shown_positions(int64_t size, bool abridged) {
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < size; ++i) {
    if (abridged && size > 2 * edge_items && i == edge_items) {
      positions.push_back(-1);
      i = size - edge_items;
    }
    positions.push_back(i);
  }
  return positions;
}

// The fewest digits that give the value back, up to most_decimals. The point stays, as in "1." and "1.e+10".
std::string float_text(double value, DType dtype, bool scientific, int most_decimals) {
  if (!std::isfinite(value)) return std::isnan(value) ? "nan" : fmt::format("{}", value);
  const auto with = [&](int decimals) {
    return scientific ? fmt::format("{:#.{}e}", value, decimals) : fmt::format("{:#.{}f}", value, decimals);
  };
  const auto read_back = [&](const std::string& text) {
    double parsed = 0;
    std::from_chars(text.data(), text.data() + text.size(), parsed);
    return *cast(cast(Array::scalar(parsed), dtype), f64).data<double>();
  };
  std::string text = with(0);
  for (int decimals = 1; decimals <= most_decimals && read_back(text) != value; ++decimals) text = with(decimals);
  size_t end = std::min(text.find('e'), text.size());
  while (text[end - 1] == '0') text.erase(--end, 1);
  return text;
}

// A scalar is shown in full.
std::string scalar_text(double value, DType dtype) {
  const double magnitude = std::abs(value);
  std::string text =
      float_text(value, dtype, magnitude >= (dtype == f64 ? 1e16 : 1e6) || (magnitude < 1e-4 && value != 0), 20);
  if (const size_t bare = text.find(".e"); bare != std::string::npos) text.erase(bare, 1);
  return text.ends_with('.') ? text + "0" : text;
}

// Lines up the decimal points.
std::vector<std::string> float_cells(const std::vector<double>& values, DType dtype) {
  double smallest = INFINITY, largest = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    smallest = std::min(smallest, std::abs(value));
    largest = std::max(largest, std::abs(value));
  }
  const bool scientific = largest >= 1e8 || smallest < 1e-4 || largest / smallest > 1e3;
  const auto mantissa_end = [](const std::string& cell) { return std::min(cell.find('e'), cell.size()); };
  const auto decimals = [&](const std::string& cell) { return mantissa_end(cell) - cell.find('.') - 1; };

  std::vector<std::string> cells;
  size_t most = 0;
  for (const double value : values) {
    cells.push_back(float_text(value, dtype, scientific, 8));
    if (std::isfinite(value)) most = std::max(most, decimals(cells.back()));
  }
  for (size_t i = 0; i < cells.size(); ++i) {
    std::string& cell = cells[i];
    if (std::isfinite(values[i])) cell.insert(mantissa_end(cell), most - decimals(cell), scientific ? '0' : ' ');
  }
  return cells;
}

class ArrayPrinter {
 public:
  explicit ArrayPrinter(const Array& array) : array_(array) {
    for (const int64_t size : array.shape())
      shown_.push_back(shown_positions(size, array.size() > most_printed_in_full));
    collect(0, 0);
    if (is_float(array.dtype())) cells_ = float_cells(numbers_, array.dtype());
    if (array.dtype() == boolean && !shown_.empty()) width_ = 5;
    for (const std::string& cell : cells_) width_ = std::max(width_, cell.size());
  }

  std::string text() && {
    if (shown_.empty()) return numbers_.empty() ? cells_[0] : scalar_text(numbers_[0], array_.dtype());
    write(0);
    return std::move(text_);
  }

 private:
  void collect(size_t axis, int64_t offset) {
    if (axis < shown_.size()) {
      for (const int64_t i : shown_[axis]) {
        if (i >= 0) collect(axis + 1, offset * array_.shape()[static_cast<int>(axis)] + i);
      }
      return;
    }
    const DType dtype = array_.dtype();
    const Array element = Array::copy_of(array_.data<char>() + offset * size_of(dtype), {{}, dtype});
    if (is_float(dtype)) return numbers_.push_back(*cast(element, f64).data<double>());
    const int64_t value = to_integer(cast(element, i64));
    if (dtype == u64) return cells_.push_back(std::to_string(static_cast<uint64_t>(value)));
    cells_.push_back(dtype != boolean ? std::to_string(value) : value != 0 ? "True" : "False");
  }

  void write(size_t axis) {
    const size_t inner_axes = shown_.size() - axis - 1;
    text_ += '[';
    for (const int64_t i : shown_[axis]) {
      const size_t column = text_.size() - (text_.rfind('\n') + 1);
      if (i != 0 && inner_axes == 0 && column + 1 + width_ + shown_.size() <= line_width) {
        text_ += ' ';
      } else if (i != 0) {
        text_.erase(text_.find_last_not_of(' ') + 1);
        text_.append(std::max<size_t>(inner_axes, 1), '\n').append(axis + 1, ' ');
      }
      if (i < 0) {
        text_ += "...";
      } else if (inner_axes == 0) {
        text_ += fmt::format("{:>{}}", cells_[next_cell_++], width_);
      } else {
        write(axis + 1);
      }
    }
    text_ += ']';
  }

  const Array& array_;
  std::vector<std::vector<int64_t>> shown_;  // by axis
  std::vector<double> numbers_;
  std::vector<std::string> cells_;
  size_t width_ = 0;
  size_t next_cell_ = 0;
  std::string text_;
};

}  // namespace

std::string to_string(const Array& array) { return array.size() == 0 ? "[]" : ArrayPrinter(array).text(); }

size_t count_placeholders(std::string_view text) {
  size_t count = 0;
  for (size_t at = text.find("{}"); at != std::string_view::npos; at = text.find("{}", at + 2)) ++count;
  return count;
}

void print(std::string_view text, ArraySpan arrays) {
  if (thread_printer != nullptr) return (*thread_printer)(text, arrays);
  ensure(count_placeholders(text) == arrays.size(), "print takes an array for each placeholder");
  std::string line;
  for (const Array& array : arrays) {
    const size_t at = text.find("{}");
    line.append(text.substr(0, at)).append(to_string(array));
    text.remove_prefix(at + 2);
  }
  line.append(text) += '\n';
  std::fwrite(line.data(), 1, line.size(), stdout);  // one write, so that threads' lines do not mix
  std::fflush(stdout);
}

}  // namespace gyre::rt
