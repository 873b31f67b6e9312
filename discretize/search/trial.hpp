// Whether a claim fails at given states.
#pragma once

#include <mirrorflow/discretize/search/noise_rule.hpp>
#include <mirrorflow/discretize/search/scene.hpp>

namespace mirrorflow {

/// What a close look at one state showed.
struct Finding {
  bool fails = false;
  double excess = not_a_number;      ///< NaN outside the domain
  double standard_error = 0;         ///< 0 unless it had to be sampled
  double resolution = not_a_number;  ///< the least excess that would have counted
};

class Trial {
 public:
  /// The subject must outlive it.
  explicit Trial(const Subject& subject);

  /// What heights() costs, in steps.
  double steps() const;

  /// The excess beyond rounding as a share of the claim's terms. In the mean over noise it is an estimate.
  Lanes heights(const Situation& situation);

  /// `near` measures a few states that differ in their last digits. Rounding scatters the excess among those,
  /// and a true failure stays. A mean that is not exact must stand out of two samples, of which the second is
  /// fresh.
  using Measure = std::function<Lanes(Situation&)>;
  Finding examine(const std::function<Lanes(const Measure&)>& near) const;

 private:
  Margins margins(Situation& situation, TileIn noise, bool with_rounding) const;
  Margins mean_margins(const Situation& situation, const std::vector<NoiseRule>& rules) const;
  Lanes threshold(const Margins& found) const;

  const Subject& subject_;
  std::shared_ptr<const Inequality> inequality_;
  Index noise_values_;
  RandomStreams stream_;
};

}  // namespace mirrorflow
