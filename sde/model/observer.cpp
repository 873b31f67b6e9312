#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/sde/integrator.hpp>
#include <mirrorflow/sde/model/watched_strider.hpp>

#include <algorithm>

namespace mirrorflow {

void Observer::observe(double /*t*/, const MethodState& /*state*/, const Tiles& /*own*/, TileIn /*measured*/,
                       TileOut out) const {
  if (out.cols() > 0) refuse("the observer of {} has no observe() to write it", quantities().front());
}

Watched::Watched(std::shared_ptr<const Method> method, Observers observers)
    : method_(std::move(method)), observers_(std::move(observers)) {
  if (const auto inner = std::dynamic_pointer_cast<const Watched>(method_)) {
    observers_.insert(observers_.begin(), inner->observers_.begin(), inner->observers_.end());
    method_ = inner->method_;
  }
  outputs_ = method_->outputs();
  std::vector<std::string>& names = outputs_.quantities;
  own_quantities_ = std::ssize(names);
  for (const auto& observer : observers_) {
    for (std::string& name : observer->quantities()) {
      if (std::ranges::count(names, name) > 0) refuse("two quantities of one method are called {}", name);
      names.push_back(std::move(name));
    }
  }
  std::stable_partition(names.begin() + own_quantities_, names.end(),
                        [](const std::string& name) { return !is_hidden(name); });
  for (const auto& observer : observers_) {
    std::vector<Index>& columns = columns_.emplace_back();
    for (const std::string& name : observer->quantities())
      columns.push_back(std::ranges::find(names, name) - names.begin());
  }
  halts_midway_ = is_error_controlled(*method_) && std::ranges::any_of(observers_, &Observer::wants_midpoint);
  strider_ = watched_strider(*method_, observers_);
}

std::vector<Expression> Watched::formulas_in_time() const {
  std::vector<Expression> formulas = method_->formulas_in_time();
  for (const auto& observer : observers_)
    std::ranges::move(observer->formulas_in_time(), std::back_inserter(formulas));
  return formulas;
}

void Watched::start(double t0, Index width, MethodState& state) const {
  method_->start(t0, width, state);
  start_observers(t0, state);
}

void Watched::start_observers(double t0, MethodState& state) const {
  state.watched.assign(observers_.size(), {});
  for (std::size_t k = 0; k < observers_.size(); ++k) observers_[k]->start(t0, state, state.watched[k]);
}

void Watched::advance(const Step& step, MethodState& state) const {
  const auto tell_all = [&](auto event) {
    for (std::size_t k = 0; k < observers_.size(); ++k)
      ((*observers_[k]).*event)(step, state, state.watched[k]);
  };
  tell_all(&Observer::before_step);
  if (halts_midway_) {
    const Increment half{step.size() / 2, step.noise.values};
    method_->advance({step.time, step.middle(), step.number, half}, state);
    tell_all(&Observer::midway);
    method_->advance({step.middle(), step.end, step.number, half}, state);
  } else {
    method_->advance(step, state);
  }
  tell_all(&Observer::after_step);
}

void Watched::observe(double t, const MethodState& state, TileOut quantities) const {
  const TileOut measured = quantities.columns(0, own_quantities_);
  method_->observe(t, state, measured);
  for (std::size_t k = 0; k < observers_.size(); ++k) {
    Scratch found(quantities.rows(), std::ssize(columns_[k]));
    observers_[k]->observe(t, state, state.watched[k], measured, found);
    for (Index j = 0; j < found.cols(); ++j) quantities.col(columns_[k][j]) = found.col(j);
  }
}

}  // namespace mirrorflow
