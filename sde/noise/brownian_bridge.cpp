// Over a time h the increment W and the area H are independent, with variances h and h/12. Given both, and
// independent normals Z and N of variances h/16 and h/48, the halves have
//
//   W/2 + (3H/2 + Z), H/4 - Z/2 + N    and    W/2 - (3H/2 + Z), H/4 - Z/2 - N
//
// (Foster, Lyons and Oberhauser, SIAM J. Numer. Anal. 58, 2020; Jelinčič, Foster and Kidger, "Single-seed
// generation of Brownian paths and integrals", 2024). An area cannot be had afterwards from a bridge of
// increments alone: it depends on every level below, and cutting that sum short leaves an error of order 1.

#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/sde/noise/brownian_bridge.hpp>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

namespace {

/// What a normal is for, and so its variance over a time of 1.
enum class Draw : std::uint8_t { whole_area, midpoint, half_areas };
constexpr std::array draw_variances{1.0 / 12, 1.0 / 16, 1.0 / 48};

double part_length(const BaseStep& step, int level) {
  return step.length / static_cast<double>(Index{1} << level);
}

double draw_deviation(Draw draw, const BaseStep& step, int level) {
  return std::sqrt(draw_variances[static_cast<int>(draw)] * part_length(step, level));
}

/// Where the normals of one draw are.
struct Site {
  Site(Draw draw, const BaseStep& step, StepPart part)
      : label(static_cast<std::uint64_t>(step.number) << 9 | part.level << 3 | static_cast<int>(draw) << 1),
        position(part.position),
        is_whole(part.level == 0) {}

  KeyedNormals::Key own_key(const KeyedNormals& normals) const { return normals.key(label, position); }
  /// That of the pair which it shares with its neighbour: the other half or, for a whole step, another step.
  std::array<std::uint64_t, 2> shared() const {
    return {(is_whole ? label & ~odd_step : label) | 1, position / 2};
  }
  KeyedNormals::Key shared_key(const KeyedNormals& normals) const {
    return normals.key(shared()[0], shared()[1]);
  }
  Index shared_column() const { return (is_whole ? label & odd_step : position % 2) != 0 ? 1 : 0; }

  static constexpr std::uint64_t odd_step = 1 << 9;
  std::uint64_t label;
  std::uint64_t position;
  bool is_whole;
};

/// The result is `room`, or a column of the spare.
[[gnu::always_inline]] inline TileIn drawn(const KeyedNormals& normals, Draw draw, const BaseStep& step,
                                           StepPart part, TileOut room, BrownianBridge::Spare& spare) {
  const Site site(draw, step, part);
  const auto deviation = [&] { return draw_deviation(draw, step, part.level); };
  const Index paired = room.cols() / 2 * 2;
  if (paired > 0) normals.fill(site.own_key(normals), room.columns(0, paired), deviation());
  if (paired == room.cols()) return room;
  if (const auto [label, position] = site.shared();
      label != spare.site[0] || position != spare.site[1] || step.length != spare.step_length) {
    if (spare.pair.size() == 0) spare.pair.resize(room.rows(), 2);
    normals.fill(site.shared_key(normals), spare.pair, deviation());
    spare.site = {label, position};
    spare.step_length = step.length;
  }
  TileIn last = TileIn(spare.pair).columns(site.shared_column(), 1);
  if (paired == 0) return last;
  room.columns(paired, 1) = last;
  return room;
}

/// The same for the part of this level in which each lane's own lies. Lanes with a coarser one get any
/// normals.
void draw_by_lane(const KeyedNormals& normals, Draw draw, const BaseStep& step,
                  std::span<const StepPart> parts, int level, TileOut out) {
  const auto site = [&](Index lane) {
    return Site(draw, step, parts[lane].within(std::min(level, parts[lane].level)));
  };
  const double deviation = draw_deviation(draw, step, level);
  const Index paired = out.cols() / 2 * 2;
  std::array<KeyedNormals::Key, max_tile_width> keys{};
  for (Index lane = 0; lane < out.rows(); ++lane) keys[lane] = site(lane).own_key(normals);
  normals.fill(keys, out.columns(0, paired), deviation);
  if (paired == out.cols()) return;
  for (Index lane = 0; lane < out.rows(); ++lane) keys[lane] = site(lane).shared_key(normals);
  Scratch pair(out.rows(), 2);
  normals.fill(keys, pair, deviation);
  for (Index lane = 0; lane < out.rows(); ++lane) out(lane, paired) = pair(lane, site(lane).shared_column());
}

/// The rule above. Each factor is a power of two, so fusing a product with a sum cannot change a bit.
/// An output may be an input.
template <bool WithAreas>
[[gnu::always_inline]] inline void cut_in_two(TileIn increments, TileIn areas, TileIn z, TileIn n,
                                              Stretch first, Stretch second) {
  const auto at = [w = increments.data(), h = areas.data(), z = z.data(), n = n.data(),
                   w1 = first.increments.data(), w2 = second.increments.data(), h1 = first.areas.data(),
                   h2 = second.areas.data()]<class Value>(Index i, Value) {
    const auto half = 0.5 * load<Value>(w + i);
    const auto area = load<Value>(h + i);
    const auto midpoint = load<Value>(z + i);
    const auto bulge = (area + 0.5 * area) + midpoint;
    if constexpr (WithAreas) {
      const auto mean = 0.25 * area - 0.5 * midpoint;
      const auto tilt = load<Value>(n + i);
      store<Value>(h1 + i, mean + tilt);
      store<Value>(h2 + i, mean - tilt);
    }
    store<Value>(w1 + i, half + bulge);
    store<Value>(w2 + i, half - bulge);
  };
  const Index size = increments.size();
  Index i = 0;
  for (; i + pack_size <= size; i += pack_size) at(i, Pack{});
  for (; i < size; ++i) at(i, 0.0);
}

}  // namespace

