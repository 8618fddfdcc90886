// The first third of a pass of the radix sort: counts each digit in each tile, into counts[row, digit, tile].

extern "C" __global__ void __launch_bounds__(Threads)
radix_count(const Bits* __restrict__ elements, Place* __restrict__ counts, i64 n, i64 shift, i64 flip) {
  __shared__ unsigned tally[Digits];
  const Window window(n);
  const int thread = threadIdx.x;
  elements += window.row * n + window.first;
  Key mine[Items];
#pragma unroll
  for (int i = 0; i < Items; i++) mine[i] = i * Threads + thread < window.size ? elements[i * Threads + thread] : 0;
  tally[thread] = 0;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < Items; i++) {
    if (i * Threads + thread < window.size) atomicAdd(&tally[digit_of(key_of(mine[i], flip), shift)], 1u);
  }
  __syncthreads();
  counts[(window.row * Digits + thread) * window.tiles + window.tile] = tally[thread];
}
