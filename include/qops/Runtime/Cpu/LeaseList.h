//===- LeaseList.h - Objects lent to one thread at a time -------*- C++ -*-===//

#ifndef QOPS_RUNTIME_CPU_LEASELIST_H
#define QOPS_RUNTIME_CPU_LEASELIST_H

#include <atomic>
#include <memory>
#include <utility>

namespace mlir::qops::runtime {

/// An object pool that grows to as many objects as were ever in use at once. It
/// is lock-free, so a `fork` at any moment leaves it usable.
template <typename T>
class LeaseList {
  struct Node {
    explicit Node(int threads) : object(threads) {}
    T object;
    std::atomic<bool> lent{true};
    Node *next = nullptr;
  };
  struct GiveBack {
    void operator()(T *) const {
      node->lent.store(false, std::memory_order_release);
    }
    Node *node;
  };

public:
  using Lease = std::unique_ptr<T, GiveBack>;

  LeaseList() = default;
  LeaseList(const LeaseList &) = delete;
  LeaseList &operator=(const LeaseList &) = delete;
  ~LeaseList() {
    for (Node *node = head.load(); node;)
      delete std::exchange(node, node->next);
  }

  /// An idle object for `threads` threads, or else a new one.
  Lease lease(int threads) {
    Node *node = head.load(std::memory_order_acquire);
    while (node && (node->object.getThreads() != threads ||
                    node->lent.exchange(true, std::memory_order_acquire)))
      node = node->next;
    if (!node) {
      node = new Node(threads);
      node->next = head.load();
      while (!head.compare_exchange_weak(node->next, node)) {
      }
    }
    return Lease(&node->object, GiveBack{node});
  }

  /// Forgets every object without destroying it.
  void abandon() { head.store(nullptr); }

private:
  std::atomic<Node *> head{nullptr};
};

} // namespace mlir::qops::runtime

#endif // QOPS_RUNTIME_CPU_LEASELIST_H
