#include <mirrorflow/apps/experiment/large_matrix.hpp>
#include <mirrorflow/apps/experiment/record.hpp>
#include <mirrorflow/apps/experiment/settings.hpp>
#include <mirrorflow/apps/files.hpp>
#include <mirrorflow/apps/output/csv.hpp>
#include <mirrorflow/apps/output/save.hpp>
#include <mirrorflow/apps/output/summary.hpp>
#include <mirrorflow/apps/output/version.hpp>
#include <mirrorflow/apps/python/callbacks.hpp>
#include <mirrorflow/apps/python/channel.hpp>
#include <mirrorflow/apps/report/gnuplot.hpp>
#include <mirrorflow/apps/report/report.hpp>
#include <mirrorflow/apps/session/commands.hpp>
#include <mirrorflow/apps/session/examples.hpp>
#include <mirrorflow/apps/session/progress.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/system/parallel.hpp>
#include <mirrorflow/lib/tile/tile_math.hpp>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace mirrorflow {

namespace {

namespace nb = nanobind;

toml::table to_table(const nb::dict& dictionary);
toml::array to_list(const nb::list& list);

/// The Python side has left only these types.
template <class Put>
void convert(nb::handle value, Put put) {
  if (nb::isinstance<nb::bool_>(value)) return put(nb::cast<bool>(value));
  if (nb::isinstance<nb::float_>(value)) return put(nb::cast<double>(value));
  if (nb::isinstance<nb::int_>(value)) return put(nb::cast<std::int64_t>(value));
  if (nb::isinstance<nb::str>(value)) return put(nb::cast<std::string>(value));
  if (nb::isinstance<nb::dict>(value)) return put(to_table(nb::borrow<nb::dict>(value)));
  put(to_list(nb::borrow<nb::list>(value)));
}

toml::array to_list(const nb::list& list) {
  toml::array array;
  for (const nb::handle element : list)
    convert(element, [&](auto converted) { array.push_back(std::move(converted)); });
  return array;
}

toml::table to_table(const nb::dict& dictionary) {
  toml::table table;
  toml::source_region place{};
  for (const auto& entry : dictionary) {
    ++place.begin.line;  // keeps the order of the keys
    convert(entry.second, [&](auto converted) {
      table.insert(toml::key(nb::cast<std::string>(entry.first), place), std::move(converted));
    });
  }
  return table;
}

Matrix to_matrix(const InputArray& array) {
  return Matrix::Map(array.data(), static_cast<Index>(array.shape(0)), static_cast<Index>(array.shape(1)));
}

/// Which keys of a table are left when `changes` override `base`, by the rule of files and --set.
std::vector<std::string> surviving_keys(const std::string& title, const nb::dict& base,
                                        const nb::dict& changes) {
  const auto titled = [&](const nb::dict& table) {
    toml::table root;
    root.insert(title, to_table(table));
    return root;
  };
  toml::table root = titled(base);
  drop_rivals(titled(changes), root);
  return keys_in_order(*root[title].as_table());
}

Outcome run_experiment(const std::string& command, const std::optional<std::filesystem::path>& file,
                       const nb::dict& tables, const Study& objects, int threads, Channel& channel) {
  toml::table converted = to_table(tables);
  const bool calls_python = !object_keys(objects).empty();
  ProgressBar bar([&](const std::string& text) { channel.post(Channel::progress, text); });
  const Runner runner = [&](const Plan& plan, const std::string& stage) {
    std::optional<Plan> unpadded;
    if (calls_python) unpadded.emplace(plan).padded = false;
    Ensemble ensemble(unpadded ? *unpadded : plan);
    while (!ensemble.done()) {
      stop_if_interrupted();
      ensemble.merge(ensemble.run_round());
      bar.show(stage, ensemble.progress());
    }
    return ensemble.finish();
  };
  const Listener listener = [&](const std::string& note) {
    bar.clear();
    channel.post(Channel::note, note);
  };
  const auto kind = static_cast<Command>(std::ranges::find(command_names, command) - command_names.begin());
  std::optional<Outcome> outcome;
  // `objects` outlives this call, so no Python object is freed without the lock.
  channel.work([&] {
    Source source = file ? Source::from_file(*file) : Source{};
    source.study = objects;
    source.tables = [&] { return Tables{std::move(converted), objects.problem.Q}; };
    with_threads(threads, [&] { outcome = run(read_experiment(source, kind), runner, listener); });
    bar.clear();
  });
  return std::move(outcome).value();
}

/// For each written quantity, the columns mean, stderr, std, count, q05, q50 and q95 by saved time.
nb::dict statistics_of(const Results& results, const MethodResults& method) {
  nb::dict quantities;
  for (std::size_t q = 0; q < method.quantity_names.size(); ++q) {
    if (!is_written(method.quantity_names[q])) continue;
    Tile rows(results.saves.size(), 7);
    for (Index save = 0; save < rows.rows(); ++save)
      rows.row(save) = Eigen::Array<double, 1, 7>::Map(
          statistics_row(method, save * method.quantity_names.size() + q).data());
    quantities[method.quantity_names[q].c_str()] = to_numpy(std::move(rows));
  }
  return quantities;
}

/// For each column of paths.csv, its values by kept path and saved time.
nb::dict paths_of(const Results& results, const MethodResults& method) {
  nb::dict columns;
  Index row = 0;
  for (const auto* names : {&method.state_names, &method.quantity_names}) {
    for (const std::string& name : *names) {
      if (is_written(name))
        columns[name.c_str()] =
            to_numpy(Tile::NullaryExpr(std::ssize(method.kept), std::ssize(results.saves),
                                       [&](Index path, Index save) { return method.kept[path](row, save); }));
      ++row;
    }
  }
  return columns;
}

std::optional<std::string> save_unlocked(const Outcome& outcome, const std::filesystem::path& path,
                                         bool force, bool report) {
  const nb::gil_scoped_release released;
  return save(outcome, {path, force, report});
}

nb::object html(const Outcome& outcome, const std::filesystem::path& scratch) {
  Page page = page_of(outcome);
  const auto trouble = draw(page.figures, scratch, {"svg"});
  if (trouble) page.notes.push_back(*trouble);
  return to_python(page_html(page, trouble ? std::nullopt : std::optional(scratch)));
}

int command_line(const std::vector<std::string>& words) {
  if (started_as_one_of_many()) {
    fmt::print(
        stderr,
        "error: the Python package's command has no MPI; under mpirun, use the program that CMake builds\n");
    return bad_input;
  }
  std::vector<const char*> arguments;
  std::ranges::transform(words, std::back_inserter(arguments), &std::string::c_str);
  Cluster alone;
  return run_command_line(static_cast<int>(arguments.size()), arguments.data(), alone);
}

void bind_outcome(nb::module_& module) {
  nb::class_<Outcome>(module, "Outcome")
      .def("summary", [](const Outcome& self) { return summary_json(self, {}); })
      .def("table", [](const Outcome& self) { return to_python(printed_results(self)); })
      .def("experiment", [](const Outcome& self) { return to_python(resolved_text(self.experiment)); })
      .def("saves",
           [](const Outcome& self) {
             const SavePoints& saves = self.results.saves;
             return to_numpy(Tile::NullaryExpr(std::ssize(saves), 2, [&](Index k, Index column) {
               return column == 0 ? static_cast<double>(saves[k].step) : saves[k].time;
             }));
           })
      .def("statistics",
           [](const Outcome& self, const std::string& method) {
             return statistics_of(self.results, self.results[method]);
           })
      .def("paths", [](const Outcome& self,
                       const std::string& method) { return paths_of(self.results, self.results[method]); })
      .def("save", save_unlocked)
      .def("html", html);
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    PyErr_SetObject(PyExc_ValueError, to_python(error.what()).ptr());
  } catch (const std::filesystem::filesystem_error& error) {
    PyErr_SetObject(PyExc_OSError, to_python(error.what()).ptr());
  }
}

}  // namespace

