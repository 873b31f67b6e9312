// The plain C++ peer: Odeint with std::normal_distribution, and OpenMP over the paths. It uses nothing of
// mirrorflow. Arguments: `lorenz PATHS`, or `GEOMETRY PATHS FILE` with d, dt, Q and b in the file. Prints
// seconds and the answer.

#include <Eigen/Core>
#include <boost/numeric/odeint/integrate/integrate_n_steps.hpp>
#include <boost/numeric/odeint/stepper/stepper_categories.hpp>
#include <fmt/format.h>

#include <array>
#include <chrono>
#include <fstream>
#include <random>
#include <string>

namespace {

constexpr int steps = 1000;

/// An Odeint stepper whose step is the system itself, given a source of normals.
template <class State>
struct Stepper {
  using state_type = State;
  using time_type = double;
  using stepper_category = boost::numeric::odeint::stepper_tag;

  std::mt19937_64 generator;
  std::normal_distribution<double> normal{};

  template <class Rule>
  void do_step(Rule rule, State& state, double t, double dt) {
    rule(state, t, dt, [&] { return normal(generator); });
  }
};

double lorenz(int paths) {
  double total = 0;
#pragma omp parallel for reduction(+ : total)
  for (int block = 0; block < paths / 64; ++block) {
    Stepper<std::array<double, 3>> stepper{std::mt19937_64(block)};
    const auto rule = [](std::array<double, 3>& u, double, double h, auto normal) {
      const double w = 3 * std::sqrt(h);
      const auto [x, y, z] = u;
      u = {x + h * 10 * (y - x) + w * normal(), y + h * (x * (28 - z) - y) + w * normal(),
           z + h * (x * y - 8.0 / 3 * z) + w * normal()};
    };
    for (int path = 0; path < 64; ++path) {
      std::array<double, 3> u{1, 0, 0};
      boost::numeric::odeint::integrate_n_steps(std::ref(stepper), rule, u, 0.0, 1e-3, steps);
      total += u[2];
    }
  }
  return total / paths;
}

/// Blocks of 64 paths, so that the gradient is a matrix product.
double hybrid(bool ball, int paths, const Eigen::MatrixXd& q, const Eigen::VectorXd& b, double dt) {
  using State = std::array<Eigen::MatrixXd, 2>;
  double total = 0;
#pragma omp parallel for reduction(+ : total)
  for (int block = 0; block < paths / 64; ++block) {
    Stepper<State> stepper{std::mt19937_64(block)};
    Eigen::MatrixXd work(b.size(), 64);
    const auto rule = [&](State& state, double t, double h, auto normal) {
      auto& [x, y] = state;
      const double a = (t + h) * (t + h) - t * t;
      for (int p = 0; p < 64; ++p) {
        work.col(p) = ball ? Eigen::VectorXd(y.col(p))
                           : Eigen::VectorXd((y.col(p).array() - y.col(p).maxCoeff()).exp());
        x.col(p) += a / ((t + h) * (t + h)) *
                    (work.col(p) / (ball ? std::max(1.0, work.col(p).norm()) : work.col(p).sum()) - x.col(p));
      }
      work.noalias() = q * x;
      for (double& entry : work.reshaped()) entry += 0.1 * normal();
      y -= a / (1 + t * std::sqrt(t)) * (work.colwise() - b);
    };
    State state{Eigen::MatrixXd::Constant(b.size(), 64, ball ? 0 : 1 / static_cast<double>(b.size())),
                Eigen::MatrixXd::Zero(b.size(), 64)};
    boost::numeric::odeint::integrate_n_steps(std::ref(stepper), rule, state, dt, dt, steps);
    total += ((q * state[0] / 2).colwise() - b).cwiseProduct(state[0]).sum();
  }
  return total / paths;
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 3) return 2;
  const std::string kind = arguments[1];
  const int paths = std::stoi(arguments[2]);
  Eigen::Index size = 0;
  double dt = 0;
  std::ifstream file(count > 3 ? arguments[3] : "");
  file >> size >> dt;
  Eigen::MatrixXd q(size, size);
  Eigen::VectorXd b(size);
  for (double& entry : q.reshaped()) file >> entry;
  for (double& entry : b) file >> entry;

  const auto start = std::chrono::steady_clock::now();
  const double answer = kind == "lorenz" ? lorenz(paths) : hybrid(kind == "ball", paths, q, b, dt);
  fmt::print("{} {}\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
             answer);
}
