#include <mirrorflow/lib/tile.hpp>

#include <deque>

namespace mirrorflow {

namespace {

struct Buffer {
  Vector memory;
  Buffer* below = nullptr;
  Buffer* above = nullptr;
};

/// The next free buffer. A plain pointer, since a thread-local with a constructor is checked at every use.
thread_local Buffer* free_buffer = nullptr;

[[gnu::noinline]] void make_room(Index size) {
  thread_local std::deque<Buffer> buffers;
  if (free_buffer == nullptr) free_buffer = &buffers.emplace_back();
  if (free_buffer->above == nullptr) free_buffer->above = &buffers.emplace_back(Buffer{{}, free_buffer});
  if (free_buffer->memory.size() < size) free_buffer->memory = Vector(size);
}

double* borrow(Index size) {
  Buffer*& top = free_buffer;
  if (top == nullptr || top->above == nullptr || top->memory.size() < size) make_room(size);
  double* memory = top->memory.data();
  top = top->above;
  return memory;
}

}  // namespace

Tile repeated(const Vector& point, Index width) { return point.transpose().array().replicate(width, 1); }

Scratch::Scratch(Index width, Index components) : TileOut(borrow(width * components), width, components) {}

Scratch::~Scratch() { free_buffer = free_buffer->below; }

}  // namespace mirrorflow
