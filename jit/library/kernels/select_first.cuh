// Keeps, of each tile, the k elements that would sort first, and leaves them in their old order, with their places.
// The first k of a row are among them. A row of the result has `survivors` elements: k for each tile, or all of a
// last tile that is smaller.
//
// The key of the k-th is found a digit at a time, from the top, by counting the keys that agree with it so far.

extern "C" __global__ void __launch_bounds__(Threads)
select_first(const Bits* __restrict__ elements, const Place* __restrict__ places, Bits* __restrict__ kept_elements,
             Place* __restrict__ kept_places, i64 n, i64 k, i64 survivors, i64 flip) {
  __shared__ unsigned tally[Digits], sums[Warps], chosen_digit, still_wanted;
  const Window window(n);
  const int count = window.size - (int)threadIdx.x * Items;  // this thread has min(count, Items) neighbouring elements
  const i64 first = window.first + threadIdx.x * Items, from = window.row * n + first;
  Key keys[Items];
#pragma unroll
  for (int i = 0; i < Items; i++) keys[i] = key_of(i < count ? elements[from + i] : 0, flip);

  Key last = 0, known = 0;  // the k-th key, and the mask of its digits that have been found
  unsigned wanted = k < window.size ? k : window.size;  // of the keys that agree with those
  for (int shift = 8 * sizeof(Bits) - 8; shift >= 0; shift -= 8) {
    tally[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Items; i++) {
      if (i < count && (keys[i] & known) == last) atomicAdd(&tally[digit_of(keys[i], shift)], 1u);
    }
    __syncthreads();
    const unsigned here = tally[threadIdx.x], before = sum_before_thread(here, sums);
    if (before < wanted && wanted <= before + here) chosen_digit = threadIdx.x, still_wanted = wanted - before;
    __syncthreads();
    last |= (Key)chosen_digit << shift;
    known |= (Key)(Digits - 1) << shift;
    wanted = still_wanted;
  }

  // Every lesser key survives, and the first `wanted` of the equal ones. One sum counts both kinds, in its two halves.
  unsigned both = 0;
#pragma unroll
  for (int i = 0; i < Items; i++) both += i >= count ? 0 : keys[i] < last ? 1 << 16 : keys[i] == last;
  both = sum_before_thread(both, sums);
  unsigned equal = both & 0xffff;
  i64 to = window.row * survivors + window.tile * k + (both >> 16) + (equal < wanted ? equal : wanted);
#pragma unroll
  for (int i = 0; i < Items; i++) {
    if (i >= count || keys[i] > last || (keys[i] == last && equal++ >= wanted)) continue;
    kept_elements[to] = elements[from + i];
    kept_places[to++] = places ? places[from + i] : first + i;
  }
}
