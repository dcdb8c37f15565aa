// With LIBRARY, a stand-in for libtorch_cpu.so: two operators, their autograd nodes, and the engine's thread.
// Else a program that uses it. Each forward kernel takes 1 us, and each backward one 10 us.
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <thread>
#include <vector>

namespace at::_ops {
struct mul_Tensor { static void call(); };
struct view { static void call(); };
struct zero_ { static void call(); };
}
void run_backward();

#ifdef LIBRARY
#include "gpu.h"

const char* names[] = {"aten::mul", "aten::view", "aten::zero_"};
static thread_local uint64_t next_number;

namespace at {
namespace sequence_number { uint64_t peek() { return next_number; } }
struct RecordFunction { static uint64_t currentThreadId(); };
uint64_t RecordFunction::currentThreadId() { return 1; }
}

namespace torch::autograd {
struct Node : std::enable_shared_from_this<Node> {
  virtual ~Node() {}
  uint64_t sequence_number = next_number++, order = 0, has_parent = 0, thread = 1;
};
namespace generated {
struct MulBackward0 : Node {};
struct ViewBackward0 : Node {};
}
static thread_local std::shared_ptr<Node> current;
std::shared_ptr<Node> get_current_node() { return current; }
}

using namespace torch::autograd;
static std::vector<std::shared_ptr<Node>> tape;

void at::_ops::mul_Tensor::call() {
  if (!current) tape.push_back(std::make_shared<generated::MulBackward0>());
  launch(1, current ? 10000 : 1000);
}
void at::_ops::view::call() { tape.push_back(std::make_shared<generated::ViewBackward0>()); }
void at::_ops::zero_::call() { launch(1, 1000); }

void run_backward() {
  std::thread([] {
    for (; !tape.empty(); tape.pop_back()) {
      current = tape.back();
      at::_ops::mul_Tensor::call();
      if (current.use_count() != 2) abort();
    }
  }).join();
}
#else
#include <nvtx3/nvToolsExt.h>

void first_layer() { at::_ops::mul_Tensor::call(); }
void second_layer() { at::_ops::mul_Tensor::call(), at::_ops::mul_Tensor::call(); }
void reshape() { at::_ops::view::call(); }
void without_gradient() { at::_ops::zero_::call(); }

int main() {
  for (int step = 0; step < 2; step++) {
    first_layer(), second_layer(), reshape(), without_gradient();
    nvtxRangePushA("backward"), run_backward(), nvtxRangePop();
  }
}
#endif
