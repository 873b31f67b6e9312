#include <mirrorflow/discretize/search/noise_rule.hpp>
#include <mirrorflow/lib/problem.hpp>

#include <algorithm>
#include <cmath>

namespace mirrorflow {
namespace {

NoiseRule spherical_radial(Index drivers, double step_size, Index most_values, RandomStreams& stream) {
  // Orthogonal directions cost their number squared.
  constexpr Index most_directions = 32;
  constexpr Index least_pairs = 8;
  const Index directions = drivers <= std::min(most_directions, most_values / 2) ? drivers : least_pairs;
  const Index shells = (least_pairs + directions - 1) / directions;
  NoiseRule rule{Matrix::Zero(drivers, 1 + 2 * shells * directions), Vector(1 + 2 * shells * directions)};
  Matrix axes(drivers, directions);
  Vector radial(drivers + 2);
  for (Index shell = 0, next = 1; shell < shells; ++shell) {
    stream.normals({axes.data(), 1, axes.size()});
    stream.normals(into(radial));
    for (Index j = 0; j < directions; ++j) {
      for (Index i = 0; i < j && directions == drivers; ++i)
        axes.col(j) -= axes.col(i).dot(axes.col(j)) * axes.col(i);
      axes.col(j).normalize();
      for (const double side : {1.0, -1.0}) {
        rule.draws.col(next) = side * std::sqrt(step_size) * radial.norm() * axes.col(j);
        rule.weights[next++] = static_cast<double>(drivers) / radial.squaredNorm() /
                               static_cast<double>(2 * shells * directions);
      }
    }
  }
  rule.weights[0] = 1 - rule.weights.tail(rule.weights.size() - 1).sum();
  return rule;
}

NoiseRule latin_hypercube(Index batch, Index count, RandomStreams& stream) {
  NoiseRule rule{Matrix(batch, count), Vector::Constant(count, 1 / static_cast<double>(count))};
  Vector within(count);
  Vector choices(count);
  for (Index slot = 0; slot < batch; ++slot) {
    stream.uniforms(into(within));
    stream.uniforms(into(choices));
    for (Index k = 0; k < count; ++k) {
      rule.draws(slot, k) =
          std::min((static_cast<double>(k) + within[k]) / static_cast<double>(count), 1 - epsilon);
      std::swap(rule.draws(slot, k),
                rule.draws(slot, static_cast<Index>(choices[k] * static_cast<double>(k + 1))));
    }
  }
  return rule;
}

}  // namespace

NoiseRule draw_noise_rule(const Sde& sde, double step_size, Index most_values, RandomStreams& stream) {
  const auto [kind, drivers] = sde.noise();
  if (kind != NoiseKind::sampled) return spherical_radial(drivers, step_size, most_values, stream);
  // A large batch is a good sample in itself.
  const Index affordable = std::max<Index>(8 * most_values / drivers, 8);
  return latin_hypercube(
      drivers, std::min(sde.problem_if_any()->objective().finite_sum()->rows(), affordable), stream);
}

}  // namespace mirrorflow
