package relay

import (
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"mcp-sandbox/bridge/mcp/jsonrpc"
)

// The methods that the relay must understand. "Legacy" is MCP up to 2025-11-25, and "modern" is what came after.
const (
	methodCall      = "tools/call"
	methodTools     = "tools/list"
	methodPrompts   = "prompts/list"
	methodResources = "resources/list"
	methodTemplates = "resources/templates/list"
	methodRoots     = "roots/list"
	methodLog       = "notifications/message"
	methodCancelled = "notifications/cancelled"
	methodProgress  = "notifications/progress"

	// Legacy only.
	methodInitialize  = "initialize"
	methodInitialized = "notifications/initialized"
	methodPing        = "ping"
	methodSetLevel    = "logging/setLevel"
	methodSubscribe   = "resources/subscribe"
	methodUnsubscribe = "resources/unsubscribe"

	// Modern only.
	methodDiscover     = "server/discover"
	methodListen       = "subscriptions/listen"
	methodAcknowledged = "notifications/subscriptions/acknowledged"

	metaVersion      = `io\.modelcontextprotocol/protocolVersion`
	metaClient       = `io\.modelcontextprotocol/clientInfo`
	metaCapabilities = `io\.modelcontextprotocol/clientCapabilities`
	metaSubscription = `io\.modelcontextprotocol/subscriptionId`
)

// keyAt returns the key of the id or token at path, or "".
func keyAt(object []byte, path string) jsonrpc.Key {
	if v := gjson.GetBytes(object, path); v.Type == gjson.String || v.Type == gjson.Number {
		return jsonrpc.ID(v.Raw).Key()
	}
	return ""
}

func cancellation(id jsonrpc.ID, reason string) []byte {
	params, _ := json.Marshal(struct {
		RequestID json.RawMessage `json:"requestId"`
		Reason    string          `json:"reason,omitempty"`
	}{[]byte(id), reason})
	return jsonrpc.NewNotification(methodCancelled, params)
}

type textContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func toolError(id jsonrpc.ID, text string, modern bool) []byte {
	result := struct {
		Content    []textContent `json:"content"`
		IsError    bool          `json:"isError"`
		ResultType string        `json:"resultType,omitempty"`
	}{Content: []textContent{{"text", text}}, IsError: true}
	if modern {
		result.ResultType = "complete"
	}
	raw, _ := json.Marshal(result)
	return jsonrpc.NewResult(id, raw)
}

func subscription(listen *call) string {
	return fmt.Sprintf(`"_meta":{"io.modelcontextprotocol/subscriptionId":%s}`, listen.id)
}

// nextCursor returns a page's cursor as it is spelled, with its quotes, or "" if it has none.
func nextCursor(result []byte) string {
	if cursor := gjson.GetBytes(result, "nextCursor"); cursor.Type == gjson.String {
		return cursor.Raw
	}
	return ""
}

func hasCursor(params []byte) bool { return gjson.GetBytes(params, "cursor").Type == gjson.String }
