package tests

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/reference"
	"github.com/tdsl/tdsl/lang"
	"github.com/tdsl/tdsl/runtime"
	"github.com/tdsl/tdsl/tests/generate"
)

// TestStagingALoopChangesNothing compares scripts with the same scripts run turn by turn on the reference.
// Scripts with floats are staged on the reference too, which takes none of the freedoms of arithmetic.
func TestStagingALoopChangesNothing(t *testing.T) {
	backends := []*loopCounter{{Backend: open(t, runtime.Options{})}, {Backend: reference.New()}}
	inShards(t, shards/2, func(t *rapid.T, salt uint64) {
		script := generate.Scripts(salt, salt%2 == 1).Draw(t, "script")
		want := outcome(reference.New(), script, true)
		require.Equal(t, want, outcome(backends[salt%2], script, false), script)
	})
	for _, b := range backends {
		assert.NotZero(t, b.loops.Load(), "no loop was staged")
		assert.Zero(t, b.Stats().LiveBytes, "bytes still held")
	}
}

// outcome is what a script prints, or else its error. Of several bad indices, any may be the one that is reported.
func outcome(b backend.Backend, script string, turnByTurn bool) string {
	var output strings.Builder
	session := lang.New(b, lang.Options{Output: &output, TurnByTurn: turnByTurn})
	defer session.Close()
	if err := session.Run(context.Background(), "script.tdsl", script); err != nil {
		return indexValue.ReplaceAllString(err.Error(), "index")
	}
	return output.String()
}

var indexValue = regexp.MustCompile(`index -?\d+`)

type loopCounter struct {
	backend.Backend
	loops atomic.Int64
}

func (b *loopCounter) Run(ctx context.Context, job backend.Job) ([]backend.Buffer, error) {
	if slices.ContainsFunc(graph.Order(job.Outputs, nil), func(n *graph.Node) bool { return n.Kind == graph.Loop }) {
		b.loops.Add(1)
	}
	return b.Backend.Run(ctx, job)
}
