#include <mirrorflow/sde/noise/noise_source.hpp>

namespace mirrorflow {

namespace noise_law {

Increment Silence::next(const NoiseRequest& request, double step_length) const {
  return {request.substep_length(step_length), {nullptr, width, 0}, {nullptr, width, 0}};
}

Increment Silence::beginning_of_next(const NoiseRequest& request, double step_length, double fraction) const {
  return next(request, fraction * step_length);
}

Increment Brownian::next(const NoiseRequest& request, double step_length) {
  const TileIn increments = path.next(step_length, request.given);
  return {request.substep_length(step_length), increments, path.areas()};
}

Increment Brownian::beginning_of_next(const NoiseRequest& request, double step_length, double fraction) {
  const TileIn increments = path.beginning_of_next(step_length, fraction, request.given);
  return {fraction * request.substep_length(step_length), increments, path.areas()};
}

Increment Uniform::next(const NoiseRequest& request, double step_length) {
  streams.uniforms(draws);
  return {request.substep_length(step_length), draws, draws};
}

Increment Uniform::beginning_of_next(const NoiseRequest& request, double step_length, double fraction) {
  return next(request, fraction * step_length);
}

}  // namespace noise_law

NoiseSource::NoiseSource(const NoiseRequest& request, Index first_path, Index width) {
  const auto [kind, drivers] = request.structure;
  if (kind == NoiseKind::sampled) {
    law_ = noise_law::Uniform{{request.seed, first_path, width, Purpose::batch_rows, request.level},
                              Tile::Zero(width, drivers)};
  } else if (drivers > 0) {
    law_ = noise_law::Brownian{{request.seed, first_path, width, drivers, request.level, request.area}};
  } else {
    law_ = noise_law::Silence{width};
  }
}

void NoiseSource::next_block(const NoiseRequest& request, double step_length, TileOut values, TileOut areas) {
  if (auto* const uniform = std::get_if<noise_law::Uniform>(&law_)) return uniform->streams.uniforms(values);
  if (auto* const brownian = std::get_if<noise_law::Brownian>(&law_))
    brownian->path.next_block(step_length, request.given, values, areas);
}

NoiseSource::Law NoiseSource::blank_law(std::size_t index) {
  const std::array<Law, std::variant_size_v<Law>> blanks{noise_law::Silence{}, noise_law::Brownian{},
                                                         noise_law::Uniform{}};
  return blanks.at(index);
}

}  // namespace mirrorflow
