#include <mirrorflow/lib/system/interrupt.hpp>
#include <mirrorflow/sde/accuracy/diagnosis.hpp>
#include <mirrorflow/sde/accuracy/modes.hpp>
#include <mirrorflow/sde/accuracy/pilot.hpp>

#include <cmath>

namespace mirrorflow {

namespace {

constexpr double huge = 1e100;
/// Up to this size a few powers of the Jacobian are cheap.
constexpr Index most_dense_states = 400;

/// Hands one path's substeps to `advance`, until that returns false. Whether it got to the end.
template <class Advance>
bool walk_alone(const Entry& entry, const Plan& plan, Index path, Advance advance) {
  const NoiseRequest request{plan.seed, entry.method->sde().noise(), entry.level, entry.method->uses_area(),
                             plan.increments ? &*plan.increments : nullptr};
  NoiseSource noise(request, path, 1);
  const Index substeps = Index{1} << entry.level;
  for (Index step = 0; step < plan.grid.steps; ++step) {
    stop_if_interrupted();
    const auto time = [&](Index inner) {
      return inner == substeps ? plan.grid.time(step + 1)
                               : plan.grid.time(step) + plan.grid.length(step) * static_cast<double>(inner) /
                                                            static_cast<double>(substeps);
    };
    for (Index inner = 0; inner < substeps; ++inner) {
      if (!advance(Step{time(inner), time(inner + 1), step * substeps + inner + 1,
                        noise.next(request, plan.grid.length(step))}))
        return false;
    }
  }
  return true;
}

/// An SDE that remembers where it was last asked, and where it first had no value.
class WatchedSde final : public Sde {
 public:
  explicit WatchedSde(const Sde& inner) : inner_(inner) {}

  Vector initial_state() const override { return inner_.initial_state(); }
  NoiseStructure noise() const override { return inner_.noise(); }
  double work(Index lanes) const override { return inner_.work(lanes); }

  void drift(double t, TileIn x, TileOut out) const override {
    inner_.drift(t, x, out);
    look(t, x, out, false);
  }
  void diffuse(double t, TileIn x, const Increment& increment, TileOut out) const override {
    inner_.diffuse(t, x, increment, out);
    look(t, x, out, true);
  }
  void drift_slope(double t, TileIn x, TileIn direction, TileOut out) const override {
    inner_.drift_slope(t, x, direction, out);
  }
  void diffusion_slope(double t, TileIn x, TileIn direction, const Increment& increment,
                       TileOut out) const override {
    inner_.diffusion_slope(t, x, direction, increment, out);
    look(t, x, out, true);
  }

  /// An error-controlled solver recovers from most of its bad guesses, so for it the last one counts.
  bool keeps_last = false;
  mutable Diagnosis latest;
  mutable Diagnosis undefined;
  mutable Index calls = 0;
  mutable Index undefined_call = 0;

 private:
  void look(double t, TileIn x, TileIn out, bool in_diffusion) const {
    if (!x.allFinite()) return;
    ++calls;
    latest.time = t;
    latest.state = x.row(0);
    if (out.allFinite() || (undefined.cause == Cause::undefined && !keeps_last)) return;
    Index component = 0;
    while (std::isfinite(out(0, component))) ++component;
    undefined = {Cause::undefined, t, latest.state, component, in_diffusion};
    undefined_call = calls;
  }

