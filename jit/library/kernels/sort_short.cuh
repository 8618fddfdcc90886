// Sorts rows that fit in a tile, as many at once as fit, with a bitonic network in shared memory. Each row is padded to
// a width of 2^log_width. The network is not stable, so ties are settled by where the elements started.
//
// It writes the first `keep` of each row: the elements if sorted is given, and otherwise their positions. If places is
// given, it holds the position that each element stands for.

__device__ inline void order_pair(Key* keys, unsigned short* origins, int low, int high) {
  const Key a = keys[low], b = keys[high];
  const unsigned short from_a = origins[low], from_b = origins[high];
  if (a < b || (a == b && from_a < from_b)) return;
  keys[low] = b, origins[low] = from_b;
  keys[high] = a, origins[high] = from_a;
}

extern "C" __global__ void __launch_bounds__(Threads)
sort_short(const Bits* __restrict__ elements, const Place* __restrict__ places, Bits* __restrict__ sorted,
           i64* __restrict__ positions, i64 rows, i64 n, i64 keep, i64 log_width, i64 block_rows, i64 flip) {
  __shared__ Key keys[Tile];
  __shared__ unsigned short origins[Tile];
  const i64 first = blockIdx.x * block_rows;
  const int shift = log_width, width = 1 << shift;
  const int size = (int)(rows - first < block_rows ? rows - first : block_rows) << shift;

#pragma unroll 4
  for (int i = threadIdx.x; i < size; i += Threads) {
    const int col = i & (width - 1);
    keys[i] = col < n ? key_of(elements[(first + (i >> shift)) * n + col], flip) : AllOnes;
    origins[i] = col;
  }
  __syncthreads();

  // A merge first pairs the two runs from their outer ends inward, so every run ascends.
  for (int run = 1; run < width; run *= 2) {
    for (int gap = run; gap > 0; gap /= 2) {
      const int partner = gap == run ? 2 * run - 1 : gap;
      for (int pair = threadIdx.x; pair < size / 2; pair += Threads) {
        const int low = 2 * pair - (pair & (gap - 1));
        order_pair(keys, origins, low, low ^ partner);
      }
      // While pairs are at most 32 apart, each warp keeps to its own elements.
      const int next_gap = gap > 1 ? gap / 2 : 2 * run;
      if (gap > 32 || next_gap > 32) __syncthreads();
      else __syncwarp();
    }
  }
  __syncthreads();

#pragma unroll 4
  for (int i = threadIdx.x; i < size; i += Threads) {
    const i64 row = first + (i >> shift), from = row * n + origins[i];
    const int col = i & (width - 1);
    if (col >= keep) continue;
    if (sorted) sorted[row * keep + col] = elements[from];
    else positions[row * keep + col] = places ? places[from] : origins[i];
  }
}
