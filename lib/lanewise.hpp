#pragma once

// Loops over a tile that Eigen would not fuse: those that mix tiles with one number a lane (Lanes) or one
// a component (Vector), and sums over the components. The body is a generic lambda, so it is written once and
// runs on a vector register of lanes or, at the edge of the tile, on a plain double.

#include <mirrorflow/lib/tile.hpp>

#include <array>
#include <cstring>
#include <type_traits>

namespace mirrorflow {

inline constexpr Index pack_size = Eigen::internal::packet_traits<double>::size;

/// As many lanes as fit a vector register.
using Pack = double __attribute__((vector_size(pack_size * sizeof(double))));

template <class Value>
Value load(const double* source) {
  Value value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

template <class Value>
void store(double* target, Value value) {
  std::memcpy(target, &value, sizeof value);
}

template <class Value>
Value spread(double number) {
  return number - Value{};
}

/// These two pass on a NaN in `value`, so that a failed path stays visible.
template <class Value>
Value at_least(Value value, Value bound) {
  return value < bound ? bound : value;
}

template <class Value>
Value at_most(Value value, Value bound) {
  return value > bound ? bound : value;
}

namespace detail {

struct PerElement {
  const double* data;
  Index width;
  template <class Value>
  Value at(Index lane, Index component) const {
    return load<Value>(data + lane + component * width);
  }
};

struct PerLane {
  const double* data;
  template <class Value>
  Value at(Index lane, Index /*component*/) const {
    return load<Value>(data + lane);
  }
};

struct PerComponent {
  const double* data;
  template <class Value>
  Value at(Index /*lane*/, Index component) const {
    return spread<Value>(data[component]);
  }
};

template <class Operand>
auto reader(const Operand& operand) {
  if constexpr (std::is_same_v<Operand, Lanes>) {
    return PerLane{operand.data()};
  } else if constexpr (std::is_same_v<Operand, Vector>) {
    return PerComponent{operand.data()};
  } else {
    return PerElement{operand.data(), operand.rows()};
  }
}

template <class Body, class... Readers>
void over_lanes(Index width, Body body, Readers... readers) {
  Index lane = 0;
  for (; lane + pack_size <= width; lane += pack_size) body(Pack{}, lane, readers...);
  for (; lane < width; ++lane) body(0.0, lane, readers...);
}

}  // namespace detail

/// out = rule(operands...), element by element. `out` may be one of the operands.
template <class Rule, class... Operands>
void map_tile(TileOut out, Rule rule, const Operands&... operands) {
  const auto body = [rule, target = out.data(), width = out.rows(), count = out.cols()]<class Value>(
                        Value, Index lane, auto... in) {
    for (Index j = 0; j < count; ++j)
      store<Value>(target + lane + j * width, rule(in.template at<Value>(lane, j)...));
  };
  detail::over_lanes(out.rows(), body, detail::reader(operands)...);
}

/// For each lane, the sum of term(first, operands...) over the components.
template <class Term, class... Operands>
Lanes sum_components(Term term, TileIn first, const Operands&... operands) {
  Lanes sums(first.rows());
  const auto body = [term, &sums, count = first.cols()]<class Value>(Value sum, Index lane, auto... in) {
    const auto at = [&](Index j) { return term(in.template at<Value>(lane, j)...); };
    Index j = 0;
    // In fours, so that the additions do not all wait for one another.
    for (; j + 4 <= count; j += 4) sum += (at(j) + at(j + 1)) + (at(j + 2) + at(j + 3));
    for (; j < count; ++j) sum += at(j);
    store(sums.data() + lane, sum);
  };
  detail::over_lanes(first.rows(), body, detail::reader(first), detail::reader(operands)...);
  return sums;
}

/// Several reductions in one pass: update(totals, first, operands...) runs on each component in turn.
template <std::size_t Count, class Update, class... Operands>
std::array<Lanes, Count> fold_components(const std::array<double, Count>& start, Update update, TileIn first,
                                         const Operands&... operands) {
  std::array<Lanes, Count> results;
  for (Lanes& result : results) result.resize(first.rows());
  const auto body = [&, update, count = first.cols()]<class Value>(Value, Index lane, auto... in) {
    std::array<Value, Count> totals;
    for (std::size_t k = 0; k < Count; ++k) totals[k] = spread<Value>(start[k]);
    for (Index j = 0; j < count; ++j) update(totals, in.template at<Value>(lane, j)...);
    for (std::size_t k = 0; k < Count; ++k) store(results[k].data() + lane, totals[k]);
  };
  detail::over_lanes(first.rows(), body, detail::reader(first), detail::reader(operands)...);
  return results;
}

template <class Operand>
Lanes dot(TileIn left, const Operand& right) {
  return sum_components([](auto a, auto b) { return a * b; }, left, right);
}

inline Lanes squared_norm(TileIn tile) {
  return sum_components([](auto a) { return a * a; }, tile);
}

inline Lanes squared_distance(TileIn left, TileIn right) {
  return sum_components([](auto a, auto b) { return (a - b) * (a - b); }, left, right);
}

inline Lanes largest(TileIn tile) {
  return fold_components<1>({-infinity}, [](auto& top, auto a) { top[0] = at_least(top[0], a); }, tile)[0];
}

/// True only if all entries are finite. It tests their sum, which is quick, so huge entries may also give
/// false.
inline bool surely_finite(TileIn tile) {
  const double* data = tile.data();
  std::array<Pack, 4> sums{};
  Index i = 0;
  for (; i + 4 * pack_size <= tile.size(); i += 4 * pack_size) {
    for (Index k = 0; k < 4; ++k) sums[k] += load<Pack>(data + i + k * pack_size);
  }
  for (; i + pack_size <= tile.size(); i += pack_size) sums[0] += load<Pack>(data + i);
  const Pack packed = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  double sum = 0;
  for (Index k = 0; k < pack_size; ++k) sum += packed[k];
  for (; i < tile.size(); ++i) sum += data[i];
  return std::isfinite(sum);
}

/// out = base + factor * direction, with a factor for each lane.
inline void add_scaled(TileIn base, const Lanes& factor, TileIn direction, TileOut out) {
  map_tile(out, [](auto b, auto f, auto v) { return b + f * v; }, base, factor, direction);
}

/// The lanes of `out` where `chosen` is not zero become those of `source`.
inline void copy_lanes(const Lanes& chosen, TileIn source, TileOut out) {
  map_tile(out, [](auto c, auto fresh, auto old) { return c != 0 ? fresh : old; }, chosen, source, out);
}

}  // namespace mirrorflow