  const Sde& inner_;
};

/// How the drift and the noise change over one step, beside the step itself.
struct Strain {
  double drift = 0;    ///< |change of the drift| h / |change of the state|
  double outward = 0;  ///< its part along the change of the state
  double noise = 0;
};

Strain strain_of(const Sde& sde, const Step& step, const Vector& before, const Vector& after) {
  Tile both(2, before.size());
  both << before.transpose(), after.transpose();
  Tile values = both;
  const auto change = [&] { return Vector(values.row(1) - values.row(0)); };
  const double length = (after - before).stableNorm();
  sde.drift(step.time, both, values);
  const Vector pull = step.size() * change() / length;
  const Tile increments = step.noise.values.replicate(2, 1);
  sde.diffuse(step.time, both, {step.size(), increments}, values);
  return {pull.stableNorm(), pull.dot((after - before) / length), change().stableNorm() / length};
}

/// Whether the drift is only steep far out: once it has brought the state back, steps of this length will do.
bool is_only_steep_far_out(const Sde& sde, const Diagnosis& onset, double h) {
  constexpr int steps = 30;
  if (onset.state.size() > most_dense_states) return false;
  Vector x = onset.state;
  const Tile no_noise = Tile::Zero(1, sde.noise().drivers);
  IntegratorMemory memory;
  double t = onset.time;
  for (int k = 0; k < steps; ++k, t += h)
    implicit_euler()->step(sde, {t, t + h, 1, {h, no_noise}}, into(x), memory);
  const double rate = spectral_radius(drift_jacobian(sde, t, x));
  return h * rate < 1 && spectral_radius(drift_jacobian(sde, onset.time, onset.state)) > 2 * rate;
}

/// Whether the drift alone, solved with care, takes this state out of all bounds before `end`.
bool escapes(const Sde& sde, const Diagnosis& from, double end) {
  constexpr double most_work = 5e7;
  const WatchedSde watched(sde);
  Vector x = from.state;
  IntegratorMemory memory;
  error_controlled(1e-6, most_work)
      ->step(watched, {from.time, end, 1, {end - from.time, {nullptr, 1, 0}}}, into(x), memory);
  const double size = watched.latest.state.stableNorm();
  return size > huge || (!x.allFinite() && size > 30 * from.state.stableNorm() &&
                         memory.drift_calls * sde.work(1) < most_work);
}

class Replay {
 public:
  explicit Replay(const Entry& entry)
      : sde_(entry.method->sde()),
        integrator_(*entry.method->integrator()),
        watched_(sde_),
        x_(sde_.initial_state()) {
    watched_.keeps_last = integrator_.tolerance() > 0;
  }

  bool advance(const Step& step) {
    const Vector before = x_;
    ordinary_size_ =
        onset_.cause == Cause::unknown ? std::max(ordinary_size_, x_.stableNorm()) : ordinary_size_;
    step_start_ = {Cause::unsolved, step.time, before};
    step_size_ = step.size();
    integrator_.step(watched_, step, into(x_), memory_);
    if (!x_.allFinite()) return false;
    watched_.undefined = {};
    if (integrator_.tolerance() == 0) follow(step, before);
    return true;
  }

  Diagnosis finding() const {
    if (x_.allFinite() && onset_.cause != Cause::unknown) return blow_up();
    if (x_.allFinite())
      return with_cause(watched_.latest, x_.stableNorm() > huge ? Cause::growth : Cause::unknown);
    if (integrator_.tolerance() > 0) return of_solver();
    const bool undefined = watched_.undefined.cause == Cause::undefined;
    const double size = (undefined ? watched_.undefined : watched_.latest).state.stableNorm();
    if (onset_.cause != Cause::unknown && size > 30 * ordinary_size_) return blow_up();
    if (size > huge) return with_cause(step_start_, Cause::growth);
    return undefined ? watched_.undefined : step_start_;
  }

 private:
  static Diagnosis with_cause(Diagnosis diagnosis, Cause cause) {
    diagnosis.cause = cause;
    return diagnosis;
  }

  /// Notes the first of the last run of steps that were too long for an explicit rule to be stable.
  void follow(const Step& step, const Vector& before) {
    const Strain strain = strain_of(sde_, step, before, x_);
    const bool strained = strain.drift > 1.5 || strain.noise > 1.5;
    if (!strained) {
      if (onset_.cause != Cause::unknown && x_.stableNorm() <= ordinary_size_ && ++calm_steps_ > 8)
        onset_ = {};
      return;
    }
    calm_steps_ = 0;
    if (onset_.cause != Cause::unknown) return;
    const Cause cause = strain.noise > strain.drift           ? Cause::noise_overshoots
                        : strain.outward > 0.5 * strain.drift ? Cause::growth
                                                              : Cause::stiff;
    onset_ = {cause, step.time, before};
    ordinary_size_ = std::max(ordinary_size_, std::min(x_.stableNorm(), 30 * ordinary_size_));
  }

