//go:build !amd64

package fourier

func (s *pass) inVectors(int) bool { return false }

func (mirrorPass) inVectors() bool { return false }

func (Lines[C]) loadPairs([]complex128, int) int  { return 0 }
func (Lines[C]) storePairs([]complex128, int) int { return 0 }
