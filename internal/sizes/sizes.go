// Package sizes divides and spells counts of elements and of bytes.
package sizes

import (
	"fmt"
	"math/bits"
)

// CeilDiv is the number of pieces of some size that cover n.
func CeilDiv(n, size int) int { return (n + size - 1) / size }

// RoundUp is the least multiple of step that is at least n.
func RoundUp(n, step int) int { return CeilDiv(n, step) * step }

// Bytes spells a number of bytes to four digits: 1023 B, 1.5 KiB, 79.18 GiB.
func Bytes(n int) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	power := (bits.Len(uint(n)) - 1) / 10
	return fmt.Sprintf("%.4g %ciB", float64(n)/float64(int(1)<<(10*power)), "KMGTPE"[power-1])
}
