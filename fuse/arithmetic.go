package fuse

import "math/bits"

func clampInt(x, lowest, highest int) int { return max(lowest, min(x, highest)) }
func floorPow2(x int) int                 { return 1 << (bits.Len(uint(max(x, 1))) - 1) }
func ceilPow2(x int) int                  { return 1 << bits.Len(uint(max(x, 1)-1)) }
