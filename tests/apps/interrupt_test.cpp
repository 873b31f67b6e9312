#include "support.hpp"
#include <mirrorflow/apps/data/delimited.hpp>
#include <mirrorflow/apps/data/libsvm.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <thread>

namespace mirrorflow::testing {

TEST_CASE("a request to stop reaches the readers, the decompositions and the helpers of one thread only") {
  std::string rows;
  for (int k = 0; k < 100; ++k) rows += "0.5,1.5\n";
  StopFlag flag = false;
  {
    const StopScope scope(&flag);
    parallel_for(64, [&](std::size_t) {
      if (StopScope::current() != &flag) throw std::logic_error("a helper does not heed the flag");
    });
    flag = true;
    CHECK_THROWS_AS(read_numbers(rows, "data"), Stopped);
    CHECK_THROWS_AS(parse_libsvm("1 1:2\n", "data"), Stopped);
    CHECK_THROWS_AS(eigenvalues(Matrix::Ones(9, 9)), Stopped);
    std::thread([] { CHECK_NOTHROW(stop_if_interrupted()); }).join();
  }
  CHECK(read_numbers(rows, "data").rows() == 100);
}

}  // namespace mirrorflow::testing
