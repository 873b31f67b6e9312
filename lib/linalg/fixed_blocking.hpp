#pragma once

namespace mirrorflow {

/// Eigen blocks its matrix products and factorizations by the cache sizes that it detects, which would tie
/// the last bits to the machine. While one of these lives, on any thread, it uses fixed sizes instead. They
/// are global to the program, so the last one to end puts the program's own back.
class FixedBlocking {
 public:
  FixedBlocking();
  ~FixedBlocking();
  FixedBlocking(const FixedBlocking&) = delete;
  FixedBlocking& operator=(const FixedBlocking&) = delete;
};

}  // namespace mirrorflow