void BrownianBridge::whole_areas(const BaseStep& step, TileOut areas, Spare& spare) const {
  const TileIn normals = drawn(normals_, Draw::whole_area, step, {}, areas, spare);
  if (normals.data() != areas.data()) areas = normals;
}

void BrownianBridge::halve(const BaseStep& step, StepPart part, TileIn increments, TileIn areas,
                           Stretch first, Stretch second, Spares& spares) const {
  const TileIn z = drawn(normals_, Draw::midpoint, step, part, second.increments, spares[0]);
  if (first.areas.cols() == 0) return cut_in_two<false>(increments, areas, z, z, first, second);
  const TileIn n = drawn(normals_, Draw::half_areas, step, part, second.areas, spares[1]);
  cut_in_two<true>(increments, areas, z, n, first, second);
}

void BrownianBridge::find(const BaseStep& step, StepPart part, Stretch out) const {
  Scratch increments(step.increments);
  Scratch areas(step.increments);
  Spares spares;
  out.increments = step.increments;
  whole_areas(step, out.areas, spares[0]);
  for (int level = 0; level < part.level; ++level) {
    halve(step, part.within(level), out.increments, out.areas, out, {increments, areas}, spares);
    if (part.within(level + 1).position % 2 == 0) continue;
    out.increments = increments;
    out.areas = areas;
  }
}

void BrownianBridge::find(const BaseStep& step, std::span<const StepPart> parts, Stretch out) const {
  Scratch first_increments(step.increments);
  Scratch first_areas(step.increments);
  Scratch z(step.increments);
  Scratch n(step.increments);
  find(step, StepPart{}, out);
  const auto choose = [](auto half, auto whole, auto first, auto second) {
    return half == 0 ? whole : half == 1 ? first : second;
  };
  const int deepest = std::ranges::max(parts, {}, &StepPart::level).level;
  for (int level = 0; level < deepest; ++level) {
    draw_by_lane(normals_, Draw::midpoint, step, parts, level, z);
    draw_by_lane(normals_, Draw::half_areas, step, parts, level, n);
    cut_in_two<true>(out.increments, out.areas, z, n, {first_increments, first_areas}, {z, n});
    Lanes half = Lanes::Zero(z.rows());  // 1 or 2, in the lanes that go on
    for (Index lane = 0; lane < z.rows(); ++lane) {
      if (level < parts[lane].level) half[lane] = parts[lane].within(level + 1).position % 2 == 0 ? 1 : 2;
    }
    map_tile(out.increments, choose, half, out.increments, first_increments, z);
    map_tile(out.areas, choose, half, out.areas, first_areas, n);
  }
}

void BrownianBridge::find_beginning(const BaseStep& step, StepPart part, double fraction, Stretch out) const {
  // The depth depends on the time alone. It grows toward the start of the step, where the path is small.
  const double of_step = std::ldexp(static_cast<double>(part.position) + fraction, -part.level);
  const int depth = std::min(deepest_level, resolved_level - 1 - std::ilogb(of_step));
  const double duration = fraction * part_length(step, part.level);
  Scratch increments(step.increments);
  Scratch areas(step.increments);
  Scratch second_increments(step.increments);
  Scratch second_areas(step.increments);
  Spares spares;
  find(step, part, {increments, areas});
  TileOut& sum = out.increments;
  TileOut& integral = out.areas;
  sum.setZero();
  integral.setZero();
  while (part.level < depth && fraction > 0) {
    halve(step, part, increments, areas, {increments, areas}, {second_increments, second_areas}, spares);
    part = {part.level + 1, 2 * part.position};
    fraction *= 2;
    if (fraction < 1) continue;
    integral += part_length(step, part.level) * (sum + increments / 2 + areas);
    sum += increments;
    increments = second_increments;
    areas = second_areas;
    ++part.position;
    fraction -= 1;
  }
  // What is left is a straight line, which lacks under a millionth of the variance.
  integral += fraction * part_length(step, part.level) * (sum + (fraction / 2) * increments);
  sum += fraction * increments;
  out.areas = integral / duration - sum / 2;
}

}  // namespace mirrorflow
