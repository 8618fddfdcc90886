package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/engine"
	"github.com/tdsl/tdsl/internal/files"
	"github.com/tdsl/tdsl/lang"
	"github.com/tdsl/tdsl/runtime"
)

var fencedBlock = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```")

// TestDocs runs the blocks marked tdsl, as tdsl eval would, in one session a page. One marked "tdsl error" must fail.
// If the next block is marked output, it must be what was printed, or the error; ... in it stands for any text.
func TestDocs(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	readme, _ := filepath.Glob("../../README.md")
	for _, page := range append(pages, readme...) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			text, err := os.ReadFile(page)
			require.NoError(t, err)
			runPage(t, strings.ReplaceAll(string(text), "\r\n", "\n"))
		})
	}
}

func runPage(t *testing.T, page string) {
	t.Chdir(t.TempDir())
	t.Setenv("TDSL_CACHE", t.TempDir())
	e, err := engine.Open(runtime.Options{Device: "cpu"})
	require.NoError(t, err)
	defer e.Close()
	var output strings.Builder
	session := lang.New(e, lang.Options{Output: &output, Files: files.Host, Builtins: pictureBuiltins, DeviceName: "cpu"})
	defer session.Close()

	blocks := fencedBlock.FindAllStringSubmatch(page, -1)
	for i, block := range blocks {
		kind, code := block[1], block[2]
		if kind != "tdsl" && kind != "tdsl error" {
			continue
		}
		output.Reset()
		_, err := session.Eval(t.Context(), "example.tdsl", code)
		if kind == "tdsl" {
			require.NoError(t, err, code)
		} else {
			var failure *lang.Error
			require.ErrorAs(t, err, &failure, code)
			output.WriteString(failure.Report())
		}
		if i+1 < len(blocks) && blocks[i+1][1] == "output" {
			want, got := strings.TrimSpace(blocks[i+1][2]), strings.TrimSpace(output.String())
			pattern := strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`, ".*")
			if !regexp.MustCompile("(?s)^" + pattern + "$").MatchString(got) {
				assert.Equal(t, want, got, code)
			}
		}
	}
}
