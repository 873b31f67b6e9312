// Hairer and Wanner's RODAS, with Odeint's table. Odeint's own stepper is not used: its uBLAS matrices do not
// compile as C++20 in Boost 1.74.

#include <mirrorflow/sde/accuracy/modes.hpp>
#include <mirrorflow/sde/integrators/rosenbrock.hpp>

#include <Eigen/LU>
#include <boost/numeric/odeint/stepper/rosenbrock4.hpp>

#include <array>

namespace mirrorflow {

namespace {

struct Stage {
  double time;
  double time_slope;
  std::array<double, 5> place;     // the earlier stages' weights in the point
  std::array<double, 5> coupling;  // and in the right side
};

std::array<Stage, 6> stages_of(const boost::numeric::odeint::default_rosenbrock_coefficients<double>& c) {
  // Odeint has d4 with the wrong sign in some versions, which costs the order where the drift reads t.
  return {{{0, c.d1, {}, {}},
           {c.c2, c.d2, {c.a21}, {c.c21}},
           {c.c3, c.d3, {c.a31, c.a32}, {c.c31, c.c32}},
           {c.c4, -std::abs(c.d4), {c.a41, c.a42, c.a43}, {c.c41, c.c42, c.c43}},
           {1, 0, {c.a51, c.a52, c.a53, c.a54}, {c.c51, c.c52, c.c53, c.c54}},
           {1, 0, {c.a51, c.a52, c.a53, c.a54, 1}, {c.c61, c.c62, c.c63, c.c64, c.c65}}}};
}

}  // namespace

TriedStep rosenbrock_step(const Sde& sde, double t, double h, const Vector& x, const Vector& slope) {
  static const boost::numeric::odeint::default_rosenbrock_coefficients<double> table;
  static const std::array<Stage, 6> stages = stages_of(table);
  const auto drift = [&](double time, const Vector& at) {
    Vector out(at.size());
    sde.drift(time, as_tile(at), into(out));
    return out;
  };
  // One-sided, so that no time outside the step is asked for.
  const double nudge = (t + std::max(1e-3 * h, 4 * epsilon * std::abs(t))) - t;
  const Vector time_slope =
      (4 * (drift(t + nudge, x) - slope) - (drift(t + 2 * nudge, x) - slope)) / (2 * nudge);

  Matrix system = -drift_jacobian(sde, t, x);
  // An infinite slope would make every move zero, and the error too.
  if (!system.allFinite()) return {x, Vector::Constant(x.size(), infinity)};
  system.diagonal().array() += 1 / (table.gamma * h);
  const Eigen::PartialPivLU<Matrix> factors(system);
  std::array<Vector, 6> moves;
  Vector point;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    point = x;
    Vector right = h * stages[i].time_slope * time_slope;
    for (std::size_t j = 0; j < i; ++j) {
      point += stages[i].place[j] * moves[j];
      right += (stages[i].coupling[j] / h) * moves[j];
    }
    right += i == 0 ? slope : drift(t + stages[i].time * h, point);
    moves[i] = factors.solve(right);
  }
  return {point + moves.back(), moves.back()};
}

}  // namespace mirrorflow
