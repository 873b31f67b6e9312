#include <mirrorflow/lib/formula/nodes.hpp>

#include <bit>
#include <mutex>
#include <unordered_map>

namespace mirrorflow {
namespace {

struct NodeHash {
  std::size_t operator()(const Node* node) const {
    auto hash = static_cast<std::uint64_t>(node->op);
    const auto add = [&hash](auto word) {
      hash = (std::rotl(hash, 29) ^ std::bit_cast<std::uint64_t>(word)) * 0x9e3779b97f4a7c15;
    };
    add(node->value);
    add(node->variable.index * 16 + node->variable.tile);
    add(node->function.get());
    for (const Expression& argument : node->arguments) add(&*argument);
    return hash ^ (hash >> 32);
  }
};

struct NodesEqual {
  bool operator()(const Node* a, const Node* b) const { return *a == *b; }
};

struct LivingNodes {
  std::mutex mutex;
  std::unordered_map<const Node*, std::weak_ptr<const Node>, NodeHash, NodesEqual> nodes;
};

/// Never destroyed, since static formulas may outlive it.
LivingNodes& living_nodes() {
  static auto* const living = new LivingNodes;
  return *living;
}

void forget_node(const Node* node) {
  {
    LivingNodes& living = living_nodes();
    const std::scoped_lock lock(living.mutex);
    // Another thread may have made its successor already.
    const auto found = living.nodes.find(node);
    if (found != living.nodes.end() && found->first == node) living.nodes.erase(found);
  }
  delete node;
}

}  // namespace

bool Node::operator==(const Node& other) const {
  return op == other.op && std::bit_cast<std::uint64_t>(value) == std::bit_cast<std::uint64_t>(other.value) &&
         variable == other.variable && components == other.components && function == other.function &&
         arguments == other.arguments && name == other.name;
}

std::shared_ptr<const Node> shared_node(Node node) {
  LivingNodes& living = living_nodes();
  std::unique_lock lock(living.mutex);
  if (const auto found = living.nodes.find(&node); found != living.nodes.end()) {
    if (auto alive = found->second.lock()) return alive;
    living.nodes.erase(found);
  }
  std::shared_ptr<const Node> made(new Node(std::move(node)), forget_node);
  living.nodes.emplace(made.get(), made);
  return made;
}

}  // namespace mirrorflow
