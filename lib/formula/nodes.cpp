#include <mirrorflow/lib/formula/nodes.hpp>

#include <boost/container_hash/hash.hpp>

#include <bit>
#include <mutex>
#include <unordered_map>

namespace mirrorflow {
namespace {

struct NodeHash {
  std::size_t operator()(const Node* node) const {
    auto hash = static_cast<std::size_t>(node->op);
    boost::hash_combine(hash, std::bit_cast<std::uint64_t>(node->value));
    boost::hash_combine(hash, node->variable.tile);
    boost::hash_combine(hash, node->variable.index);
    boost::hash_combine(hash, node->function.get());
    for (const Expression& argument : node->arguments) boost::hash_combine(hash, &*argument);
    return hash;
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
