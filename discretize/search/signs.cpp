#include <mirrorflow/discretize/search/signs.hpp>
#include <mirrorflow/lib/random/random.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>

namespace mirrorflow {
namespace {

/// Whether no path crosses zero from this side, while the other components are as in `states`.
bool is_barrier(const Sde& sde, const std::vector<double>& times, Tile states, Index component, double side,
                TileIn increments) {
  // Not zero itself, where x log x and 1/x have no value.
  constexpr double hair = 1e-300;
  constexpr double nothing = 1e-30;
  states.col(component) = side * hair;
  Tile drift = states;
  Tile kick = states;
  for (const double t : times) {
    sde.drift(t, states, drift);
    sde.diffuse(t, states, {1, increments}, kick);
    const Lanes inward = side * drift.col(component);
    const Lanes has_value = (drift + kick).isNaN().rowwise().any().select(0.0, Lanes::Ones(states.rows()));
    // A drift that is infinite at zero, as a Bessel process has, keeps even noise from crossing.
    if ((has_value > 0 &&
         (inward < -nothing || (kick.col(component).abs() > nothing && inward < 1 / nothing)))
            .any())
      return false;
  }
  return true;
}

}  // namespace

Vector held_signs(const Sde& sde, const std::vector<double>& times) {
  constexpr Index lanes = 32;
  const Vector start = sde.initial_state();
  RandomStreams streams(0, 0, lanes, Purpose::probing);
  Tile free(lanes, start.size());
  Tile decades = free;
  Tile increments(lanes, sde.noise().drivers);
  streams.normals(free);
  streams.normals(decades, 3);
  if (increments.size() > 0) streams.normals(increments);
  free *= decades.unaryExpr([](double power) { return std::exp(power); });
  free.rowwise() *= (start.array() == 0).select(1.0, start.array().abs()).transpose();

  // All are taken to hold, until the others show that one does not.
  Vector signs = start.array().sign();
  Tile states = free.abs().rowwise() * signs.array().transpose();
  for (bool changed = true; std::exchange(changed, false);) {
    for (Index j = 0; j < signs.size(); ++j) {
      if (std::isnan(signs[j])) continue;
      stop_if_interrupted();
      const bool not_below = signs[j] >= 0 && is_barrier(sde, times, states, j, 1, increments);
      const bool not_above = signs[j] <= 0 && is_barrier(sde, times, states, j, -1, increments);
      const double sign =
          not_below || not_above ? static_cast<int>(not_below) - static_cast<int>(not_above) : not_a_number;
      if (sign == signs[j]) continue;
      signs[j] = sign;
      states.col(j) = std::isnan(sign) ? Lanes(free.col(j)) : Lanes(sign * free.col(j).abs());
      changed = true;
    }
  }
  return signs;
}

}  // namespace mirrorflow
