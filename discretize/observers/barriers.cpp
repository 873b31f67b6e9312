#include <mirrorflow/discretize/observers/barriers.hpp>
#include <mirrorflow/lib/lanewise.hpp>

namespace mirrorflow {

void track_barriers(const Sde& sde, const Step& step, TileIn before, TileIn after, TileOut beyond) {
  const auto least = [](auto& low, auto from, auto to) { low[0] = at_most(low[0], from * to); };
  if (fold_components<1>({1}, least, before, after)[0].minCoeff() > 0) return;
  Scratch edge(before);
  Scratch push(before);
  Scratch blocked(before);
  blocked = (beyond == 0 && (before * after < 0 || (before == 0 && after < 0))).cast<double>();
  beyond = (beyond * after > 0).select(beyond, 0.0);
  // One component a lane: with several at zero, each could hide the drift that carries another through.
  Lanes taken = Lanes::Zero(before.rows());
  for (Index j = 0; j < before.cols(); ++j) {
    blocked.col(j) *= 1 - taken;
    taken += blocked.col(j);
  }
  // Other states may turn the drift within the step, so both of its ends must agree.
  for (const bool at_end : {false, true}) {
    if (blocked.sum() == 0) return;
    const double t = at_end ? step.end : step.time;
    edge = (blocked > 0).select(0.0, at_end ? after : before);
    sde.diffuse(t, edge, step.noise, push);
    blocked *= (push == 0).cast<double>();
    if (blocked.sum() == 0) return;
    sde.drift(t, edge, push);
    blocked *= (push * after <= 0).cast<double>();
  }
  beyond = (blocked > 0).select(after.sign(), beyond);
}

}  // namespace mirrorflow
