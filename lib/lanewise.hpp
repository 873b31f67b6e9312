#pragma once

// Loops over a tile that Eigen would not fuse: those that mix tiles with one number a lane (Lanes) or one
// a component (Vector), and sums over the components. The body is a generic lambda, so it is written once and
// runs on a vector register of lanes or, at the edge of the tile, on a plain double.

#include <mirrorflow/lib/tile.hpp>

#include <array>
#include <cstring>
#include <type_traits>

// A program may include this with other processor flags than the library had. The linker must then not take
// one's functions for the other's, so each width of register has its own names.
#if defined(EIGEN_VECTORIZE_AVX512)
#define MIRRORFLOW_PACK_NAMESPACE packs_of_8
#elif defined(EIGEN_VECTORIZE_AVX)
#define MIRRORFLOW_PACK_NAMESPACE packs_of_4
#elif defined(EIGEN_VECTORIZE)
#define MIRRORFLOW_PACK_NAMESPACE packs_of_2
#else
#define MIRRORFLOW_PACK_NAMESPACE packs_of_1
#endif

namespace mirrorflow {
inline namespace MIRRORFLOW_PACK_NAMESPACE {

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

}  // namespace MIRRORFLOW_PACK_NAMESPACE

namespace detail {
inline namespace MIRRORFLOW_PACK_NAMESPACE {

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

/// Adjacent lanes, as `Count` registers. Working on several in step reads a wide tile in the order of its
/// memory, and keeps a sum from waiting on its own last term.
template <class Register, Index Count>
struct LaneGroup {
  using Value = Register;
  using Values = std::array<Value, Count>;
  static constexpr Index count = Count;
  Index first;

  /// Calls visit(k, the first lane of register k).
  template <class Visit>
  [[gnu::always_inline]] void each(Visit visit) const {
#pragma GCC unroll 4
    for (Index k = 0; k < Count; ++k) visit(k, first + k * pack_size);
  }
};

template <class Body, class... Readers>
[[gnu::always_inline]] inline void over_lanes(Index width, Body body, Readers... readers) {
  Index lane = 0;
  for (; lane + 4 * pack_size <= width; lane += 4 * pack_size) body(LaneGroup<Pack, 4>{lane}, readers...);
  for (; lane + pack_size <= width; lane += pack_size) body(LaneGroup<Pack, 1>{lane}, readers...);
  for (; lane < width; ++lane) body(LaneGroup<double, 1>{lane}, readers...);
}

}  // namespace MIRRORFLOW_PACK_NAMESPACE
}  // namespace detail

inline namespace MIRRORFLOW_PACK_NAMESPACE {

/// out = rule(operands...), element by element. `out` may be one of the operands.
template <class Rule, class... Operands>
[[gnu::flatten]] void map_tile(TileOut out, Rule rule, const Operands&... operands) {
  const auto body = [rule, target = out.data(), width = out.rows(), count = out.cols()]<class Group>(
                        Group lanes, auto... in) {
    using Value = typename Group::Value;
    for (Index j = 0; j < count; ++j) {
      lanes.each([&](Index, Index lane) {
        store<Value>(target + lane + j * width, rule(in.template at<Value>(lane, j)...));
      });
    }
  };
  detail::over_lanes(out.rows(), body, detail::reader(operands)...);
}

/// The same for operands that all have the shape of `out`, as one flat loop: it fills the registers also in a
/// tile of one path.
template <class Rule, class... Operands>
void map_elements(TileOut out, Rule rule, const Operands&... operands) {
  map_tile({out.data(), out.size(), 1}, rule, TileIn(operands.data(), out.size(), 1)...);
}

/// Several reductions in one pass: update(totals, first, operands...) runs on each component in turn. What it
/// returns, if anything, goes to `out`, which may be one of the operands.
template <std::size_t Count, class Update, class... Operands>
[[gnu::flatten]] std::array<Lanes, Count> fold_and_map(TileOut out, const std::array<double, Count>& start,
                                                       Update update, TileIn first,
                                                       const Operands&... operands) {
  std::array<Lanes, Count> results;
  for (Lanes& result : results) result.resize(first.rows());
  const auto body = [&, update, target = out.data(), width = first.rows(), count = first.cols()]<class Group>(
                        Group lanes, auto... in) {
    using Value = typename Group::Value;
    std::array<std::array<Value, Count>, Group::count> totals;
    lanes.each([&](Index k, Index) {
      for (std::size_t n = 0; n < Count; ++n) totals[k][n] = spread<Value>(start[n]);
    });
    for (Index j = 0; j < count; ++j) {
      lanes.each([&](Index k, Index lane) {
        const auto next = [&] { return update(totals[k], in.template at<Value>(lane, j)...); };
        if constexpr (std::is_void_v<decltype(next())>) {
          next();
        } else {
          store<Value>(target + lane + j * width, next());
        }
      });
    }
    lanes.each([&](Index k, Index lane) {
      for (std::size_t n = 0; n < Count; ++n) store(results[n].data() + lane, totals[k][n]);
    });
  };
  detail::over_lanes(first.rows(), body, detail::reader(first), detail::reader(operands)...);
  return results;
}

template <std::size_t Count, class Update, class... Operands>
std::array<Lanes, Count> fold_components(const std::array<double, Count>& start, Update update, TileIn first,
                                         const Operands&... operands) {
  return fold_and_map({nullptr, 0, 0}, start, update, first, operands...);
}

/// For each lane, the sum of term(first, operands...) over the components.
template <class Term, class... Operands>
[[gnu::flatten]] Lanes sum_components(Term term, TileIn first, const Operands&... operands) {
  Lanes result(first.rows());
  const auto body = [term, &result, count = first.cols()]<class Group>(Group lanes, auto... in) {
    const auto at = [&](Index lane, Index j) {
      return term(in.template at<typename Group::Value>(lane, j)...);
    };
    typename Group::Values sums{};
    Index j = 0;
    // In fours, so that the additions of a lone register do not all wait for one another.
    for (; j + 4 <= count; j += 4) {
      lanes.each([&](Index k, Index lane) {
        sums[k] += (at(lane, j) + at(lane, j + 1)) + (at(lane, j + 2) + at(lane, j + 3));
      });
    }
    for (; j < count; ++j) lanes.each([&](Index k, Index lane) { sums[k] += at(lane, j); });
    lanes.each([&](Index k, Index lane) { store(result.data() + lane, sums[k]); });
  };
  detail::over_lanes(first.rows(), body, detail::reader(first), detail::reader(operands)...);
  return result;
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

}  // namespace MIRRORFLOW_PACK_NAMESPACE
}  // namespace mirrorflow

#undef MIRRORFLOW_PACK_NAMESPACE
