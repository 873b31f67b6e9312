#include <mirrorflow/discretize/prove/symbols.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace mirrorflow::proof {

Symbols::Symbols() : symbols_{{"1", Kind::number}, {"x*"}} { label(Vec::unit(optimum_symbol), "x*"); }

Vec Symbols::add(Symbol symbol) {
  if (!(symbol.size > 0 && symbol.size < infinity)) symbol.size = 1;
  symbols_.push_back(std::move(symbol));
  return Vec::unit(count() - 1);
}

Form Symbols::add_number(std::string role, const Vec& of, double size) {
  return square(add({.role = std::move(role), .kind = Kind::number, .of = of, .size = size}));
}

std::vector<double> Symbols::sizes() const {
  std::vector<double> sizes;
  std::ranges::transform(symbols_, std::back_inserter(sizes), &Symbol::size);
  return sizes;
}

std::vector<std::string> Symbols::names() const {
  std::vector<std::string> names;
  names.reserve(symbols_.size());
  for (const Symbol& symbol : symbols_)
    names.push_back(symbol.of.is_zero() ? symbol.role : symbol.role + " " + name_of(symbol.of));
  return names;
}

Index Symbols::epoch_of(const Vec& v) const {
  Index epoch = 0;
  for (const gram::Coefficient& entry : v.entries) {
    if (entry.symbol < count()) epoch = std::max(epoch, symbols_[entry.symbol].epoch);
  }
  return epoch;
}

double Symbols::size_of(const Vec& v) const {
  double size = 0;
  for (const gram::Coefficient& entry : v.entries) {
    if (entry.symbol < count() && entry.symbol != optimum_symbol)
      size += std::abs(entry.value) * symbols_[entry.symbol].size;
  }
  return size;
}

std::array<double, 2> Symbols::pilot_of(const Vec& v) const {
  std::array<double, 2> values{};
  for (const gram::Coefficient& entry : v.entries) {
    for (std::size_t run = 0; run < 2 && entry.symbol < count(); ++run)
      values[run] += entry.value * symbols_[entry.symbol].pilot[run];
  }
  return values;
}

bool Symbols::has(Kind kind, const Vec& v) const {
  return std::ranges::any_of(
      v.entries, [&](const gram::Coefficient& entry) { return symbols_[entry.symbol].kind == kind; });
}

void Symbols::label(const Vec& v, std::string name) {
  if (!v.is_zero()) labels_.emplace_back(v, std::move(name));
}

const std::string* Symbols::find_name(const Vec& v) const {
  const auto found =
      std::ranges::find(labels_, v, [](const auto& label) -> const Vec& { return label.first; });
  return found == labels_.end() ? nullptr : &found->second;
}

std::string Symbols::name_of(const Vec& v) const {
  if (const std::string* name = find_name(v)) return *name;
  const auto found = std::ranges::find(symbols_, v, &Symbol::of);
  return found == symbols_.end() ? "a vector" : fmt::format("u{}", found - symbols_.begin());
}

}  // namespace mirrorflow::proof
