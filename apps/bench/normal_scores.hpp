#pragma once

#include <mirrorflow/lib/random/random.hpp>

#include <cmath>
#include <map>
#include <string>

namespace mirrorflow {

/// Statistics of about `draws` normals, each as a number of standard errors from what independent normals
/// give.
inline std::map<std::string, double> normal_scores(double draws, std::uint64_t seed) {
  constexpr Index paths = 64;
  constexpr Index components = 7;  // odd, so that pairs also straddle steps
  RandomStreams stream(seed, 0, paths, Purpose::increments);
  RandomStreams next_seed(seed + 1, 0, paths, Purpose::increments);
  RandomStreams next_level(seed, 0, paths, Purpose::increments, 1);
  Tile now(paths, components);
  Tile before = now;
  Tile other = now;
  stream.normals(before);

  struct Sum {
    double total = 0;
    double count = 0;
    double variance = 1;
  };
  std::map<std::string, Sum> sums;
  const auto add = [&](const std::string& name, const auto& centred, double variance) {
    Sum& sum = sums[name];
    sum = {sum.total + centred.sum(), sum.count + static_cast<double>(centred.size()), variance};
  };
  // Squares too: the two normals of a Box-Muller pair share a radius.
  const auto add_pair = [&](const std::string& name, const auto& a, const auto& b) {
    add("correlation across " + name, a * b, 1);
    add("correlation of squares across " + name, (a.square() - 1) * (b.square() - 1), 4);
  };
  for (Index step = 0; static_cast<double>(step * now.size()) < draws; ++step) {
    stream.normals(now);
    add("mean", now, 1);
    add("second moment", now.square() - 1, 2);
    add("third moment", now.cube(), 15);
    add("fourth moment", now.square().square() - 3, 96);
    add("sixth moment", now.cube().square() - 15, 10170);
    for (const int edge : {1, 4, 5}) {
      const double chance = std::erfc(edge / std::sqrt(2.0));
      add("share beyond " + std::to_string(edge), (now.abs() > edge).cast<double>() - chance,
          chance * (1 - chance));
    }
    add_pair("paths", now.topRows(paths - 1), now.bottomRows(paths - 1));
    add_pair("components", now.leftCols(components - 1), now.rightCols(components - 1));
    add_pair("steps", now, before);
    add_pair("the end of a step", now.col(0), before.col(components - 1));
    next_seed.normals(other);
    add_pair("seeds", now, other);
    add_pair("seeds and paths", now.bottomRows(paths - 1), other.topRows(paths - 1));
    next_level.normals(other);
    add_pair("levels", now, other);
    before.swap(now);
  }
  std::map<std::string, double> scores;
  for (const auto& [name, sum] : sums) scores[name] = sum.total / std::sqrt(sum.count * sum.variance);
  return scores;
}

}  // namespace mirrorflow
