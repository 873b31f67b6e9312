#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/lib/lanewise.hpp>

namespace mirrorflow {

bool has_ledger(const Method& method) {
  const Scheme* scheme = scheme_of(method);
  return method.sde().as_flow() != nullptr &&
         (method.integrator() != nullptr || (scheme != nullptr && scheme->fits_ledger()));
}

Ledger::Ledger(const MirrorFlow& flow, const Resolution& resolution)
    : flow_(flow),
      resolution_(resolution),
      gap_column_(flow.outputs().column(Role::gap)),
      scaled_energy_column_(flow.outputs().column(Role::scaled_energy)) {
  const Geometry& geometry = flow.geometry();
  const Problem& problem = flow.problem();
  optimal_potential_ = geometry.potential(as_tile(problem.optimum()))[0];
  potential_range_ =
      optimal_potential_ - geometry.potential(as_tile(geometry.primal_of(Vector::Zero(flow.dimension()))))[0];
  optimum_size_ = problem.optimum().norm();
  optimum_dual_size_ = geometry.is_projection() ? optimum_size_ : 1 + std::abs(optimal_potential_);
}

Tile Ledger::open(double t0, TileIn state) const {
  const Index width = state.rows();
  Tile quantities(width, flow_.outputs().quantities.size());
  flow_.observe(t0, state, quantities);
  Tile sums = Tile::Zero(width, columns);
  sums.col(gap) = quantities.col(gap_column_);
  for (const Column column : {worst_bound, start_energy, energy})
    sums.col(column) = quantities.col(scaled_energy_column_);
  // The first energy is itself rounded, and not alike in tiles of all widths.
  const Weights first = flow_.weights(t0);
  const Index d = flow_.dimension();
  sums.col(rounding) =
      tolerance(step_precision, first.stiffness(flow_.definition().mu) / first.weight, state.columns(0, d),
                squared_norm(state.columns(d, d)), squared_norm(state.columns(0, d)));
  return sums;
}

std::vector<std::string> Ledger::quantities() {
  return {"dissipation",        "shrinkage", "martingale", "remainder",   "allowance",
          "compensated_energy", "bound",     "_decaying",  "_slack",      "_remainder",
          "_uncontrolled",      "_flux",     "_rounding",  "_worst_bound"};
}

void Ledger::write(double t, TileIn sums, const Lanes& decaying, TileIn measured, TileOut out) const {
  const Weights now = flow_.weights(t);
  Index next = 0;
  const auto put = [&](const Lanes& value) { out.col(next++) = value; };
  for (const Column column : {dissipation, shrinkage, martingale, remainder, allowance})
    put(now.unscaled(sums.col(column)));
  put(now.unscaled(scaled_energy(measured) - sums.col(shrinkage) - sums.col(martingale) -
                   sums.col(allowance)));
  const Lanes bound = sums.col(start_energy) + sums.col(shrinkage) + sums.col(allowance);
  put(bound);
  put(decaying);
  put(measured.col(gap_column_) - bound);
  put(sums.col(remainder));
  put(sums.col(remainder) + sums.col(martingale));
  put(sums.col(dissipation).abs() + sums.col(shrinkage).abs() + sums.col(allowance));
  put(sums.col(rounding));
  put(sums.col(worst_bound));
}

Lanes Ledger::shrinkage_price(const Lanes& coupling, TileIn w) const {
  return flow_.definition().anchored ? Lanes(optimal_potential_ - flow_.geometry().potential(w)) : coupling;
}

Lanes Ledger::tolerance(double precision, double stiffness, TileIn point, const Lanes& dual_squared,
                        const Lanes& primal_squared) const {
  return resolution_.gap + resolution_.slope * (primal_squared.sqrt() + optimum_size_) +
         precision * std::sqrt(static_cast<double>(flow_.dimension())) *
             (flow_.problem().value_scale(point) +
              stiffness * ((dual_squared + optimum_dual_size_ * optimum_dual_size_) *
                           (primal_squared + optimum_size_ * optimum_size_))
                              .sqrt());
}

void Ledger::note_causes(const Step& step, const Lanes& convexity, const Lanes& strong_convexity,
                         const Lanes& tolerance, MethodState& state) {
  if ((convexity.min(strong_convexity) + tolerance).minCoeff<Eigen::PropagateNumbers>() >= 0) return;
  state.note(incident::not_convex, step.number, step.end, -convexity, tolerance);
  state.note(incident::mu_too_large, step.number, step.end, -strong_convexity, tolerance);
}

}  // namespace mirrorflow
