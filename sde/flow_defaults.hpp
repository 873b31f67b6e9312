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

/// The constants behind the default schedules and step sizes.
struct FlowScales {
  double batch_smoothness =
      0;  ///< L_b: L, plus with mini-batches the largest smoothness of a row over the batch size
  double noise_size = 0;      ///< sigma bar
  double total_variance = 0;  ///< of the gradient: the sigma^2 of papers on discrete algorithms
  double distance = 1;        ///< D, with D^2 = F(x*, y0)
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
  PowerLaw default_shrinkage;
};

std::vector<std::string> flow_names();

/// Fills in the defaults, and checks the schedules over the run.
ResolvedFlow resolve_flow(const Problem& problem, const FlowOptions& options);

/// Refuses an A that does not increase, or an s that is negative or decreases.
void check_schedule(const MirrorFlow& flow, const TimeGrid& grid);

/// The schemes' M = S A+/a^2 on the step from t to `end`.
double step_stiffness(const Weights& now, const Weights& next, double mu);

/// A warning with its remedy if some step has M <= L, where explicit schemes may be unstable.
std::optional<std::string> long_step_warning(const MirrorFlow& flow, const TimeGrid& grid);

/// The late slope of log E gap against log t that the schedules predict (of gap_last, for `mirror`).
double predicted_exponent(const FlowDefinition& definition, double t1);

}  // namespace mirrorflow
