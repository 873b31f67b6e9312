#pragma once

#include <mirrorflow/lib/formula/oracles.hpp>
#include <mirrorflow/sde/flow/gradient_noise.hpp>
#include <mirrorflow/sde/flow/schedule.hpp>

namespace mirrorflow {

/// One member of the family of flows, with nothing left to a default.
struct FlowDefinition {
  Expression weight;     ///< A(t)
  Expression shrinkage;  ///< s(t)
  double mu = 0;
  double delta = 1;
  bool accelerated = true;  ///< the gradient is asked at P = X; otherwise at P = w
  bool anchored = false;
  GradientNoise noise{};
};

/// With S = s + mu A and w the mirror image of Y:
///
///     dX   = (A'/A) (w - X) dt
///     S dY = -A' (grad f(P) dt + sqrt(delta) sigma dB) - mu A' (Y - grad h(P)) dt - [anchored] s' Y dt
///
/// The state is X and then Y, in the problem's working basis.
class MirrorFlow final : public Sde {
 public:
  MirrorFlow(std::shared_ptr<const Problem> problem, FlowDefinition definition);

  const Problem& problem() const { return *problem_; }
  const std::shared_ptr<const Problem>& shared_problem() const { return problem_; }
  const Geometry& geometry() const { return problem_->geometry(); }
  const Oracles& oracles() const { return oracles_; }
  const FlowDefinition& definition() const { return definition_; }
  Weights weights(double t) const { return schedule_.at(t); }
  const Schedule& schedule() const { return schedule_; }
  Index dimension() const { return problem_->dimension(); }
  /// The same problem and noise under another shrinkage.
  std::shared_ptr<const MirrorFlow> with_shrinkage(const Expression& shrinkage) const;

  /// The same flow on Problem::rotated(), if the noise is the same in all directions; else a copy.
  std::shared_ptr<const MirrorFlow> rotated() const;

  Vector initial_state() const override;
  NoiseStructure noise() const override;
  void drift(double t, TileIn state, TileOut out) const override;
  void diffuse(double t, TileIn state, const Increment& increment, TileOut out) const override;

  Outputs outputs() const override;
  void write_state(TileIn state, TileOut out) const override;
  void observe(double t, TileIn state, TileOut out) const override;
  Tile position(TileIn state) const override { return state.columns(0, dimension()); }
  StateLayout layout() const override;
  std::vector<Expression> drift_formulas() const override;
  std::vector<Expression> noise_formulas() const override {
    return definition_.noise.sigma ? definition_.noise.sigma->formulas() : std::vector<Expression>{};
  }
  const Problem* problem_if_any() const override { return problem_.get(); }
  const MirrorFlow* as_flow() const override { return this; }
  double work(Index lanes) const override;
  Index pilot_paths() const override { return 32; }
  Index widest_tile() const override;
  bool likes_narrow_tiles() const override { return definition_.noise.batch > 0; }

  /// G = grad f(p) + epsilon for a discrete step; sigma is taken at `noise_point`.
  void noisy_gradient(const Step& step, TileIn p, TileIn noise_point, TileOut out) const;
  /// The same as a function for formulas, of p, the step's noise, t and dt. The flow must outlive it.
  TileFunction noisy_gradient_function() const;
  /// Adds the epsilon of sigma, which is none under mini-batches.
  void add_step_noise(const Step& step, TileIn noise_point, TileOut out) const;
  /// Splits the result of noisy_gradient() into grad f(p) and epsilon.
  void split_gradient(const Step& step, TileIn p, TileIn noise_point, TileIn noisy, TileOut exact,
                      TileOut noise) const;

  /// The first quantities, which are those of the point alone.
  Outputs point_outputs() const;
  void observe_point(TileIn x, TileOut out) const;

  /// E/A = gap(x) + (S/A) F(x*, y).
  Lanes scaled_energy(const Weights& weights, const Lanes& gap, const Lanes& coupling) const {
    return gap + (weights.stiffness(definition_.mu) / weights.weight) * coupling;
  }

 private:
  /// The drifts of X and Y as formulas in the blocks of layout(), for these weights and their slopes.
  std::array<Expression, 2> drifts(const Expression& weight, const Expression& weight_slope,
                                   const Expression& shrinkage, const Expression& shrinkage_slope) const;

  std::shared_ptr<const Problem> problem_;
  FlowDefinition definition_;
  Schedule schedule_;
  Oracles oracles_;
  Program drift_;
};

}  // namespace mirrorflow
