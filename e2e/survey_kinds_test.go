//go:build linux && survey

package e2e

// thirdSample was chosen for its many kinds of work on the user's machine, and not by downloads.
func thirdSample() []surveyed {
	type m = map[string]string
	type r = realServer
	source := withFiles("$PROJECT/jam.ts", jamSource)
	return []surveyed{
		{desktop: true, realServer: r{
			name: "vault", spec: "obsidian-mcp@2.0.1", args: []string{"$HOME/vault"}, before: withFiles("vault/jam.md", "PROOF", "vault/.obsidian/app.json", "{}"),
			tool: "obsidian_read_note", input: `{"vault":"vault","path":"jam.md"}`,
		}},
		{moves: true, realServer: r{name: "ripgrep", spec: "mcp-ripgrep@0.4.0", before: source, tool: "search", input: `{"pattern":"boil","path":"$PROJECT"}`}},
		{realServer: r{
			name: "octocode", spec: "octocode-mcp@19.1.0", before: source,
			tool: "localGetFileContent", input: `{"queries":[{"path":"$PROJECT/jam.ts","fullContent":true}]}`,
		}},
		{
			stores: toolCall{"split_tasks", `{"updateMode":"append","tasksRaw":"[{\"name\":\"PROOF\",\"description\":\"boil the fruit well\",\"implementationGuide\":\"boil\"}]"}`},
			realServer: r{
				name: "shrimp", spec: "mcp-shrimp-task-manager@1.0.21", env: m{"DATA_DIR": "$HOME/shrimp", "TEMPLATES_USE": "en", "ENABLE_GUI": "false"},
				tool: "list_tasks", input: `{"status":"all"}`,
			},
		},
		{desktop: true, stores: toolCall{"create_entities", `{"entities":[{"name":"PROOF","entityType":"jam","observations":["sweet"]}]}`}, realServer: r{
			name: "libsql", spec: "mcp-memory-libsql@0.0.17", env: m{"LIBSQL_URL": "file:$HOME/data/memory.db"}, before: withFiles("data/README", ""),
			tool: "read_graph", input: `{}`,
		}},
		{desktop: true, realServer: r{
			name: "echarts", spec: "mcp-echarts@0.7.1", tool: "generate_bar_chart", input: `{"data":[{"category":"PROOF","value":3}],"outputType":"svg"}`,
		}},
		{realServer: r{name: "shopify", spec: "@shopify/dev-mcp@1.16.0", tool: "learn_shopify_api", input: `{"api":"admin"}`, want: "GraphQL"}},
		{realServer: r{name: "primeng", spec: "@primeng/mcp@22.1.1", tool: "search", input: `{"query":"datepicker"}`, want: "10 results"}},
		{realServer: r{name: "openzeppelin", spec: "@openzeppelin/contracts-mcp@0.7.1", tool: "solidity-erc20", input: `{"name":"PROOF","symbol":"JAM"}`}},
		{realServer: r{
			name: "graphql", spec: "mcp-graphql@2.0.4", tool: "query-graphql", input: `{"query":"{jams{name}}"}`,
			before: func(c *trial) {
				c.env["ENDPOINT"] = c.serveLocally(`{"data":{"jams":[{"name":"PROOF"}]}}`) + "/graphql"
			},
		}},
		{desktop: true, realServer: r{
			name: "graphql-schema", spec: "mcp-graphql-schema@0.0.2", args: []string{"$HOME/specs/shop.graphqls"},
			before: withFiles("specs/shop.graphqls", "type Query { quinces: String }"), tool: "list-query-fields", input: `{}`, want: "quinces",
		}},
		{chatty: true, realServer: r{name: "commands", spec: "@agent-infra/mcp-server-commands@1.2.18", tool: "run_command", input: `{"command":"git log"}`, want: "opening"}},
		{realServer: r{name: "just-bash", spec: "just-bash-mcp@3.1.0", tool: "bash_exec", input: `{"command":"echo PROOF"}`}},
		{desktop: true, realServer: r{
			name: "ms365", spec: "@softeria/ms-365-mcp-server@0.155.0", env: m{"MS365_MCP_OAUTH_TOKEN": madeUpKey},
			vendor: m{"graph.microsoft.com/v1.0/": `{"value":[{"id":"1","subject":"PROOF"}]}`}, tool: "list-mail-messages", input: `{}`,
		}},
		{desktop: true, needs: oneYes, realServer: r{
			name: "fast-files", spec: "fast-filesystem-mcp@3.5.2", before: withFiles("Documents/jam.txt", "PROOF"),
			tool: "fast_read_file", input: `{"path":"$HOME/Documents/jam.txt"}`,
		}},
		{needs: oneYes, realServer: r{
			name: "ohno", spec: "@stevestomp/ohno-mcp@0.20.0", tool: "get_tasks", input: `{}`,
			before: func(c *trial) {
				c.inProject("npx", "-y", "-p", "@stevestomp/ohno-cli@0.20.0", "-c", "ohno init && ohno create "+compatProof)
			},
		}},
		{stores: toolCall{"ctx_index", `{"content":"# Jam\nboil the PROOF","source":"jams"}`}, needs: "--path $HOME/.claude/context-mode", realServer: r{
			name: "context-mode", spec: "context-mode@1.0.169", tool: "ctx_search", input: `{"queries":["boil"]}`,
		}},
		{needs: "--path $HOME/.claude/projects:ro", realServer: r{
			name: "historian", spec: "claude-historian-mcp@1.0.3", tool: "search_conversations", input: `{"query":"typescript error boil"}`,
			before: withFiles(".claude/projects/-shop/"+conversation+".jsonl",
				`{"uuid":"1","sessionId":"`+conversation+`","type":"assistant","timestamp":"2026-12-30T10:00:00Z","cwd":"$PROJECT","message":{"role":"assistant","content":[{"type":"text",`+
					`"text":"To fix the typescript error in the boil function, implement the PROOF solution and change the config so that the build passes again."}]}}`+"\n"),
		}},
		{desktop: true, needs: "--host localhost:11434", realServer: r{name: "ollama", spec: "ollama-mcp@2.1.0", before: playOllama, tool: "ollama_list", input: `{}`}},
		{desktop: true, meanwhile: openDiagram, needs: "--listen 3333", realServer: r{name: "drawio", spec: "drawio-mcp-server@2.3.0", tool: "get-shape-categories", input: `{}`}},
	}
}

const conversation = "5b1f0c1e-0000-4000-8000-000000000001"
