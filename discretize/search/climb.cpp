#include <mirrorflow/discretize/search/climb.hpp>
#include <mirrorflow/lib/random/random.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

namespace mirrorflow {
namespace {

class Dice {
 public:
  double uniform() { return static_cast<double>(scramble(golden_gamma * ++throws_) >> 11) * 0x1p-53; }
  double either_side() { return 2 * uniform() - 1; }
  double sign() { return uniform() < 0.5 ? -1 : 1; }
  Index below(Index count) { return static_cast<Index>(uniform() * static_cast<double>(count)); }
  /// Evenly in the logarithm.
  double between(double low, double high) { return low * std::pow(high / low, uniform()); }

 private:
  std::uint64_t throws_ = 0;
};

struct Climber : Summit {
  Vector heading{};   // the sum of the moves that last helped
  double stride = 1;  // of the last move, over the distance from the anchor
  double earlier_height = -infinity;
};

class Ascent {
 public:
  Ascent(const Terrain& terrain, const Height& height) : terrain_(terrain), height_(height) {
    for (const Index size : terrain.parts) firsts_.push_back(std::exchange(size_, size_ + size));
    anchors_.emplace_back(Vector::Zero(size_));
    anchors_.insert(anchors_.end(), terrain.anchors.begin(), terrain.anchors.end());
    longest_ = std::ranges::max(terrain.parts);
  }

  /// Keeps the best point of each niche: two decades of distance by one of time.
  void scatter(Index broods) {
    Tile points(terrain_.brood, size_);
    std::vector<Climber> tried(terrain_.brood);
    for (Index brood = 0; brood < broods; ++brood) {
      const double step = brood % 8 == 0    ? terrain_.first_step
                          : brood % 32 == 1 ? terrain_.last_step
                                            : any_step();
      for (Index lane = 0; lane < points.rows(); ++lane) {
        Climber& seed = tried[lane];
        seed.anchor = dice_.uniform() < 0.6 ? 0 : dice_.below(std::ssize(anchors_));
        const double reach = seed.anchor == 0 && lane % 2 == 0 ? terrain_.farthest : 30;
        seed.radius =
            dice_.between(lane % 2 == 0 ? terrain_.nearest : 0.01, std::min(reach, terrain_.farthest));
        points.row(lane) = anchors_[seed.anchor] + seed.radius * any_offset();
      }
      const Lanes heights = measure(step, points);
      for (Index lane = 0; lane < points.rows(); ++lane) {
        Climber& best = niches_[{std::floor(std::log10(tried[lane].radius) / 2 + 0.5), era(step)}];
        if (!(heights[lane] > best.height)) continue;
        best = tried[lane];
        best.step = step;
        best.point = points.row(lane);
        best.height = heights[lane];
      }
    }
  }

  /// The best of each scale and of each era come first: a claim is often nearly tight at the ends of the
  /// range, and those points would crowd out the rest.
  std::vector<Climber> climbers(std::size_t count) const {
    std::vector<std::pair<Niche, Climber>> ranked;
    std::ranges::copy_if(niches_, std::back_inserter(ranked),
                         [](const auto& niche) { return niche.second.height > -infinity; });
    std::ranges::stable_sort(ranked, std::greater{}, [](const auto& niche) { return niche.second.height; });
    std::set<double> scales;
    std::set<double> eras;
    std::vector<Climber> chosen;
    std::vector<Climber> others;
    for (const auto& [niche, climber] : ranked) {
      const bool new_scale = scales.insert(niche.first).second;
      (eras.insert(niche.second).second || new_scale ? chosen : others).push_back(climber);
    }
    chosen.insert(chosen.end(), others.begin(), others.end());
    chosen.resize(std::min(count, chosen.size()));
    return chosen;
  }

