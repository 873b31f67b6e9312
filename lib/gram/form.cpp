#include <mirrorflow/lib/gram/form.hpp>

#include <algorithm>
#include <cmath>

namespace mirrorflow::gram {
namespace {

/// A formula's constants are off by a few bits before any term cancels.
constexpr double cancelled = 16 * epsilon;

bool is_rounding(double value, double size) { return std::abs(value) <= cancelled * size && size < infinity; }

Vec combined(const Vec& a, double sign, const Vec& b) {
  Vec sum;
  sum.entries.reserve(std::max(a.entries.size(), b.entries.size()) + 1);
  auto left = a.entries.begin();
  for (const auto& [symbol, value, size] : b.entries) {
    for (; left != a.entries.end() && left->symbol < symbol; ++left) sum.entries.push_back(*left);
    Coefficient entry{symbol, sign * value, size};
    if (left != a.entries.end() && left->symbol == symbol) {
      entry = {symbol, left->value + entry.value, left->size + size};
      ++left;
    }
    if (!is_rounding(entry.value, entry.size)) sum.entries.push_back(entry);
  }
  sum.entries.insert(sum.entries.end(), left, a.entries.end());
  return sum;
}

}  // namespace

double Vec::operator[](Index symbol) const {
  const auto found = std::ranges::lower_bound(entries, symbol, {}, &Coefficient::symbol);
  return found != entries.end() && found->symbol == symbol ? found->value : 0;
}

Vec Vec::settled() const {
  Vec exact = *this;
  for (Coefficient& entry : exact.entries) entry.size = std::abs(entry.value);
  return exact;
}

bool Vec::operator==(const Vec& other) const {
  return std::ranges::equal(entries, other.entries, [](const Coefficient& a, const Coefficient& b) {
    return a.symbol == b.symbol && is_rounding(a.value - b.value, a.size + b.size);
  });
}

Vec operator+(const Vec& a, const Vec& b) { return combined(a, 1, b); }
Vec operator-(const Vec& a, const Vec& b) { return combined(a, -1, b); }

Vec operator*(double factor, Vec v) {
  if (factor == 0) return {};
  for (Coefficient& entry : v.entries)
    entry = {entry.symbol, factor * entry.value, std::abs(factor) * entry.size};
  return v;
}

double GramMatrix::operator()(Index i, Index j) const {
  if (std::max(i, j) >= std::ssize(places) || places[i].block < 0 || places[i].block != places[j].block)
    return 0;
  return blocks[places[i].block](places[i].row, places[j].row);
}

Form& Form::operator+=(const Form& other) {
  products.append_range(other.products);
  return *this;
}

Form Form::collected(bool lowest) const {
  struct Cell {
    std::pair<Index, Index> place;
    double value;
    double size;
  };
  std::vector<Cell> cells;
  for (const auto& [weight, left, right] : products) {
    for (const Coefficient& a : left.entries) {
      for (const Coefficient& b : right.entries) {
        const double size = a.size * std::abs(b.value) + std::abs(a.value) * b.size;
        cells.push_back(
            {std::minmax(a.symbol, b.symbol), weight * a.value * b.value, std::abs(weight) * size});
      }
    }
  }
  std::ranges::stable_sort(cells, {}, &Cell::place);
  Form sum;
  for (auto cell = cells.begin(); cell != cells.end();) {
    Cell total = *cell;
    for (++cell; cell != cells.end() && cell->place == total.place; ++cell)
      total = {total.place, total.value + cell->value, total.size + cell->size};
    if (is_rounding(total.value, total.size)) continue;
    const auto [i, j] = total.place;
    sum.products.push_back(
        {total.value - (lowest && i == j ? epsilon * total.size : 0), Vec::unit(i), Vec::unit(j)});
  }
  return sum;
}

bool Form::is_finite() const {
  const auto finite = [](const Coefficient& entry) { return std::isfinite(entry.value); };
  return std::ranges::all_of(products, [&](const Product& product) {
    return std::isfinite(product.weight) && std::ranges::all_of(product.left.entries, finite) &&
           std::ranges::all_of(product.right.entries, finite);
  });
}

double Form::at(const GramMatrix& gram) const {
  double sum = 0;
  for (const auto& [weight, left, right] : products) {
    for (const Coefficient& a : left.entries) {
      double row = 0;
      for (const Coefficient& b : right.entries) row += b.value * gram(b.symbol, a.symbol);
      sum += weight * a.value * row;
    }
  }
  return sum;
}

double Form::size_at(const GramMatrix& gram) const {
  const auto length = [&](const Vec& v) {
    double sum = 0;
    for (const Coefficient& entry : v.entries)
      sum += std::abs(entry.value) * std::sqrt(gram(entry.symbol, entry.symbol));
    return sum;
  };
  double sum = 0;
  for (const auto& [weight, left, right] : products) sum += std::abs(weight) * length(left) * length(right);
  return sum;
}

Form dot(const Vec& a, const Vec& b) {
  return a.is_zero() || b.is_zero() ? Form{} : Form{std::vector(1, Product{1, a, b})};
}

Form operator+(Form a, const Form& b) { return std::move(a += b); }
Form operator-(Form a, const Form& b) { return std::move(a += -1 * b); }

Form operator*(double factor, Form form) {
  if (factor == 0) return {};
  for (Product& product : form.products) product.weight *= factor;
  return form;
}

}  // namespace mirrorflow::gram
