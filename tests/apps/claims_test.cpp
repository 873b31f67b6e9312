// Claims whose truth is known: those of tests/claims, and generated ones that are tight or 5% off.

#include "verdict_support.hpp"
#include <mirrorflow/apps/files.hpp>
#include <mirrorflow/discretize/study/counter_example.hpp>

#include <fstream>
#include <random>

namespace mirrorflow::testing {
namespace {

/// Each counter-example, once written and read again, is violated along its own run.
void check_counter_examples(const Outcome& outcome) {
  for (std::size_t m = 0; m < outcome.experiment.methods.size(); ++m) {
    const std::string& name = outcome.experiment.methods[m].spec.name;
    const Check* search = outcome.verdicts.at(name).find("search");
    REQUIRE(counter_example_file(outcome, m).has_value() ==
            (search != nullptr && search->status == Status::violated));
    if (!counter_example_file(outcome, m)) continue;
    const std::string text = study_text(counter_example_study(outcome, m));
    INFO(text);
    check_violated(verified(text).verdicts.at(name)["decay"]);
  }
}

/// Files with one claim each, which is tight if `factor` is 1 and false if it is larger.
class TightClaims {
 public:
  explicit TightClaims(int seed) : seed_(seed) {}

  std::string text(double factor) {
    random_.seed(seed_);
    constexpr std::array kinds{&TightClaims::contraction, &TightClaims::variance,
                               &TightClaims::double_well, &TightClaims::second_moment,
                               &TightClaims::potential,   &TightClaims::acceleration,
                               &TightClaims::allowance};
    return (this->*kinds[seed_ % kinds.size()])(factor);
  }

 private:
  double between(double low, double high) {
    return low * std::pow(high / low, std::generate_canonical<double, 53>(random_));
  }

  /// With eigenvalues from mu to L, along axes that a random reflection has turned.
  std::string quadratic() {
    size_ = static_cast<Index>(between(2, 12));
    largest_ = between(0.01, 100);
    least_ = largest_ / between(1.5, 100);
    const Vector normal = Vector::NullaryExpr(size_, [&] { return between(0.1, 1); }).normalized();
    const Matrix turn = Matrix::Identity(size_, size_) - 2 * normal.lazyProduct(normal.transpose());
    const Matrix scaled = Vector::LinSpaced(size_, least_, largest_).asDiagonal() * turn;
    const Matrix q = turn.lazyProduct(scaled);
    const Vector start = between(0.01, 100) * normal;
    return fmt::format("[problem]\nQ = {}\nx0 = [{}]\n", listed_rows((q + q.transpose()) / 2).spelling(),
                       fmt::join(start, ", "));
  }

  static std::string method(const std::string& keys) {
    return "[run]\nmethods = ['m']\nsteps = 60\n[method.m]\n" + keys;
  }

  std::string descent(double step, double rate_factor, double offset) const {
    const double kept = std::pow(std::max(std::abs(1 - step * least_), std::abs(1 - step * largest_)), 2);
    return method(fmt::format(
        "update = ['x = x - {}*G(x)']\nenergy = 'norm(x - optimum)^2'\nrate = '{}/dt'\noffset = '{}/dt'",
        step, rate_factor * (1 - kept), offset));
  }

  std::string contraction(double factor) {
    const std::string problem = quadratic();
    return problem + descent(between(0.05, 1.95) / largest_, factor, 0);
  }

  std::string variance(double factor) {
    const std::string problem = quadratic();
    const double sigma = between(0.001, 1);
    const double step = between(0.05, 1) / largest_;
    const bool moves_rate = between(1, 4) < 2;
    return fmt::format("{}[noise]\nsigma = {}\n", problem, sigma) +
           descent(step, moves_rate ? factor : 1,
                   std::pow(step * sigma, 2) * static_cast<double>(size_) / (moves_rate ? 1 : factor));
  }

  std::string double_well(double factor) {
    const std::array drawn{between(0.2, 5), between(0.01, 10), between(0.05, 1), between(0.5, 20)};
    const auto [pull, wall, sigma, rate] = drawn;
    return fmt::format(
        "[sde]\nstate = ['x']\nx0 = [0.1]\ndrift = ['{}*x - {}*x^3']\ndiffusion = [{}]\nlyapunov = {{V = "
        "'x^2', rate = {}, offset = {}}}\n[run]\nt1 = 0.2\nsteps = 50",
        pull, wall, sigma, rate, (std::pow(2 * pull + rate, 2) / (8 * wall) + sigma * sigma) / factor);
  }

