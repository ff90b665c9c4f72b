// Calls that overlap, as in a server: the threads share the model, and each has its own workspace.
#include <array>
#include <future>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "example.h"

namespace {

constexpr int kThreads = 4, kCallsOfEach = 16;

using Image = std::array<uint8_t, SIDE * SIDE>;
using Logits = std::array<float, CLASSES>;

class Classifier {
 public:
  explicit Classifier(const fleetc_model &model) : signature_(model.signatures[0]) {
    size_t bytes = 0;
    check(signature_.plan(&input_, &output_, 1, &bytes));
    workspace_.resize(bytes / sizeof(Line));
  }

  Logits operator()(const Image &image) {
    Logits logits;
    input_.data = const_cast<uint8_t *>(image.data());  // An input is only read.
    output_.data = logits.data();
    check(signature_.run(&input_, &output_, workspace_.data(), workspace_.size() * sizeof(Line),
                         nullptr, nullptr));
    return logits;
  }

 private:
  struct alignas(FLEETC_WORKSPACE_ALIGNMENT) Line {
    char bytes[FLEETC_WORKSPACE_ALIGNMENT];
  };

  static void check(int32_t status) {
    if (status != FLEETC_OK) throw std::runtime_error("status " + std::to_string(status));
  }

  const fleetc_signature &signature_;
  fleetc_tensor input_{nullptr, FLEETC_U8, 4, {1, 1, SIDE, SIDE}}, output_{};
  std::vector<Line> workspace_;
};

int serve(const fleetc_model *model) {
  Classifier classify(*model);
  Image image;
  draw_trousers(image.data());
  int trousers = 0;
  for (int i = 0; i < kCallsOfEach; i++) trousers += is_trousers(classify(image).data());
  return trousers;
}

}  // namespace

int main(int argc, char **argv) {
  const fleetc_model *model = open_model(argc, argv);
  std::array<std::future<int>, kThreads> threads;
  for (auto &thread : threads) thread = std::async(std::launch::async, serve, model);
  int trousers = 0;
  for (auto &thread : threads) trousers += thread.get();
  std::cout << model->target << ": " << trousers << " of " << kThreads * kCallsOfEach
            << " are trousers\n";
}
