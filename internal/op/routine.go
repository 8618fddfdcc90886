package op

// A Routine is work that does not fuse. Each acts on the last axis or two; the axes before those are a batch.
type Routine uint8

// The routines. The last three take f32 or f64, and give inf or NaN for a singular or indefinite matrix.
const (
	Sort     Routine = iota // (…, n) → (…, n): ascending, stable, NaN last, -0 equal to +0
	ArgSort                 // (…, n) → i64 (…, n): the positions in that order
	TopK                    // (…, n) → i64 (…, k): the positions of the k greatest, NaN greatest of all, ties by position
	Solve                   // (…, n, n), (…, n, k) → (…, n, k)
	Cholesky                // (…, n, n) → (…, n, n): the lower factor, from the lower triangle
	LogDet                  // (…, n, n) → (…, 2): the determinant's sign, and the log of its magnitude
)

func (r Routine) String() string {
	return [...]string{"sort", "argsort", "topk", "solve", "cholesky", "logdet"}[r]
}

// OnHost reports whether the routine runs on the host even when its operands are on a GPU.
func (r Routine) OnHost() bool { return r >= Solve }
