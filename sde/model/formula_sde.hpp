#pragma once

#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/formula/passes/work.hpp>
#include <mirrorflow/lib/problem.hpp>
#include <mirrorflow/sde/sde.hpp>

#include <optional>

namespace mirrorflow {

/// An SDE as formulas. They read t, the state as input tile 0 and the Brownian increments as input tile 1.
struct SdeFormulas {
  struct Named {
    std::string name;
    Expression formula;
  };

  std::vector<Expression> variables;  ///< the states, each a scalar or a vector
  std::vector<Named> visible;         ///< each state as formulas and output see it
  Vector initial;
  std::vector<Expression> starts{};  ///< the same for each state as a formula in x0 and t, if that is known
  std::vector<Expression> drift;
  std::vector<Expression> noise;  ///< for each state, its row of the diffusion times the increments
  Index drivers = 0;
  bool stratonovich = false;
  std::vector<Named> observables;
  std::shared_ptr<const Problem> problem{};  ///< whose working basis the vectors are in

  /// Lays out the next state, and returns it as formulas see it. `components` is 0 for a scalar.
  Expression add_state(const std::string& name, Index components = 0, bool nonnegative = false);
  /// An independent Brownian motion for each component of each state.
  void set_diagonal_diffusion(const std::vector<Expression>& entries);
  /// A row for each state, and a column for each Brownian motion.
  void set_matrix_diffusion(const std::vector<std::vector<Expression>>& rows);

  Index dimension() const;
  bool has_vectors() const {
    return dimension() != std::ssize(variables) ||
           std::ranges::any_of(variables, [](const Expression& v) { return v->components > 0; });
  }
  /// The states again, read from another input tile.
  std::vector<Expression> variables_in(int tile) const;
};

/// With only scalar states, the quantities are the states and the observables. With vectors, the states are
/// written to the paths, and the quantities are the observables and the scalar states.
class FormulaSde final : public Sde {
 public:
  explicit FormulaSde(SdeFormulas formulas);

  const SdeFormulas& formulas() const { return formulas_; }

  Vector initial_state() const override { return formulas_.initial; }
  NoiseStructure noise() const override { return {kind_, formulas_.drivers}; }
  void drift(double t, TileIn x, TileOut out) const override;
  void diffuse(double t, TileIn x, const Increment& increment, TileOut out) const override;
  void drift_slope(double t, TileIn x, TileIn direction, TileOut out) const override;
  void diffusion_slope(double t, TileIn x, TileIn direction, const Increment& increment,
                       TileOut out) const override;

  Outputs outputs() const override { return outputs_; }
  void write_state(TileIn x, TileOut out) const override;
  void observe(double t, TileIn x, TileOut out) const override { quantities_.run({t}, {x}, out); }
  Tile position(TileIn x) const override;
  StateLayout layout() const override;
  std::vector<Expression> drift_formulas() const override { return formulas_.drift; }
  std::vector<Expression> noise_formulas() const override { return formulas_.noise; }
  const Problem* problem_if_any() const override { return formulas_.problem.get(); }
  const SdeFormulas* as_formulas() const override { return &formulas_; }
  Index widest_tile() const override {
    // Each scalar state has operations of its own, which cost more to interpret than to do on a narrow tile.
    return formulas_.problem ? tile_width_for(*formulas_.problem) : std::max<Index>(Sde::widest_tile(), 32);
  }
  bool likes_narrow_tiles() const override { return !formulas_.problem; }
  Index pilot_paths() const override { return formulas_.has_vectors() ? 32 : Sde::pilot_paths(); }
  double work(Index lanes) const override;

 private:
  NoiseKind classify_noise() const;
  bool noise_commutes() const;

  SdeFormulas formulas_;
  NoiseKind kind_ = NoiseKind::general;
  Outputs outputs_;
  FormulaWork work_;
  Program drift_;
  Program noise_;
  std::optional<Program> drift_slope_;
  std::optional<Program> noise_slope_;
  Program visible_;
  Program quantities_;
};

}  // namespace mirrorflow
