#include <mirrorflow/sde/noise/noise_source.hpp>

#include <cmath>

namespace mirrorflow {

namespace {

double part_length(double step_length, int level) {
  return step_length / static_cast<double>(Index{1} << level);
}

}  // namespace

NoiseSource::NoiseSource(const NoiseRequest& request, Index first_path, Index width) {
  const auto [kind, drivers] = request.structure;
  sum_.setZero(width, drivers);
  if (kind == NoiseKind::sampled) {
    extra_ = RandomStreams(request.seed, first_path, width, Purpose::batch_rows, request.level);
  } else if (drivers > 0) {
    path_ = BrownianPath(request.seed, first_path, width, drivers, request.resolution);
    if (request.area)
      extra_ = RandomStreams(request.seed, first_path, width, Purpose::area, request.resolution);
  }
  if (request.area) integral_ = sum_;
  bridge_.resize(width, 0);
  first_path_ = first_path;
}

Increment NoiseSource::next(const NoiseRequest& request, double step_length) {
  const double duration = part_length(step_length, request.level);
  if (request.structure.kind == NoiseKind::sampled) extra_.uniforms(sum_);
  if (request.structure.kind == NoiseKind::sampled || sum_.cols() == 0) return {duration, sum_, sum_};
  if (request.resolution == request.level && !request.area)
    return {duration, path_.next(step_length, request.given)};
  sum_.setZero();
  integral_.setZero();
  for (Index leaf = 0; leaf < Index{1} << (request.resolution - request.level); ++leaf) {
    add_leaf(path_.next(step_length, request.given), part_length(step_length, request.resolution),
             request.area);
  }
  return finish(duration, request.area);
}

Increment NoiseSource::part_of_next(const NoiseRequest& request, double step_length, double fraction,
                                    Index substep, NoiseSource& original) {
  const double duration = fraction * part_length(step_length, request.level);
  if (request.structure.kind == NoiseKind::sampled || sum_.cols() == 0)
    return {duration, next(request, step_length).values, sum_};
  const Index leaves = Index{1} << (request.resolution - request.level);
  const double leaf_length = part_length(step_length, request.resolution);
  const auto whole = static_cast<Index>(fraction * static_cast<double>(leaves));
  const double rest = fraction * static_cast<double>(leaves) - static_cast<double>(whole);
  sum_.setZero();
  integral_.setZero();
  for (Index leaf = 0; leaf < whole; ++leaf)
    add_leaf(path_.next(step_length, request.given), leaf_length, request.area);
  if (original.bridge_.cols() == 0) {
    original.between_ = RandomStreams(request.seed, first_path_, sum_.rows(), Purpose::between_steps);
    original.bridge_ = sum_;
  }
  original.bridge(substep * leaves + whole, rest, leaf_length);
  const Tile partial = rest * path_.next(step_length, request.given) + original.bridge_;
  add_leaf(partial, rest * leaf_length, request.area);
  return finish(duration, request.area);
}

void NoiseSource::add_leaf(TileIn increment, double length, bool area) {
  if (area && length > 0) {
    Scratch own_area(increment);
    extra_.normals(own_area, std::sqrt(length / 12));
    integral_ += length * (sum_ + increment / 2 + own_area);
  }
  sum_ += increment;
}

Increment NoiseSource::finish(double duration, bool area) {
  if (area) integral_ = integral_ / duration - sum_ / 2;
  return {duration, sum_, integral_};
}

void NoiseSource::bridge(Index leaf, double fraction, double leaf_length) {
  if (leaf != bridged_leaf_) {
    bridge_.setZero();
    bridged_fraction_ = 0;
  }
  if (fraction <= bridged_fraction_) return;
  const double kept = (1 - fraction) / (1 - bridged_fraction_);
  Scratch fresh(bridge_);
  between_.normals(fresh, std::sqrt(leaf_length * (fraction - bridged_fraction_) * kept));
  bridge_ = kept * bridge_ + fresh;
  bridged_leaf_ = leaf;
  bridged_fraction_ = fraction;
}

}  // namespace mirrorflow
