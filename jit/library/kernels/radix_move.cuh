// The last third: moves each element of a tile to its place in the order of one digit, keeping the order of ties.
// The tile is first put in that order in shared memory, so that neighbouring threads write neighbouring addresses.
//
// Each output may be absent. The places travel with the elements, and are 0, 1, 2, … if absent. The last pass writes
// them as positions, the first `keep` of each row.

// The lanes of the warp that have the same digit as this one. Eight votes are quicker than __match_any_sync.
__device__ inline unsigned lanes_with(unsigned digit) {
  unsigned same = 0xffffffffu;
#pragma unroll
  for (int bit = 1; bit < Digits; bit *= 2) {
    const bool one = digit & bit;
    same &= __ballot_sync(0xffffffffu, one) ^ (one ? 0 : 0xffffffffu);
  }
  return same;
}

// How many elements with this digit the warp has seen before this lane's.
__device__ inline unsigned rank_in_warp(unsigned digit, unsigned (&seen)[Digits]) {
  const unsigned same = lanes_with(digit), lower = same & ((1u << threadIdx.x % 32) - 1), before = seen[digit];
  __syncwarp();
  if (lower == 0) seen[digit] = before + __popc(same);
  __syncwarp();
  return before + __popc(lower);
}

// If elements were __restrict__, the compiler would put each load off until its use, and wait for them one by one.
extern "C" __global__ void __launch_bounds__(Threads, sizeof(Key) == 4 ? 3 : 2)
radix_move(const Bits* elements, const Place* __restrict__ places, Bits* __restrict__ moved_elements,
           Place* __restrict__ moved_places, i64* __restrict__ positions, const Place* __restrict__ counts,
           const Place* __restrict__ totals, i64 n, i64 keep, i64 shift, i64 flip) {
  __shared__ union {
    Key elements[Tile];
    unsigned short origins[Tile];
  } ordered;
  __shared__ unsigned seen[Warps][Digits], tile_sums[Warps];
  __shared__ Place offsets[Digits], row_sums[Warps];
  const Window window(n);
  const i64 row = window.row * n;
  const int warp = threadIdx.x / 32, first = warp * 32 * Items + threadIdx.x % 32;

  // A warp takes a run of the tile, 32 elements at a time. Those past the end count as the last digit, so they stay last.
  Key mine[Items];
  unsigned slots[Items];  // the digit above bit 16; below it, the rank in the warp and later the place in the tile
#pragma unroll
  for (int i = 0; i < Items; i++) mine[i] = first + 32 * i < window.size ? elements[row + window.first + first + 32 * i] : 0;
  const i64 line = window.row * Digits + threadIdx.x;
  const Place in_row = totals[line], in_earlier_tiles = counts[line * window.tiles + window.tile];
#pragma unroll
  for (int w = 0; w < Warps; w++) seen[w][threadIdx.x] = 0;
  const Place start_in_row = sum_before_thread(in_row, row_sums) + in_earlier_tiles;  // its barrier covers the zeros
#pragma unroll
  for (int i = 0; i < Items; i++) {
    const unsigned digit = first + 32 * i < window.size ? digit_of(key_of(mine[i], flip), shift) : Digits - 1;
    slots[i] = digit << 16 | rank_in_warp(digit, seen[warp]);
  }
  __syncthreads();

  // Each thread turns one digit's counts into the places in the tile at which the warps' elements start.
  unsigned in_tile = 0;
#pragma unroll
  for (int w = 0; w < Warps; w++) in_tile += seen[w][threadIdx.x];
  unsigned start = sum_before_thread(in_tile, tile_sums);
  offsets[threadIdx.x] = start_in_row - start;
#pragma unroll
  for (int w = 0; w < Warps; w++) {
    const unsigned count = seen[w][threadIdx.x];
    seen[w][threadIdx.x] = start;
    start += count;
  }
  __syncthreads();

#pragma unroll
  for (int i = 0; i < Items; i++) {
    slots[i] = seen[warp][slots[i] >> 16] + (slots[i] & 0xffff);
    ordered.elements[slots[i]] = mine[i];
  }
  __syncthreads();

  Place targets[Items];
#pragma unroll
  for (int i = 0; i < Items; i++) {
    const int at = i * Threads + threadIdx.x;
    const Key element = ordered.elements[at];
    targets[i] = offsets[digit_of(key_of(element, flip), shift)] + at;
    if (moved_elements && at < window.size) moved_elements[row + targets[i]] = element;
  }
  if (!moved_places && !positions) return;

  __syncthreads();
#pragma unroll
  for (int i = 0; i < Items; i++) ordered.origins[slots[i]] = first + 32 * i;
  __syncthreads();
  Place carried[Items];
#pragma unroll
  for (int i = 0; i < Items; i++) {
    const int at = i * Threads + threadIdx.x;
    carried[i] = window.first + ordered.origins[at];
    if (places && at < window.size) carried[i] = places[row + carried[i]];
  }
#pragma unroll
  for (int i = 0; i < Items; i++) {
    if (i * Threads + threadIdx.x >= window.size) break;
    if (moved_places) moved_places[row + targets[i]] = carried[i];
    else if (targets[i] < keep) positions[window.row * keep + targets[i]] = carried[i];
  }
}
