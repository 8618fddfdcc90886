package fuse

import "math/bits"

func ceilDiv(a, b int) int                { return (a + b - 1) / b }
func roundUp(a, b int) int                { return ceilDiv(a, b) * b }
func clampInt(x, lowest, highest int) int { return max(lowest, min(x, highest)) }
func floorPow2(x int) int                 { return 1 << (bits.Len(uint(max(x, 1))) - 1) }
func ceilPow2(x int) int                  { return 1 << bits.Len(uint(max(x, 1)-1)) }
