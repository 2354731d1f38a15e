// One race with windows of several widths: a kernel on stream 1 reads a word, the host pauses as it
// would for a garbage collection, and stream 2 overwrites the word. It writes a row of results to
// the file that it is given.

#include <chrono>
#include <cstdio>

namespace {

using Clock = std::chrono::steady_clock;
constexpr int kRounds = 20;

__global__ void load(int* to, const int* from) { *to = *from; }
__global__ void store(int* to, int value) { *to = value; }

}  // namespace

int main(int count, char** arguments) {
  int* words = nullptr;
  std::FILE* row = count == 2 ? std::fopen(arguments[1], "w") : nullptr;
  if (row == nullptr || cudaMalloc(&words, 2 * sizeof(int)) != cudaSuccess) {
    std::fputs("this needs a GPU and a file to write\n", stderr);
    return 2;
  }
  cudaStream_t reader = nullptr;
  cudaStream_t writer = nullptr;
  cudaStreamCreateWithFlags(&reader, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&writer, cudaStreamNonBlocking);
  load<<<1, 1, 0, reader>>>(words + 1, words);
  cudaDeviceSynchronize();

  bool any_wrong = false;
  for (const int pause : {50, 1000, 10'000}) {
    int wrong = 0;
    const Clock::time_point start = Clock::now();
    for (int round = 0; round < kRounds; ++round) {
      store<<<1, 1, 0, writer>>>(words, 1);
      cudaStreamSynchronize(writer);
      load<<<1, 1, 0, reader>>>(words + 1, words);
      for (const auto end = Clock::now() + std::chrono::microseconds(pause); Clock::now() < end;) {
      }
      store<<<1, 1, 0, writer>>>(words, 0);
      cudaDeviceSynchronize();
      int seen = 0;
      cudaMemcpy(&seen, words + 1, sizeof seen, cudaMemcpyDeviceToHost);
      wrong += seen != 1;
    }
    const std::chrono::duration<double, std::milli> time = Clock::now() - start;
    std::fprintf(row, " %d/%d, %.2f ms |", wrong, kRounds, time.count() / kRounds);
    any_wrong |= wrong > 0;
  }
  return any_wrong ? 1 : 0;
}
