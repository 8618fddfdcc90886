package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl"
)

func TestSearch(t *testing.T) {
	path := filepath.Join(t.TempDir(), "table.csv")
	require.NoError(t, os.WriteFile(path, []byte("1,0\n0,2\n3,4\n-1,0\n"), 0o600))
	engine, err := tdsl.Open(tdsl.Options{})
	require.NoError(t, err)
	defer engine.Close()
	s, err := newService(t.Context(), engine, path)
	require.NoError(t, err)
	post := func(body string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		s.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/search", strings.NewReader(body)))
		return response
	}

	for body, want := range map[string]answer{
		`{"vector": [4, 3], "count": 2}`:  {[]int{2, 0}, []float32{0.96, 0.8}},
		`{"vector": [-1, 0], "count": 2}`: {[]int{3, 1}, []float32{1, 0}},
		`{"vector": [3, 4]}`:              {[]int{2, 1, 0, 3}, []float32{1, 0.8, 0.6, -0.6}},
	} {
		var got answer
		require.NoError(t, json.Unmarshal(post(body).Body.Bytes(), &got))
		require.Equal(t, want.Rows, got.Rows)
		require.InDeltaSlice(t, want.Scores, got.Scores, 1e-6)
	}
	for _, body := range []string{`{`, `{"vector": [1, 2, 3]}`, `{"vector": [1, 2], "count": 0}`} {
		require.Equal(t, http.StatusBadRequest, post(body).Code, body)
	}
}
