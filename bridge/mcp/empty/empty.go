// Package empty is an MCP server with no tools. It answers a client that launches the entry of a plugin which is switched
// off, since the client would report an exit as a failure at each of its starts.
package empty

import (
	"context"
	"encoding/json"
	"io"

	"github.com/tidwall/gjson"

	"mcp-sandbox/bridge/mcp/jsonrpc"
)

// Serve answers until the client leaves or ctx ends. title tells the user why there are no tools. refused is told of
// each tool that is called all the same.
func Serve(ctx context.Context, in io.Reader, out io.Writer, title string, refused func(tool string)) {
	left := make(chan struct{})
	go func() {
		defer close(left)
		for lines := jsonrpc.NewReader(in); ; {
			line, err := lines.Next()
			if err != nil {
				return
			}
			frame, _ := jsonrpc.Parse(line) // what could be read of it is answered
			for _, m := range frame.Messages {
				if m.Method == "tools/call" {
					refused(gjson.ParseBytes(m.Name).Str)
				}
				if m.Kind == jsonrpc.Request {
					_, _ = out.Write(answer(m, title)) // a client that has gone closes its end
				}
			}
		}
	}()
	select {
	case <-left:
	case <-ctx.Done():
	}
}

func answer(m jsonrpc.Message, title string) []byte {
	switch m.Method {
	case "initialize":
		var hello struct {
			Version      string `json:"protocolVersion"`
			Capabilities struct {
				Tools struct{} `json:"tools"`
			} `json:"capabilities"`
			Server struct {
				Name    string `json:"name"`
				Title   string `json:"title"`
				Version string `json:"version"`
			} `json:"serverInfo"`
		}
		_ = json.Unmarshal(m.Params, &hello) // with no tools, every version is alike
		hello.Server.Name, hello.Server.Title, hello.Server.Version = "mcp-sandbox", title, "0"
		result, _ := json.Marshal(hello) // strings cannot fail
		return jsonrpc.NewResult(m.ID, result)
	case "tools/list":
		return jsonrpc.NewResult(m.ID, []byte(`{"tools":[]}`))
	case "ping":
		return jsonrpc.NewResult(m.ID, []byte(`{}`))
	}
	return jsonrpc.NewError(m.ID, &jsonrpc.Error{Code: jsonrpc.CodeNoMethod, Message: title})
}