  /// One brood about the climber's point. That is measured again in the first lane, so that no lucky height
  /// lasts.
  void advance(Climber& climber, bool other_time) {
    const Vector offset = climber.point - anchors_[climber.anchor];
    Tile points(terrain_.brood, size_);
    points.row(0) = climber.point;
    for (Index lane = 1; lane < points.rows(); ++lane)
      points.row(lane) = climber.point + any_move(climber, offset, lane);
    const double step = other_time ? near_step(climber.step) : climber.step;
    const Lanes heights = measure(step, points);
    Index best = 0;
    Vector helped = Vector::Zero(size_);
    for (Index lane = 1; lane < points.rows(); ++lane) {
      if (!(heights[lane] > heights[0])) continue;
      const Vector point = points.row(lane);
      const double distance = (point - anchors_[climber.anchor]).norm();
      // Below zero it stays near its scale, or all would run to an end of the range.
      const bool strays = heights[lane] < 0 && std::abs(std::log10(distance / climber.radius)) > 1.5;
      if (strays || distance < terrain_.nearest / 10 || distance > 10 * terrain_.farthest) continue;
      helped += point - climber.point;
      if (heights[lane] > heights[best]) best = lane;
    }
    if (other_time ? heights[best] <= climber.height : heights[best] == -infinity) return;
    const Vector move = points.row(best).transpose().matrix() - climber.point;
    climber.stride = std::clamp(
        best == 0 ? climber.stride / 5 : std::sqrt(climber.stride * move.norm() / offset.norm()), 1e-9, 1.0);
    if (best > 0) climber.heading = helped;
    climber.point = points.row(best);
    climber.step = step;
    climber.height = heights[best];
  }

 private:
  using Niche = std::pair<double, double>;

  double era(double step) const {
    return step == terrain_.first_step ? -1 : std::floor(std::log10(1 + step - terrain_.first_step));
  }

  Lanes measure(double step, const Tile& points) const {
    stop_if_interrupted();
    const Lanes heights = height_(step, points);
    return heights.isNaN().select(-infinity, heights);
  }

  double allowed(double step) const {
    return std::clamp(terrain_.whole_steps ? std::round(step) : step, terrain_.first_step,
                      terrain_.last_step);
  }
  double any_step() {
    if (!terrain_.marked_steps.empty() && dice_.uniform() < 0.3)
      return allowed(terrain_.marked_steps[dice_.below(std::ssize(terrain_.marked_steps))]);
    const double first = terrain_.whole_steps ? 0.5 : 0.01;
    return allowed(terrain_.first_step +
                   dice_.between(first, first + terrain_.last_step - terrain_.first_step));
  }
  double near_step(double step) {
    const double since = step - terrain_.first_step + 1;
    const double change = since * (std::exp(dice_.sign() * dice_.between(0.003, 2)) - 1);
    return allowed(step + (terrain_.whole_steps && std::abs(change) < 1 ? std::copysign(1, change) : change));
  }

  /// A unit vector for the longest parts: a given direction or a blend of two, an axis, or any.
  Vector any_direction() {
    const Index given = terrain_.directions.rows() == longest_ ? terrain_.directions.cols() : 0;
    const auto one_given = [&]() -> Vector {
      const double choice = dice_.uniform();
      return terrain_.directions.col(choice < 0.3 ? 0 : choice < 0.6 ? given - 1 : dice_.below(given));
    };
    const double kind = dice_.uniform();
    if (given > 0 && kind < 0.5) return one_given();
    if (given > 0 && kind < 0.6)
      return (one_given() + dice_.sign() * dice_.between(0.01, 0.99) * one_given()).normalized();
    if (kind < (given > 0 ? 0.7 : 0.4)) return Vector::Unit(longest_, dice_.below(longest_));
    return scattered(longest_, false);
  }

  Vector scattered(Index size, bool over_decades) {
    Vector entries(size);
    for (double& entry : entries)
      entry = over_decades ? dice_.sign() * dice_.between(1e-4, 1) : dice_.either_side();
    return entries.normalized();
  }

  /// Of length 1. On a quadratic each direction of the Hessian is a problem of its own, so the parts often
  /// share one.
  Vector any_offset() {
    const double kind = dice_.uniform();
    if (kind < 0.15) return scattered(size_, kind < 0.05 || longest_ == 1);
    const bool shared = dice_.uniform() < 0.85;
    const Index parts = std::ssize(firsts_);
    const Index only = dice_.below(parts);
    const double common = dice_.sign();
    Vector direction = any_direction();
    Vector offset(size_);
    for (Index part = 0; part < parts; ++part) {
      double weight = dice_.either_side();
      if (kind < 0.3) weight = common;
      if (kind >= 0.3 && kind < 0.4) weight = part == only ? common : 0;
      if (kind >= 0.4 && kind < 0.65) weight = dice_.sign() * dice_.between(1e-3, 1);
      if (!shared) direction = any_direction();
      const Index size = terrain_.parts[part];
      offset.segment(firsts_[part], size) = weight * (size == longest_ ? direction : scattered(size, false));
    }
    return offset.normalized();
  }

