#include <mirrorflow/discretize/observers/claim.hpp>
#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/discretize/observers/path_watchers.hpp>
#include <mirrorflow/discretize/observers/premises.hpp>
#include <mirrorflow/lib/lanewise.hpp>

namespace mirrorflow {
namespace {

class SetWatcher final : public Observer {
 public:
  explicit SetWatcher(const Method& method)
      : method_(method),
        problem_(*method.sde().problem_if_any()),
        size_(problem_.start().norm() + (problem_.is_solved() ? problem_.optimum().norm() : 0)) {}

  void after_step(const Step& step, MethodState& state, Tiles& /*own*/) const override {
    // Far above the rounding that many steps pile up, or the error of a solver.
    const double share = method_.is_continuous() ? 1e-6 : 1e-9;
    const Tile x = method_.position(state);
    state.note(incident::left_set, step.number, step.end, problem_.geometry().distance_outside(x),
               share * (size_ + squared_norm(x).sqrt()));
  }

 private:
  const Method& method_;
  const Problem& problem_;
  double size_;
};

class CurvatureWatcher final : public Observer {
 public:
  CurvatureWatcher(const Method& method, const Resolution& resolution, double t1)
      : method_(method),
        scheme_(scheme_of(method)),
        resolution_(resolution),
        t1_(t1),
        is_noisy_(method.sde().noise().kind != NoiseKind::none) {}

  /// A look costs more than a step, so later steps are sampled.
  std::optional<Index> next_look(Index done) const override {
    const Index period = done >= 4096 ? 61 : is_noisy_ && done >= 32 ? 16 : 1;
    return (done / period + 1) * period;
  }

  void after_step(const Step& step, MethodState& state, Tiles& /*own*/) const override {
    // Steps between the samples are looked at too if they are the first to fail.
    const auto fails_now = [&](const std::string& kind) {
      const auto rise = state.incidents.find(kind);
      return rise != state.incidents.end() && rise->second.step == step.number;
    };
    const bool is_sampled = next_look(step.number - 1) == step.number;
    if (!is_sampled && (is_noisy_ || !(fails_now(incident::rise) || fails_now(incident::claim_fails))))
      return;
    std::vector<Tile> points{method_.position(state)};
    if (scheme_ != nullptr) points.emplace_back(scheme_->query(state));
    const Lanes found = Premises{method_.sde().problem_if_any(), &resolution_, true, 0, 1e-6}.fail(points);
    const Lanes none = Lanes::Zero(found.size());
    state.note(incident::steep, step.number, step.end, found, none);
    if (step.end >= t1_ / 10) state.note(incident::steep_late, step.number, step.end, found, none);
    for (const std::string* kind : {&incident::rise, &incident::claim_fails}) {
      if (fails_now(*kind)) state.note(incident::steep_with(*kind), step.number, step.end, found, none);
    }
  }

 private:
  const Method& method_;
  const Scheme* scheme_;
  Resolution resolution_;
  double t1_;
  bool is_noisy_;
};

}  // namespace

std::shared_ptr<const Observer> set_watcher(const Method& method) {
  return std::make_shared<SetWatcher>(method);
}

std::shared_ptr<const Observer> curvature_watcher(const Method& method, const Resolution& resolution,
                                                  double t1) {
  return std::make_shared<CurvatureWatcher>(method, resolution, t1);
}

}  // namespace mirrorflow
