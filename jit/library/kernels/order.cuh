// What the sorting kernels share. They move elements as they are, so that -0 and each NaN keep their bits, and order
// them by a key that they compute on the way.
//
// Given: Bits, an element as an unsigned integer; Key, as wide but of 32 bits at least; Place, which can count a row;
// SignBit and Infinity, 0 for a type that lacks them; Threads, one for each value of a digit; Tile.

constexpr int Digits = 256, Warps = Threads / 32, Items = Tile / Threads;
constexpr Key AllOnes = (Bits)~0ull;
static_assert(Threads == Digits, "a thread looks after each digit");

// Keys ascend as elements do, with -0 equal to +0 and every NaN last. A flip of all ones reverses the order.
__device__ inline Key key_of(Key bits, Key flip) {
  Key key = bits ^ SignBit;
  if (Infinity) {
    const Key magnitude = bits & ~SignBit;
    key = bits & SignBit ? SignBit - magnitude : key;
    key = magnitude > Infinity ? AllOnes : key;
  }
  return (key ^ flip) & AllOnes;
}

__device__ inline unsigned digit_of(Key key, int shift) { return (unsigned)(key >> shift) % Digits; }

// The tile of a row that this block works on.
struct Window {
  i64 row, tile, tiles, first;
  int size;

  __device__ explicit Window(i64 n) {
    tiles = (n + Tile - 1) / Tile;
    row = blockIdx.x / (unsigned)tiles;
    tile = blockIdx.x % (unsigned)tiles;
    first = tile * Tile;
    size = n - first < Tile ? n - first : Tile;
  }
};

// The sum of x over this lane and those before it.
template <class T> __device__ inline T sum_through_lane(T x) {
#pragma unroll
  for (int gap = 1; gap < 32; gap *= 2) {
    const T before = __shfl_up_sync(0xffffffffu, x, gap);
    if (threadIdx.x % 32 >= gap) x += before;
  }
  return x;
}

// The sum of x over the threads before this one. A barrier must pass before totals is used again.
template <class T> __device__ inline T sum_before_thread(T x, T (&totals)[Warps]) {
  T sum = sum_through_lane(x);
  if (threadIdx.x % 32 == 31) totals[threadIdx.x / 32] = sum;
  __syncthreads();
#pragma unroll
  for (int warp = 0; warp < Warps - 1; warp++) sum += warp < threadIdx.x / 32 ? totals[warp] : 0;
  return sum - x;
}
