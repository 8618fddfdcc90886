// The second third: replaces each count with the sum of those of the earlier tiles, and writes totals[row, digit].
// A warp takes one digit of one row.

extern "C" __global__ void __launch_bounds__(Threads) radix_scan(Place* __restrict__ counts, Place* __restrict__ totals, i64 tiles) {
  constexpr int Run = 8;  // of neighbouring tiles, for each lane
  const i64 line = (i64)blockIdx.x * Warps + threadIdx.x / 32;
  counts += line * tiles;
  Place total = 0;
  for (i64 done = 0; done < tiles; done += 32 * Run) {
    const i64 first = done + threadIdx.x % 32 * Run;
    Place mine[Run], sum = 0;
#pragma unroll
    for (int i = 0; i < Run; i++) sum += mine[i] = first + i < tiles ? counts[first + i] : 0;
    const Place through = total + sum_through_lane(sum);
    Place before = through - sum;
#pragma unroll
    for (int i = 0; i < Run; before += mine[i++]) {
      if (first + i < tiles) counts[first + i] = before;
    }
    total = __shfl_sync(0xffffffffu, through, 31);
  }
  if (threadIdx.x % 32 == 0) totals[line] = total;
}