  Diagnosis blow_up() const {
    const bool only_far_out = onset_.cause == Cause::stiff && is_only_steep_far_out(sde_, onset_, step_size_);
    return with_cause(onset_, only_far_out ? Cause::overshoot : onset_.cause);
  }

  Diagnosis of_solver() const {
    const Diagnosis& last = watched_.latest;
    if (last.state.stableNorm() > std::min(huge, 1e4 * ordinary_size_) && ordinary_size_ > 0)
      return with_cause(last, Cause::growth);
    if (watched_.undefined.cause == Cause::undefined && watched_.calls - watched_.undefined_call < 16)
      return watched_.undefined;
    const bool has_moved = memory_.next_size > 1e-7 * step_size_;
    return with_cause(last, has_moved ? Cause::too_long : Cause::stall);
  }

  const Sde& sde_;
  const Integrator& integrator_;
  WatchedSde watched_;
  Vector x_;
  IntegratorMemory memory_;
  Diagnosis onset_;
  Diagnosis step_start_;
  double step_size_ = 0;
  double ordinary_size_ = 0;
  int calm_steps_ = 0;
};

}  // namespace

Diagnosis diagnose(const Entry& entry, const Plan& plan, const Incident& failed) {
  Replay replay(entry);
  // A path also fails when its gap overflows, before its state does.
  walk_alone(entry, plan, failed.first_path,
             [&](const Step& step) { return replay.advance(step) && step.end < failed.time; });
  Diagnosis diagnosis = replay.finding();
  // Steps that are too long for a quick rise overshoot it, also where the solution levels off.
  if (diagnosis.cause == Cause::growth && !is_error_controlled(*entry.method) &&
      !escapes(entry.method->sde(), diagnosis, plan.grid.end))
    diagnosis.cause = Cause::stiff;
  if (diagnosis.cause != Cause::undefined || diagnosis.in_diffusion) return diagnosis;
  // Stratonovich's drift holds the diffusion too.
  const WatchedSde watched(entry.method->sde());
  Vector kick(diagnosis.state.size());
  const Tile increments = Tile::Constant(1, watched.noise().drivers, 0.5);
  watched.diffuse(diagnosis.time, as_tile(diagnosis.state), {1, increments}, into(kick));
  return kick.allFinite() ? diagnosis : watched.undefined;
}

bool hides_a_mode(const Entry& entry, const Plan& plan) {
  const Integrator* integrator = entry.method->integrator();
  const Sde& sde = entry.method->sde();
  // Only an implicit rule keeps a Jacobian.
  if (integrator == nullptr || integrator->extra_memory(sde) == 0) return false;
  Vector x = sde.initial_state();
  if (x.size() > most_dense_states) return true;
  const Index looks = x.size() < 30 ? 64 : 4;
  const Index stride = 1 + (plan.grid.steps << entry.level) / looks;
  IntegratorMemory memory;
  bool hides = false;
  walk_alone(entry, plan, 0, [&](const Step& step) {
    if ((step.number - 1) % stride == 0)
      hides = implicit_step_hides_a_mode(drift_jacobian(sde, step.time, x), step.size());
    integrator->step(sde, step, into(x), memory);
    return !hides && x.allFinite();
  });
  return hides;
}

bool survives(const Entry& entry, const Plan& plan, Index path) {
  MethodState state;
  state.first_path = path;
  state.live = 1;
  entry.method->start(plan.grid.start, 1, state);
  return walk_alone(entry, plan, path, [&](const Step& step) {
    entry.method->advance(step, state);
    return state.tiles[0].allFinite();
  });
}

}  // namespace mirrorflow
