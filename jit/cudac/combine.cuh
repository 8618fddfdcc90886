// Combining the partial results of the threads that share a row. Each does so in a fixed order, and every thread of
// the block must take part.

// Sum: a monoid.
struct Sum {
  __device__ static float of(float a, float b) { return a + b; }
  __device__ static double of(double a, double b) { return a + b; }
  template <class T> __device__ static T of(T a, T b) { return wrap_add(a, b); }
};

// Prod: a monoid.
struct Prod {
  __device__ static float of(float a, float b) { return a * b; }
  __device__ static double of(double a, double b) { return a * b; }
  template <class T> __device__ static T of(T a, T b) { return wrap_mul(a, b); }
};

// Max: a monoid.
struct Max {
  template <class T> __device__ static T of(T a, T b) { return maximum(a, b); }
};

// Min: a monoid.
struct Min {
  template <class T> __device__ static T of(T a, T b) { return minimum(a, b); }
};

// warp_combine: over the threads of a warp whose numbers differ only in the bits from Low up to High. All get the result.
template <class M, int Low, int High, class T> __device__ inline T warp_combine(T x) {
#pragma unroll
  for (int bit = Low; bit < High; bit *= 2) x = M::of(x, (T)__shfl_xor_sync(0xffffffffu, +x, bit));
  return x;
}

// warps_combine: over the results that Warps warps have left in shared memory.
template <class M, int Warps, class T> __device__ inline T warps_combine(const T (&partial)[Warps]) {
  T x = partial[threadIdx.x % (Warps < 32 ? Warps : 32)];
#pragma unroll
  for (int i = 32; i < Warps; i += 32) x = M::of(x, partial[i + threadIdx.x % 32]);
  return warp_combine<M, 1, (Warps < 32 ? Warps : 32)>(x);
}

// columns_combine: the same where neighbouring threads have different rows. It leaves the results in the first line.
template <class M, int Threads, int Warps, int Rows, class T> __device__ inline void columns_combine(T (&partial)[Warps][Rows]) {
#pragma unroll
  for (int i = 0, row = threadIdx.x; i < Rows; i += Threads, row += Threads) {
    if (row >= Rows) break;
    T x = partial[0][row];
#pragma unroll
    for (int warp = 1; warp < Warps; warp++) x = M::of(x, partial[warp][row]);
    partial[0][row] = x;
  }
}

// prefix_combine: replaces each item's total with that of everything before it in the row: earlier items, then earlier
// threads. Threads threads share the row, and partial has an element for each item of each of their warps.
// It returns the total of them all.
template <class M, int Threads, int Items, class T> __device__ inline T prefix_combine(T (&x)[Items], T identity, T* partial) {
  constexpr int Width = Threads < 32 ? Threads : 32, Warps = Threads / Width;
  const int lane = threadIdx.x % Width, warp = threadIdx.x % Threads / Width;
#pragma unroll
  for (int item = 0; item < Items; item++) {
#pragma unroll
    for (int gap = 1; gap < Width; gap *= 2) {
      const T before = __shfl_up_sync(0xffffffffu, +x[item], gap);
      if (lane >= gap) x[item] = M::of(before, x[item]);
    }
    if (lane == Width - 1) partial[item * Warps + warp] = x[item];
    const T before = __shfl_up_sync(0xffffffffu, +x[item], 1);
    x[item] = lane > 0 ? before : identity;
  }
  __syncthreads();
  T total = identity;
#pragma unroll
  for (int item = 0; item < Items; item++) {
    T before = total;
#pragma unroll
    for (int other = 0; other < Warps; other++) {
      before = other == warp ? total : before;
      total = M::of(total, partial[item * Warps + other]);
    }
    x[item] = M::of(before, x[item]);
  }
  return total;
}

// prefix_chain: starts a chunk's prefixes from the total of the chunks before it, and then adds its own total to that.
template <class M, class T, int Items, class Wide> __device__ inline void prefix_chain(T (&x)[Items], Wide& chain, T total) {
#pragma unroll
  for (int item = 0; item < Items; item++) x[item] = M::of((T)chain, x[item]);
  chain = M::of(chain, (Wide)total);
}
