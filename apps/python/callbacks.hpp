#pragma once

// Python functions as objectives, SDEs and schemes. They get read-only copies of the tiles, as arrays with a
// row for each path.

#include <mirrorflow/discretize/study/description.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

namespace mirrorflow {

using InputArray = nanobind::ndarray<const double, nanobind::f_contig, nanobind::device::cpu>;
using OutputArray = nanobind::ndarray<nanobind::numpy, double, nanobind::f_contig>;

OutputArray to_numpy(Tile values);

/// Adds the functions that give a study its objects, and the class that a Python scheme's step is.
void bind_callbacks(nanobind::module_& module, nanobind::class_<Study>& study);

}  // namespace mirrorflow
