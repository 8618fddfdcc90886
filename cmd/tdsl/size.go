package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// A byteSize is a number of bytes, written like 512M, 1.5GiB or 2GB.
type byteSize int

const prefixes = "KMGT"

// UnmarshalText reads K and KiB as 1024 and kB as 1000, as GNU's tools do.
func (s *byteSize) UnmarshalText(text []byte) error {
	upper := strings.ToUpper(string(text))
	number := strings.TrimRight(upper, prefixes+"IB")
	units := map[string]float64{"": 1, "B": 1}
	for i, prefix := range strings.Split(prefixes, "") {
		binary := math.Pow(1024, float64(i+1))
		units[prefix], units[prefix+"I"], units[prefix+"IB"], units[prefix+"B"] = binary, binary, binary, math.Pow(1000, float64(i+1))
	}
	count, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	bytes := count * units[upper[len(number):]]
	if err != nil || !(bytes >= 1 && bytes < 1<<62) {
		return fmt.Errorf("%q is not a size such as 512MiB or 2GB", text)
	}
	*s = byteSize(bytes)
	return nil
}

// brief rounds a duration to three digits.
func brief(d time.Duration) string {
	unit := time.Nanosecond
	for d >= 1000*unit && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit).String()
}

// counted gives "1 kernel" or "2 kernels".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
