package sizes

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRounding(t *testing.T) {
	for n, want := range map[int]int{0: 0, 1: 1, 8: 1, 9: 2} {
		assert.Equal(t, want, CeilDiv(n, 8), n)
		assert.Equal(t, 8*want, RoundUp(n, 8), n)
	}
}

func TestBytes(t *testing.T) {
	for n, want := range map[int]string{0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", 1023 << 20: "1023 MiB", 1 << 62: "4 EiB"} {
		assert.Equal(t, want, Bytes(n))
	}
}
