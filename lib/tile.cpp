#include <mirrorflow/lib/tile.hpp>

#include <vector>

namespace mirrorflow {

namespace {

struct ScratchStack {
  std::vector<Vector> buffers;
  std::size_t used = 0;
};

thread_local ScratchStack scratch_stack;

double* borrow(Index size) {
  ScratchStack& stack = scratch_stack;
  if (stack.used == stack.buffers.size()) stack.buffers.emplace_back();
  Vector& buffer = stack.buffers[stack.used];
  if (buffer.size() < size) buffer = Vector(size);
  ++stack.used;
  return buffer.data();
}

}  // namespace

Tile repeated(const Vector& point, Index width) { return point.transpose().array().replicate(width, 1); }

Scratch::Scratch(Index width, Index components) : TileOut(borrow(width * components), width, components) {}

Scratch::~Scratch() { --scratch_stack.used; }

}  // namespace mirrorflow
