#include <mirrorflow/apps/python/callbacks.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/system/excursion.hpp>

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace mirrorflow {

namespace {

namespace nb = nanobind;

template <class Number>
nb::ndarray<nb::numpy, Number, nb::f_contig> owning_array(Tile values) {
  auto held = std::make_unique<Tile>(std::move(values));
  Tile& tile = *held;
  const nb::capsule owner(held.release(), [](void* pointer) noexcept { delete static_cast<Tile*>(pointer); });
  return {tile.data(), {static_cast<std::size_t>(tile.rows()), static_cast<std::size_t>(tile.cols())}, owner};
}

/// Read-only, since a write to the copy would be lost without a word.
auto argument(TileIn values) {
  stop_if_interrupted();
  return owning_array<const double>(values);
}

template <class... Arguments>
nb::object call(const nb::callable& function, Arguments&&... arguments) {
  if (!on_excursion) return function(std::forward<Arguments>(arguments)...);
  // As a decorator, this silences NumPy for the length of a call.
  return nb::module_::import_("numpy").attr("errstate")(nb::arg("all") = "ignore")(
      function)(std::forward<Arguments>(arguments)...);
}

/// The Python side has made it an array of doubles in column order.
void copy_result(nb::handle result, TileOut out, const char* what) {
  const auto array = nb::cast<InputArray>(result);
  if (array.ndim() != 2 || std::cmp_not_equal(array.shape(0), out.rows()) ||
      std::cmp_not_equal(array.shape(1), out.cols())) {
    refuse("{} must have the shape ({}, {}): a row for each path", what, out.rows(), out.cols());
  }
  out = TileIn(array.data(), out.rows(), out.cols());
}

class PythonObjective final : public Objective {
 public:
  PythonObjective(nb::callable value, nb::callable gradient, Index dimension)
      : value_(std::move(value)), gradient_(std::move(gradient)), dimension_(dimension) {}

  Index dimension() const override { return dimension_; }

  Lanes value(TileIn x) const override {
    const nb::gil_scoped_acquire lock;
    Lanes values(x.rows());
    copy_result(call(value_, argument(x)), values, "the objective's result");
    return values;
  }

  void gradient(TileIn x, TileOut out) const override {
    const nb::gil_scoped_acquire lock;
    copy_result(call(gradient_, argument(x)), out, "the gradient");
  }

 private:
  nb::callable value_;
  nb::callable gradient_;
  Index dimension_;
};

class PythonSde final : public Sde {
 public:
  PythonSde(nb::callable drift, nb::callable diffuse, std::vector<std::string> names,
            const std::vector<double>& start, NoiseStructure noise)
      : drift_(std::move(drift)),
        diffuse_(std::move(diffuse)),
        names_(std::move(names)),
        start_(Vector::Map(start.data(), std::ssize(start))),
        noise_(noise) {}

  Vector initial_state() const override { return start_; }
  NoiseStructure noise() const override { return noise_; }
  Outputs outputs() const override { return {.state = {}, .quantities = names_, .users_names = names_}; }
  Index widest_tile() const override { return max_tile_width; }
  double work(Index lanes) const override { return 4000 + 10 * Sde::work(lanes); }

  void drift(double t, TileIn x, TileOut out) const override {
    const nb::gil_scoped_acquire lock;
    copy_result(call(drift_, t, argument(x)), out, "the drift");
  }

  void diffuse(double t, TileIn x, const Increment& increment, TileOut out) const override {
    out.setZero();
    if (noise_.kind == NoiseKind::none) return;
    const nb::gil_scoped_acquire lock;
    copy_result(call(diffuse_, t, argument(x), argument(increment.values)), out,
                "the diffusion times the increments");
  }

 private:
  nb::callable drift_;
  nb::callable diffuse_;
  std::vector<std::string> names_;
  Vector start_;
  NoiseStructure noise_;
};

/// What Python holds of a step. It may be kept after the step has ended, so it can be emptied.
struct StepHandle {
  SchemeStep* step = nullptr;
  int queries = 0;

  SchemeStep& get() const {
    if (step == nullptr) refuse("this step has ended");
    return *step;
  }

  template <class Map>
  OutputArray mapped(nb::handle point, Map map) const {
    Tile in = get().x;
    Tile out = in;
    copy_result(point, in, "the argument");
    map(in, out);
    return to_numpy(std::move(out));
  }
};

class PythonScheme final : public Scheme {
 public:
  PythonScheme(nb::callable rule, bool ledger) : rule_(std::move(rule)), ledger_(ledger) {}

  bool fits_ledger() const override { return ledger_; }

  void advance(SchemeStep& step) const override {
    const nb::gil_scoped_acquire lock;
    const nb::object wrapper = nb::cast(StepHandle{&step});
    const std::unique_ptr<StepHandle, void (*)(StepHandle*)> handle(
        nb::inst_ptr<StepHandle>(wrapper), [](StepHandle* ended) { ended->step = nullptr; });
    const nb::object result = call(rule_, wrapper);
    if (ledger_ && handle->queries != 1)
      refuse("a step called G {} times, and the ledger needs one; give the method \"ledger\": False",
             handle->queries);
    copy_result(result[0], step.x, "the new x");
    copy_result(result[1], step.y, "the new y");
    step.flow.geometry().to_primal(step.y, step.w);
  }

 private:
  nb::callable rule_;
  bool ledger_;
};

void bind_step(nb::module_& module) {
  nb::class_<StepHandle>(module, "StepHandle")
      .def("state",
           [](const StepHandle& handle) {
             return nb::make_tuple(argument(handle.get().x), argument(handle.get().y));
           })
      .def("numbers",
           [](const StepHandle& handle) {
             nb::dict numbers;
             const auto values = step_numbers(handle.get());
             for (std::size_t k = 0; k < values.size(); ++k) numbers[step_number_names[k]] = values[k];
             numbers["mu"] = handle.get().flow.definition().mu;
             const Problem& problem = handle.get().flow.problem();
             numbers["L"] = problem.has_smoothness() ? problem.smoothness() : not_a_number;
             return numbers;
           })
      .def("mirror",
           [](const StepHandle& handle, nb::handle y) {
             return handle.mapped(
                 y, [&](TileIn in, TileOut out) { handle.get().flow.geometry().to_primal(in, out); });
           })
      .def("dual",
           [](const StepHandle& handle, nb::handle x) {
             return handle.mapped(
                 x, [&](TileIn in, TileOut out) { handle.get().flow.geometry().to_dual(in, out); });
           })
      .def("noisy_gradient", [](StepHandle& handle, nb::handle p) {
        ++handle.queries;
        return handle.mapped(p, [&](TileIn in, TileOut out) {
          handle.get().ask_at(in);
          out = handle.get().gradient;
        });
      });
}

}  // namespace

OutputArray to_numpy(Tile values) { return owning_array<double>(std::move(values)); }

void bind_callbacks(nb::module_& module, nb::class_<Study>& study) {
  bind_step(module);
  study
      .def("set_objective",
           [](Study& self, nb::callable value, nb::callable gradient, Index dimension) {
             self.problem.own_objective =
                 std::make_shared<PythonObjective>(std::move(value), std::move(gradient), dimension);
           })
      .def("set_sde",
           [](Study& self, nb::callable drift, nb::callable diffuse, std::vector<std::string> names,
              const std::vector<double>& start, int kind, Index drivers) {
             self.sde.own_sde =
                 std::make_shared<PythonSde>(std::move(drift), std::move(diffuse), std::move(names), start,
                                             NoiseStructure{static_cast<NoiseKind>(kind), drivers});
           })
      .def("add_scheme", [](Study& self, const std::string& name, nb::callable rule, bool ledger) {
        self.method_table(name).own_scheme = std::make_shared<PythonScheme>(std::move(rule), ledger);
      });
}

}  // namespace mirrorflow
