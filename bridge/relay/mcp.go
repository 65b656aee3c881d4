package relay

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"mcp-sandbox/bridge/jsonrpc"
)

// The methods that the relay must understand. "Legacy" is MCP up to 2025-11-25, and "modern" is what came after.
const (
	methodCall      = "tools/call"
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
