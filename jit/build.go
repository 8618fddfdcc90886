package jit

import (
	"context"

	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/jit/cudac"
)

// A Build is one kernel on its way to machine code. Unless a batch has taken it on, it is compiled when it is loaded.
type Build struct {
	Entry string // the kernel's name in its image

	images              *Images
	kernel              *kernel.Kernel // nil if it was not generated, or the cache has it
	length              int
	source              string
	optimised, baseline *unit
}

// Generated gives the Build of one of the fuser's kernels. Its source has none of the user's names, so that the cache
// knows it in any program.
func (m *Images) Generated(k *kernel.Kernel) *Build {
	k = k.Anonymous()
	b := m.Written(m.dialect.Source(k), k.Name)
	if !m.disk.Has(m.tool.key(b.source)) {
		b.kernel, b.length = k, cudac.Length(k)
	}
	return b
}

// Written gives the Build of a kernel whose source is a translation unit of its own.
func (m *Images) Written(source, entry string) *Build {
	return &Build{Entry: entry, images: m, source: source}
}

// Load hands the optimised image to load. If a batch failed to make it, the kernel is compiled alone, so that any error
// is its own.
func (b *Build) Load(load func(image []byte) error) error {
	if u := b.optimised; u != nil {
		if <-u.done; u.image != nil {
			return load(u.image)
		}
	}
	return b.images.Compile(b.source, load)
}

// Await returns when Load would not have to wait for a batch, or fails when a context ends.
func (b *Build) Await(ctx context.Context) error {
	if !b.IsPending() {
		return nil
	}
	select {
	case <-b.optimised.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// IsPending reports whether a batch is still at work on the optimised image.
func (b *Build) IsPending() bool { return b.optimised != nil && !b.optimised.isDone() }

// Baseline waits for the kernel's baseline image. It gives nil if there is none, or if the optimised one comes first.
func (b *Build) Baseline() []byte {
	if b.baseline == nil {
		return nil
	}
	select {
	case <-b.baseline.done:
		if b.IsPending() {
			return b.baseline.image
		}
	case <-b.optimised.done:
	}
	return nil
}
