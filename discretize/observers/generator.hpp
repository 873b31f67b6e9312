#pragma once

#include <mirrorflow/discretize/observers/claim.hpp>

namespace mirrorflow {

/// 0 in the lanes where the drift or the diffusion has no value, and 1 in the others. LV need not read them
/// all.
Lanes has_equation(const Sde& sde, double t, const Tile& x);

/// LV for a claimed energy of an SDE, with the other terms of the claim. The SDE must outlive it.
class Generator final : public Inequality {
 public:
  /// `excess` is LV + rate V - offset, and `magnitude` the size of the terms of LV.
  enum Term : std::uint8_t { energy, generator, excess, rate, offset, inside, magnitude, terms };

  Generator(const Sde& sde, const LyapunovClaim& claim, const Resolution& resolution);

  /// Writes a column for each term.
  void work_out(double t, TileIn x, TileOut out) const;
  /// The change of V along `direction`.
  void slope(double t, TileIn x, TileIn direction, TileOut out) const {
    slope_.run({t, 0}, {x, direction}, out);
  }

  Lanes energy_rounding(double t, TileIn x) const;
  /// That of the excess is the sum of these two, of which the first is cheap.
  static Lanes least_rounding(TileIn found);
  Lanes further_rounding(double t, TileIn x, Index first_path) const;

  Margins test(const Step& step, MethodState& state, bool with_rounding) const override;

 private:
  const Sde& sde_;
  Program values_;
  Program slope_;
  Program rounding_;  // of V, and of the claim's two sides
  Program bend_;
  std::optional<Program> drift_error_;
};

}  // namespace mirrorflow
