#pragma once

#include <mirrorflow/discretize/observers/inequality.hpp>
#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/discretize/verify/resolution.hpp>
#include <mirrorflow/sde/observer.hpp>

namespace mirrorflow {

namespace incident {
inline const std::string unbalanced = "unbalanced";  ///< the ledger did not close on a step
inline const std::string rise = "rise";              ///< an inequality that should hold on every step did not
inline const std::string not_a_theorem =
    "not a theorem";  ///< a step on which the inequality is claimed only in the mean
inline const std::string first_rise = "first rise";  ///< the first rise on such a step
inline const std::string no_allowance = "no allowance";
inline const std::string not_convex = "not convex";
inline const std::string mu_too_large = "mu too large";
inline const std::string long_step = "long step";  ///< M <= L
}  // namespace incident

/// The running sums of a flow's energy, each carried divided by A so that exponential weights do not
/// overflow.
class Ledger {
 public:
  /// Those before `worst_bound` are plain sums. That prices each shrinkage at its worst, so its slope is the
  /// theorem's.
  enum Column : std::uint8_t {
    dissipation,
    shrinkage,
    martingale,
    remainder,
    allowance,
    rounding,
    worst_bound,
    start_energy,
    gap,
    energy,
    columns
  };

  /// The relative error that one step of a scheme may leave.
  static constexpr double step_precision = 256 * epsilon;

  Ledger(const MirrorFlow& flow, const Resolution& resolution);

  /// The sums at a start, where `state` has x and y.
  Tile open(double t0, TileIn state) const;
  static std::vector<std::string> quantities();
  /// `decaying` is the scaled quantity that should not rise in the mean, and `measured` has the flow's own.
  void write(double t, TileIn sums, const Lanes& decaying, TileIn measured, TileOut out) const;
  Lanes scaled_energy(TileIn measured) const { return measured.col(scaled_energy_column_); }

  /// K(y): what a unit of shrinkage adds to the energy, given the coupling F(x*, y).
  Lanes shrinkage_price(const Lanes& coupling, TileIn w) const;
  /// R = h(x*) - min h.
  double potential_range() const { return potential_range_; }
  /// The error in E/A that a relative error of `precision` in the state and the terms may leave on one step.
  /// It is never below the problem's resolution.
  Lanes tolerance(double precision, double stiffness, TileIn point, const Lanes& dual_squared,
                  const Lanes& primal_squared) const;
  /// Notes the paths on which the assumptions behind the dissipation fail.
  static void note_causes(const Step& step, const Lanes& convexity, const Lanes& strong_convexity,
                          const Lanes& tolerance, MethodState& state);

 private:
  const MirrorFlow& flow_;
  Resolution resolution_;
  Index gap_column_;
  Index scaled_energy_column_;
  double optimal_potential_;
  double potential_range_;
  double optimum_size_;
  double optimum_dual_size_;
};

/// Whether the method is an integrator of a flow, or a scheme whose step the ledger can follow.
bool has_ledger(const Method& method);
/// These keep the ledger of such a method on every step. The method must outlive them.
std::shared_ptr<const Observer> scheme_ledger(const Method& method, const Resolution& resolution);
std::shared_ptr<const Observer> sde_ledger(const Method& method, const Resolution& resolution);
/// A scheme's remainder less its dissipation is within its allowance, on the steps where that is claimed for
/// any noise and f is as convex as the flow assumes.
std::shared_ptr<const Inequality> allowance_inequality(const Method& method, const Resolution& resolution);

}  // namespace mirrorflow