NB_MODULE(_engine, module) {
  // A user's function may hold its own result, in a cycle that the collector cannot see through C++.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  nb::class_<Study> study(module, "Study");
  study.def(nb::init<>())
      .def("set_data",
           [](Study& self, std::vector<std::string> names, const InputArray& transposed,
              const std::map<Index, std::tuple<Index, std::string, bool>>& found) {
             std::map<Index, MemoryTable::Flaw> flaws;
             for (const auto& [column, flaw] : found)
               flaws[column] = {std::get<0>(flaw), std::get<1>(flaw), std::get<2>(flaw)};
             self.problem.own_data =
                 std::make_shared<MemoryTable>(std::move(names), to_matrix(transposed), std::move(flaws));
           })
      .def("set_large_q", [](Study& self, const InputArray& q) { self.problem.Q = to_matrix(q); })
      .def("set_increments",
           [](Study& self, const InputArray& rows) { self.run.own_increments = to_matrix(rows); });
  bind_callbacks(module, study);
  bind_channel(module);
  bind_outcome(module);
  module.def("run", run_experiment, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
  module.def("surviving_keys", surviving_keys);
  module.def("command_line", command_line);
  module.def("example", [](const std::string& name) { return to_python(example_text(name)); });
  module.def("version", version);
  module.def("vector_lanes", tile_math::vector_lanes);
}

}  // namespace mirrorflow
