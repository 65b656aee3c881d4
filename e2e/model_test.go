//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// mockModel speaks the Gemini API on loopback. It calls one tool if that is offered, and then ends the session.
type mockModel struct {
	*httptest.Server
	tool, answer string

	mu       sync.Mutex
	offered  []string
	answered bool
}

func newMockModel(t *testing.T, tool, answer string) *mockModel {
	m := &mockModel{tool: tool, answer: answer}
	m.Server = httptest.NewServer(m)
	t.Cleanup(m.Close)
	return m
}

func (m *mockModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Tools []struct{ FunctionDeclarations []struct{ Name string } }
	}
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &request) // any other request offers no tool
	m.mu.Lock()
	defer m.mu.Unlock()
	m.answered = m.answered || bytes.Contains(body, []byte(m.answer))
	part := `{"text": "done"}`
	for _, tools := range request.Tools {
		for _, tool := range tools.FunctionDeclarations {
			if strings.HasPrefix(tool.Name, "mcp_") && !slices.Contains(m.offered, tool.Name) {
				m.offered = append(m.offered, tool.Name)
			}
			if tool.Name == m.tool && !bytes.Contains(body, []byte(`"functionResponse"`)) {
				part = fmt.Sprintf(`{"functionCall": {"name": %q, "args": {}}}`, m.tool)
			}
		}
	}
	response := `{"candidates": [{"content": {"role": "model", "parts": [` + part + `]}, "finishReason": "STOP"}]}`
	if r.URL.Query().Get("alt") == "sse" {
		response = "data: " + response + "\n\n"
	}
	_, _ = io.WriteString(w, response)
}

// lastSession returns the servers' tools that were offered since it was last called, and whether the answer came.
func (m *mockModel) lastSession() (offered []string, answered bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	offered, answered, m.offered, m.answered = m.offered, m.answered, nil, false
	return offered, answered
}
