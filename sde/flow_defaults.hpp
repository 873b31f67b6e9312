#pragma once

#include <mirrorflow/sde/mirror_flow.hpp>
#include <mirrorflow/sde/time_grid.hpp>

namespace mirrorflow {

/// What a user may say of a flow and its steps. The rest is resolved from the problem.
struct FlowOptions {
  std::string name = "accelerated";
  GradientNoise noise{};
  std::optional<Expression> weight{};
  std::optional<Expression> shrinkage{};
  std::optional<double> mu{};
  std::optional<double> delta{};
  std::optional<double> t0{};
  std::optional<double> dt{};
  std::optional<double> t1{};
  std::optional<Index> steps{};
};

/// A number that the problem may not have. Reading it then refuses, with the cause and the remedy.
class ProblemConstant {
 public:
  explicit ProblemConstant(double value) : value_(value) {}
  explicit ProblemConstant(std::string why_unknown) : why_unknown_(std::move(why_unknown)) {}

  bool is_known() const { return why_unknown_.empty(); }
  const std::string& why_unknown() const { return why_unknown_; }
  operator double() const;

 private:
  double value_ = not_a_number;
  std::string why_unknown_;
};

/// The constants behind the default schedules and step sizes. Where f is not convex, a local minimum stands
/// in for x*: they only set scales.
struct FlowScales {
  /// L_b: L, plus with mini-batches the largest smoothness of a row over the batch size.
  ProblemConstant batch_smoothness{0.0};
  double noise_size = 0;          ///< sigma bar: the larger of those at the start and, if it is known, at x*
  double total_variance = 0;      ///< of the gradient: the sigma^2 of papers on discrete algorithms
  ProblemConstant distance{1.0};  ///< D, with D^2 = F(x*, y0)

  /// Without noise it needs no D.
  double noise_over_distance() const { return noise_size == 0 ? 0 : noise_size / distance; }
};

/// constant + factor t^power.
struct PowerLaw {
  double constant = 0;
  double factor = 0;
  double power = 0;

  std::string text(std::string_view variable = "t") const;
};

struct ResolvedFlow {
  std::shared_ptr<const MirrorFlow> flow;
  TimeGrid grid;
  FlowScales scales;
  std::string default_weight;
  PowerLaw default_shrinkage;  ///< zero if s was given and the problem lacks what the default needs
};

std::vector<std::string> flow_names();

/// Fills in the defaults, and checks the schedules over the run. Only a default that needs L or x* asks for
/// it.
ResolvedFlow resolve_flow(const Problem& problem, const FlowOptions& options);

/// Refuses an A that does not increase, or an s that is negative or decreases.
void check_schedule(const MirrorFlow& flow, const TimeGrid& grid);

/// The schemes' M = S A+/a^2 on the step from t to `end`.
double step_stiffness(const Weights& now, const Weights& next, double mu);

/// A warning with its remedy if some step has M <= L, where explicit schemes may be unstable. None without L.
std::optional<std::string> long_step_warning(const MirrorFlow& flow, const TimeGrid& grid);

/// The late slope of log E gap against log t that the schedules predict (of gap_last, for `mirror`).
double predicted_exponent(const FlowDefinition& definition, double t1);

}  // namespace mirrorflow
