// Package cuda binds the CUDA driver and cuBLAS. It is not API.
package cuda

// A Version is a release of CUDA, as the driver numbers them: 12040 is 12.4.
type Version int