  Vector any_move(const Climber& climber, const Vector& offset, Index lane) {
    if (lane <= 4 && climber.heading.size() > 0)
      return std::ldexp(0.1, 2 * static_cast<int>(lane - 1)) * climber.heading;
    const double length =
        dice_.sign() * (lane % 2 == 0 ? dice_.between(0.01, 2) : climber.stride * dice_.between(0.1, 5));
    const Index part = dice_.below(std::ssize(firsts_));
    const Index size = terrain_.parts[part];
    const Vector own = offset.segment(firsts_[part], size);
    Vector move = Vector::Zero(size_);
    auto target = move.segment(firsts_[part], size);
    const double kind = dice_.uniform();
    if (kind < 0.1) return std::expm1(length) * offset;
    if (kind < 0.3) {
      target = std::expm1(2 * length) * own;
    } else if (const Index other = dice_.below(std::ssize(firsts_));
               kind < 0.45 && terrain_.parts[other] == size) {
      target = length * offset.segment(firsts_[other], size);
    } else if (kind < 0.55 && size == longest_) {
      target = length * own.norm() * any_direction();
    } else if (kind < 0.7) {
      // It takes one direction out of all the vectors, or adds more of it.
      const Vector direction = any_direction();
      for (std::size_t each = 0; each < firsts_.size(); ++each) {
        if (terrain_.parts[each] == longest_)
          move.segment(firsts_[each], longest_) =
              std::expm1(3 * length) * direction.dot(offset.segment(firsts_[each], longest_)) * direction;
      }
    } else {
      move = length * offset.norm() * any_offset();
    }
    return move;
  }

  const Terrain& terrain_;
  const Height& height_;
  std::vector<Index> firsts_;
  Index size_ = 0;
  Index longest_ = 0;
  std::vector<Vector> anchors_;
  std::map<Niche, Climber> niches_;
  Dice dice_;
};

/// Half stay: in turn the highest, and those that came nearer to zero by the largest factor.
void thin_out(std::vector<Climber>& climbers, std::vector<Summit>& finished) {
  const auto gain = [](const Climber& climber) {
    return climber.height >= 0 ? infinity : climber.earlier_height / climber.height;
  };
  const std::size_t kept = (climbers.size() + 1) / 2;
  std::ranges::stable_sort(climbers, std::greater{}, &Climber::height);
  std::ranges::stable_sort(climbers.begin() + static_cast<Index>(kept / 2), climbers.end(), std::greater{},
                           gain);
  finished.insert(finished.end(), climbers.begin() + static_cast<Index>(kept), climbers.end());
  climbers.resize(kept);
}

}  // namespace

std::vector<Summit> climb(const Terrain& terrain, const Height& height, Index broods, double enough) {
  constexpr Index rounds = 4;
  Ascent ascent(terrain, height);
  ascent.scatter(broods / 3 + 1);
  const Index each_round = broods * 2 / 3 / rounds + 1;
  std::vector<Climber> climbers = ascent.climbers(std::clamp<Index>(each_round / 3, 2, 32));
  std::vector<Summit> summits;
  for (Index round = 0; round < rounds && !climbers.empty(); ++round) {
    for (Climber& climber : climbers) {
      climber.earlier_height = climber.height;
      for (Index brood = 0; brood <= each_round / std::ssize(climbers) && climber.height < enough; ++brood)
        ascent.advance(climber, terrain.last_step > terrain.first_step && brood % 4 == 2);
    }
    thin_out(climbers, summits);
  }
  summits.insert(summits.end(), climbers.begin(), climbers.end());
  std::ranges::stable_sort(summits, std::greater{}, &Summit::height);
  return summits;
}

}  // namespace mirrorflow
