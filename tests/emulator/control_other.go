//go:build !linux

package emulator

func controls() controlFunctions { panic(ErrUnavailable) }