  /// The slower component starts at almost nothing.
  std::string second_moment(double factor) {
    const double pull = between(0.5, 5);
    const double sigma = between(0.1, 0.9);
    return fmt::format(
        "[sde]\nstate = ['x', 'z']\nx0 = [1e-6, 1]\ndrift = ['-{0}*x', '-2*{0}*z']\ndiffusion = ['{1}*x', "
        "'{1}*z']\nlyapunov = {{V = 'x^2 + z^2', rate = {2}}}\n[run]\nt1 = 0.2\nsteps = 50",
        pull, sigma, factor * (2 * pull - sigma * sigma));
  }

  std::string potential(double factor) {
    const double width = between(0.01, 100);
    return fmt::format(
               "[problem]\nf = 'sqrt({}^2 + u^2)'\nvariables = ['u']\nx0 = [{}]\nL = {}\noptimum = [0]\n",
               width, width * between(0.1, 10), 1 / width) +
           method(fmt::format("update = ['x = x - G(x)/L']\nenergy = '{}*k*gap(x) + L/2*norm(x - optimum)^2'",
                              factor));
  }

  std::string acceleration(double factor) {
    return quadratic() +
           method(fmt::format("state = {{z = 'x0'}}\nupdate = ['p = x + 2/(k + 1)*(z - x)', 'x = p - "
                              "{0}*G(p)/L', 'z = z - {0}*k/(2*L)*G(p)']\n"
                              "energy = '{0}*k*(k + 1)/(4*L)*gap(x) + norm(z - optimum)^2/2'\ndomain = 'all'",
                              factor));
  }

  std::string allowance(double factor) {
    const std::string problem = quadratic();
    return fmt::format("{}[noise]\nsigma = {}\n", problem, between(0.001, 1)) +
           method(fmt::format("update = ['p = (1 - theta)*x + theta*mirror(y)', 'y = y - a/S*G(p)', 'x = "
                              "p']\nallowance = 'a^2*dualnorm(G(p))^2/(2*S)/{}'",
                              factor));
  }

  int seed_;
  std::mt19937_64 random_;
  Index size_ = 0;
  double least_ = 0;
  double largest_ = 0;
};

}  // namespace

TEST_CASE("claims whose truth is known get their verdicts" * long_run) {
  int files = 0;
  for (const auto& file : std::filesystem::directory_iterator(SOURCE_FOLDER "/tests/claims")) {
    if (file.path().extension() != ".toml") continue;
    ++files;
    const std::string text(std::istreambuf_iterator<char>(std::ifstream(file.path()).rdbuf()), {});
    const Outcome outcome = verified(text);
    INFO(file.path().filename().string(), "\n", verdicts_text(outcome));
    if (file.path().filename().string().starts_with("true") || text.starts_with("# [class]")) {
      CHECK(outcome.status() == done);
    } else {
      CHECK((outcome.status() == violated ||
             (text.starts_with("# [limit]") && outcome.status() == inconclusive)));
    }
    check_counter_examples(outcome);
  }
  CHECK(files >= 58);
}

TEST_CASE("a tight claim holds, and is caught once a constant is 5% off" * long_run) {
  const char* wanted = std::getenv("MIRRORFLOW_PROBLEMS");
  const int count = wanted == nullptr ? 100 : std::stoi(wanted);
  int caught = 0;
  for (int seed = 0; seed < count; ++seed) {
    TightClaims claims(seed);
    INFO(claims.text(1));
    for (const auto& [name, verdict] : verified(claims.text(1)).verdicts) {
      check_status(verdict["decay"], Status::holds);
      check_status(verdict["search"], Status::holds);
    }
    const Outcome outcome = verified(claims.text(1.05));
    WARN(outcome.status() == violated);
    caught += outcome.status() == violated ? 1 : 0;
    check_counter_examples(outcome);
  }
  CHECK(100 * caught >= 95 * count);
  MESSAGE(caught, " of ", count, " were caught");
}

}  // namespace mirrorflow::testing
