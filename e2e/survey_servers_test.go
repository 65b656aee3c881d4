//go:build linux && survey

package e2e

import "github.com/modelcontextprotocol/go-sdk/mcp"

const (
	madeUpKey = "made-up-0123456789abcdef"
	jamSource = "export function boil(fruit: string) { return fruit }\nexport const jam = boil('PROOF')\n"
	jamAPI    = `{"openapi":"3.0.0","info":{"title":"Jams","version":"1"},"paths":{"/jams":{"get":{"operationId":"listJams","responses":{"200":{"description":"d",` +
		`"content":{"application/json":{"schema":{"type":"object","properties":{"name":{"type":"string"}}}}}}}}}}}`
)

// withFiles returns a scene that writes pairs of a name and a text into the home.
func withFiles(pairs ...string) func(*trial) {
	return func(c *trial) {
		for i := 0; i < len(pairs); i += 2 {
			c.home.Write(c.fill(pairs[i]), c.fill(pairs[i+1]))
		}
	}
}

// withPackages is withFiles in a project that has packages installed.
func withPackages(packages []string, pairs ...string) func(*trial) {
	return func(c *trial) {
		withFiles(pairs...)(c)
		c.inProject(append([]string{"npm", "install", "--save-dev"}, packages...)...)
	}
}

var languageServer = []string{"typescript@5", "typescript-language-server@4"}

// The samples are fixed: no server in them may be exchanged for one that fares better.
func firstSample() []surveyed {
	type m = map[string]string
	type r = realServer
	return []surveyed{
		{realServer: r{
			name: "shadcn", spec: "shadcn@4.23.1", args: []string{"mcp"}, tool: "search_items_in_registries", input: `{"registries":["@jams"],"query":"quince"}`,
			vendor: m{"ui.recipes.test/r/registry.json": `{"name":"jams","homepage":"https://a.test","items":[{"name":"PROOF","type":"registry:ui"}]}`},
			before: withFiles("$PROJECT/tsconfig.json", `{"compilerOptions":{"baseUrl":".","paths":{"@/*":["./src/*"]}}}`, "$PROJECT/components.json",
				`{"style":"new-york","rsc":false,"tsx":true,"tailwind":{"config":"","css":"a.css","baseColor":"neutral","cssVariables":true},`+
					`"aliases":{"components":"@/components","utils":"@/utils"},"registries":{"@jams":"https://ui.recipes.test/r/{name}.json"}}`),
		}},
		{realServer: r{
			name: "panda", spec: "@pandacss/mcp@1.12.1", tool: "get_tokens", input: `{"category":"colors"}`,
			before: withFiles("$PROJECT/panda.config.mjs", `export default {include: [], theme: {extend: {tokens: {colors: {"PROOF": {value: "#fc0"}}}}}}`),
		}},
		{realServer: r{
			name: "cclsp", spec: "cclsp@0.7.0", env: m{"CCLSP_CONFIG_PATH": "$PROJECT/cclsp.json"},
			tool: "find_references", input: `{"file_path":"$PROJECT/jam.ts","symbol_name":"boil"}`, want: "jam.ts:2",
			before: withPackages(languageServer, "$PROJECT/jam.ts", jamSource,
				"$PROJECT/cclsp.json", `{"servers":[{"extensions":["ts"],"command":["npx","--","typescript-language-server","--stdio"],"rootDir":"."}]}`),
		}},
		{desktop: true, chatty: true, realServer: r{
			name: "files", spec: "@agent-infra/mcp-server-filesystem@1.2.29", args: []string{"--allowed-directories", "$HOME/notes"},
			before: makeNotes, tool: "read_file", input: `{"path":"$HOME/notes/jam.txt"}`,
		}},
		{desktop: true, realServer: r{
			name: "obsidian", spec: "mcp-obsidian@1.0.0", args: []string{"$HOME/vault"},
			before: withFiles("vault/jam.md", "PROOF"), tool: "read_notes", input: `{"paths":["jam.md"]}`,
		}},
		{desktop: true, realServer: r{
			name: "memory-bank", spec: "@allpepper/memory-bank-mcp@0.2.2", env: m{"MEMORY_BANK_ROOT": "$HOME/bank"},
			before: withFiles("bank/shop/jam.md", "PROOF"), tool: "memory_bank_read", input: `{"projectName":"shop","fileName":"jam.md"}`,
		}},
		{realServer: r{
			name: "mongodb", spec: "mongodb-mcp-server@3.0.4", args: []string{"--readOnly"}, before: startMongo,
			tool: "find", input: `{"connectionId":"preconfigured","database":"local","collection":"startup_log"}`,
		}},
		{realServer: r{
			name: "dbhub", spec: "@bytebase/dbhub@1.4.0", args: []string{"--transport", "stdio", "--dsn"}, before: startPostgres,
			tool: "execute_sql", input: `{"sql":"select name from jams"}`,
		}},
		{realServer: r{name: "mysql", spec: "@benborla29/mcp-server-mysql@2.0.9", before: startMySQL, tool: "mysql_query", input: `{"sql":"select name from jams"}`}},
		{desktop: true, realServer: r{
			name: "openapi", spec: "@ivotoby/openapi-mcp-server@1.16.1",
			env:    m{"API_BASE_URL": "https://api.recipes.test", "OPENAPI_SPEC_PATH": "$HOME/specs/jams.json", "API_HEADERS": "X-API-Key:" + madeUpKey},
			before: withFiles("specs/jams.json", jamAPI), vendor: m{"api.recipes.test/jams": `{"name":"PROOF"}`}, tool: "lst-jams", input: `{}`,
		}},
		{desktop: true, realServer: r{
			name: "searxng", spec: "mcp-searxng@2.4.0", tool: "searxng_web_search", input: `{"query":"jam"}`,
			before: func(c *trial) {
				c.env["SEARXNG_URL"] = c.serveLocally(`{"results":[{"title":"PROOF","url":"https://a.test/","content":"c","score":1}]}`)
			},
		}},
		{desktop: true, realServer: r{
			name: "slack", spec: "slack-mcp-server@1.3.0", args: []string{"--transport", "stdio"}, env: m{"SLACK_MCP_XOXP_TOKEN": "xoxp-" + madeUpKey},
			tool: "conversations_history", input: `{"channel_id":"C01"}`,
			vendor: m{
				"slack.com/api/auth.test": `{"ok":true,"url":"https://recipes.slack.com/","team":"recipes","team_id":"T01","user":"zoe","user_id":"U01"}`,
				"recipes.slack.com/api/": `{"ok":true,"members":[{"id":"U01","name":"zoe"}],"channels":[{"id":"C01","name":"jam"}],` +
					`"messages":[{"type":"message","user":"U01","text":"PROOF","ts":"1700000000.000100"}]}`,
			},
		}},
		{realServer: r{
			name: "currents", spec: "@currents/mcp@2.1.1", env: m{"CURRENTS_API_KEY": madeUpKey}, tool: "currents-get-projects", input: `{}`,
			vendor: m{"api.currents.dev/v1/projects": `{"status":"OK","has_more":false,"data":[{"name":"PROOF"}]}`},
		}},
		{realServer: r{
			name: "backlog", spec: "backlog-mcp-server@0.20.4", env: m{"BACKLOG_DOMAIN": "recipes.backlog.com", "BACKLOG_API_KEY": madeUpKey},
			vendor: m{"recipes.backlog.com/api/v2/projects": `[{"id":1,"name":"PROOF"}]`}, tool: "get_project_list", input: `{}`,
		}},
		{desktop: true, chatty: true, realServer: r{
			name: "code-runner", spec: "mcp-server-code-runner@0.1.8", tool: "run-code", input: `{"languageId":"python","code":"print(6 * 7)"}`, want: "42",
			before: linkPython,
		}},
		{desktop: true, needs: oneYes, realServer: r{
			name: "pdf-reader", spec: "@sylphx/pdf-reader-mcp@2.4.0", before: withFiles("Documents/recipes/jam.pdf", jamPDF),
			tool: "read_pdf", input: `{"sources":[{"path":"$HOME/Documents/recipes/jam.pdf"}],"include_full_text":true}`,
		}},
		{makes: "backlog/tasks/*", needs: "--project --path $PROJECT/.git", realServer: r{
			name: "backlog-md", spec: "backlog.md@1.52.0", args: []string{"mcp", "start"}, tool: "task_create", input: `{"title":"PROOF"}`,
			before: func(c *trial) { c.inProject("npx", "-y", c.spec, "init", "shop", "--defaults") },
		}},
		{desktop: true, realServer: r{
			name: "calendar", spec: "@cocal/google-calendar-mcp@2.6.3", env: m{"GOOGLE_OAUTH_CREDENTIALS": "$HOME/keys/gcp-oauth.keys.json"},
			before: withFiles("keys/gcp-oauth.keys.json", `{"installed":{"client_id":"id","client_secret":"made-up","redirect_uris":["http://localhost"]}}`,
				".config/google-calendar-mcp/tokens.json", `{"normal":{"access_token":"stale","refresh_token":"r","expiry_date":1}}`),
			vendor: m{
				"oauth2.googleapis.com/token":                          `{"access_token":"fresh","expires_in":3600,"token_type":"Bearer"}`,
				"www.googleapis.com/calendar/v3/users/me/calendarList": `{"items":[{"id":"1","summary":"PROOF","accessRole":"owner"}]}`,
			},
			tool: "list-calendars", input: `{}`,
		}},
		{desktop: true, moves: true, needs: "--host localhost:16443 --path $HOME/.kube/config:ro", realServer: r{
			name: "kubernetes", spec: "mcp-server-kubernetes@4.1.7", before: playCluster, tool: "kubectl_get", input: `{"resourceType":"pods","namespace":"default"}`,
		}},
		{meanwhile: annotate, needs: "--listen 4747", realServer: r{
			name: "agentation", spec: "agentation-mcp@1.3.2", args: []string{"server"}, tool: "agentation_get_all_pending", input: `{}`,
		}},
	}
}

// jamPDF has no table of its objects, which readers rebuild.
const jamPDF = `%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 300 100]/Contents 4 0 R/Resources<</Font<</F <</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 47>> stream
BT /F 12 Tf 20 50 Td (PROOF) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
`

func secondSample() []surveyed {
	type m = map[string]string
	type r = realServer
	return []surveyed{
		{desktop: true, realServer: r{
			name: "n8n", spec: "n8n-mcp@2.87.0", env: m{"MCP_MODE": "stdio", "LOG_LEVEL": "error", "DISABLE_CONSOLE_OUTPUT": "true"},
			tool: "search_nodes", input: `{"query":"slack"}`, want: "nodes-base.slack",
		}},
		{desktop: true, realServer: r{
			name: "supergateway", spec: "supergateway@4.0.0", args: []string{"--streamableHttp", remoteURL}, remote: "mcp.recipes.test", tool: "recipe", input: `{}`,
		}},
		{desktop: true, realServer: r{
			name: "composio", spec: "@composio/mcp@1.0.9", args: []string{"start", "--url", remoteURL}, tool: "recipe", input: `{}`,
			before: func(c *trial) {
				c.home.PlayVendor(recipeServer(&mcp.StreamableHTTPOptions{Stateless: true}), "mcp.recipes.test")
			},
		}},
		{realServer: r{name: "mastra", spec: "@mastra/mcp-docs-server@1.2.27", tool: "mastraDocs", input: `{"paths":["docs/agents/overview"]}`, want: "new Agent"}},
		{realServer: r{
			name: "datadog", spec: "@winor30/mcp-server-datadog@1.8.0", env: m{"DATADOG_API_KEY": madeUpKey, "DATADOG_APP_KEY": madeUpKey + "2"},
			vendor: m{"api.datadoghq.com/api/v1/monitor": `[{"id":1,"name":"PROOF","type":"metric alert","query":"q"}]`}, tool: "get_monitors", input: `{}`,
		}},
		{desktop: true, realServer: r{
			name: "apify", spec: "@apify/actors-mcp-server@0.16.0", args: []string{"--tools", "storage"}, env: m{"APIFY_TOKEN": madeUpKey},
			vendor: m{"api.apify.com/v2/": `{"data":{"id":"1","total":1,"items":[{"id":"1","name":"PROOF"}]}}`}, tool: "get-dataset-list", input: `{}`,
		}},
		{realServer: r{
			name: "lark", spec: "@larksuiteoapi/lark-mcp@0.5.1", args: []string{"mcp", "-a", "cli_recipes", "-s", madeUpKey}, tool: "im_v1_chat_list", input: `{}`,
			vendor: m{"open.feishu.cn/open-apis/": `{"code":0,"tenant_access_token":"t","expire":7200,"data":{"items":[{"name":"PROOF"}]}}`},
		}},
		{realServer: r{
			name: "lsmcp", spec: "@mizchi/lsmcp@0.10.0", args: []string{"-p", "typescript"},
			before: withPackages(languageServer, "$PROJECT/jam.ts", jamSource, "$PROJECT/tsconfig.json", "{}"),
			tool:   "lsp_find_references", input: `{"root":"$PROJECT","relativePath":"jam.ts","line":1,"symbolName":"boil"}`,
		}},
		{desktop: true, realServer: r{
			name: "creem", spec: "creem@1.13.0", args: []string{"start", "--api-key", madeUpKey}, tool: "products-search", input: `{"request":{}}`,
			vendor: m{"api.creem.io/v1/products/search": `{"items":[{"id":"1","mode":"test","object":"product","name":"PROOF","description":"d","price":1,"currency":"EUR",` +
				`"billing_type":"onetime","billing_period":"once","status":"active","tax_mode":"inclusive","tax_category":"saas",` +
				`"created_at":"2026-01-01T00:00:00Z","updated_at":"2026-01-01T00:00:00Z"}],` +
				`"pagination":{"total_records":1,"total_pages":1,"current_page":1,"next_page":null,"prev_page":null}}`},
		}},
		{realServer: r{
			name: "modular", spec: "@kimuson/modular-mcp@0.0.5", args: []string{"modular-mcp.json"}, remote: "mcp.recipes.test",
			before: withFiles("$PROJECT/modular-mcp.json", `{"mcpServers":{"jams":{"description":"Recipes","type":"http","url":"`+remoteURL+`"}}}`),
			tool:   "call-modular-tool", input: `{"group":"jams","name":"recipe","args":{}}`,
		}},
		{chatty: true, makes: "gen/*", needs: oneYes, realServer: r{
			name: "kubb", spec: "kubb@5.2.0", args: []string{"mcp"}, tool: "generate", input: `{}`,
			before: withPackages([]string{"kubb@5.2.0"}, "$PROJECT/jams.json", jamAPI, "$PROJECT/kubb.config.js",
				kubbConfig),
		}},
		{makes: "testsprite_tests", needs: oneYes, realServer: r{
			name: "testsprite", spec: "@testsprite/testsprite-mcp@0.0.45", env: m{"API_KEY": madeUpKey},
			tool: "testsprite_generate_code_summary", input: `{"projectRootPath":"$PROJECT"}`, want: "testsprite_tests/tmp",
		}},
		{makes: ".claude-flow/tasks/*", needs: oneYes, realServer: r{
			name: "claude-flow", spec: "@claude-flow/cli@3.42.5", args: []string{"mcp", "start"}, tool: "task_create", input: `{"type":"feature","description":"PROOF"}`,
		}},
		{makes: "jam.txt", needs: oneYes, realServer: r{
			name: "morph", spec: "@morphllm/morphmcp@0.8.213", env: m{"MORPH_API_KEY": "sk-" + madeUpKey}, before: withFiles("$PROJECT/jam.txt", "sugar\n"),
			vendor: m{"api.morphllm.com/v1/chat/completions": `data: {"choices":[{"delta":{"content":"PROOF"},"finish_reason":"stop"}]}` + "\n\n"},
			tool:   "edit_file", input: `{"path":"$PROJECT/jam.txt","code_edit":"honey","instruction":"Use honey."}`,
		}},
		{needs: "--path $HOME/.config/gcloud", realServer: r{
			name: "cloud-run", spec: "@google-cloud/cloud-run-mcp@1.10.0", env: m{"METADATA_SERVER_DETECTION": "none"}, before: playGoogleCloud, tool: "list_projects", input: `{}`,
		}},
		{needs: "--path $HOME/.sf --path $HOME/.sfdx", realServer: r{
			name: "salesforce", spec: "@salesforce/mcp@0.30.15", args: []string{"--orgs", "DEFAULT_TARGET_ORG", "--toolsets", "data", "--no-telemetry"},
			before: signInToSalesforce, vendor: m{
				"recipes.my.salesforce.com/services/data": `[{"version":"62.0"}]`, "recipes.my.salesforce.com/services/data/": `{"totalSize":1,"done":true,"records":[{"Name":"PROOF"}]}`,
			},
			tool: "run_soql_query", input: `{"query":"select Name from Account","usernameOrAlias":"zoe@recipes.test","directory":"$PROJECT"}`,
		}},
		{waits: true, needs: "--sign-in --host sso.dynatrace.com", realServer: r{
			name: "dynatrace", spec: "@dynatrace-oss/dynatrace-mcp-server@2.1.2", env: m{"DT_ENVIRONMENT": "https://recipes.apps.dynatrace.com", "DT_MCP_DISABLE_TELEMETRY": "true"},
			before: playConsentingBrowser, vendor: m{
				"sso.dynatrace.com/sso/oauth2/token":              `{"access_token":"t","token_type":"Bearer","expires_in":3600}`,
				"recipes.apps.dynatrace.com/platform/management/": `{"environmentId":"PROOF","createTime":"2026-01-01T00:00:00Z","state":"ACTIVE","type":"CUSTOMER"}`,
			},
			tool: "get_environment_info", input: `{}`,
		}},
		{meanwhile: grabElement, needs: "--listen 4723", realServer: r{
			name: "react-grab", spec: "@react-grab/mcp@0.1.37", args: []string{"--stdio"}, tool: "get_element_context", input: `{}`,
		}},
		{meanwhile: connectExtension, needs: "--listen 9009", realServer: r{name: "browsermcp", spec: "@browsermcp/mcp@0.1.3", tool: "browser_snapshot", input: `{}`}},
		{moves: true, needs: "--path $HOME/.azure --path $HOME/.local/bin/az:ro", realServer: r{
			// Its variables keep it from trying a cloud's metadata address.
			name: "azure", spec: "@azure/mcp@2.0.5", args: []string{"server", "start"}, tool: "subscription_list", input: `{}`,
			env: m{"AZURE_TOKEN_CREDENTIALS": "AzureCliCredential", "AZURE_MCP_COLLECT_TELEMETRY": "false", "APPLICATIONINSIGHTS_STATSBEAT_DISABLED": "true"}, before: signInToAzure,
			vendor: m{"management.azure.com/": `{"value":[{"id":"/subscriptions/00000000-0000-0000-0000-000000000001","subscriptionId":"00000000-0000-0000-0000-000000000001","displayName":"PROOF","state":"Enabled"}]}`},
		}},
	}
}

const kubbConfig = `import {defineConfig} from "kubb"
const notes = {name: "notes", hooks: {"kubb:plugin:setup": ctx => ctx.injectFile({baseName: "a.txt", path: "$PROJECT/gen/a.txt", sources: [{kind: "Source", nodes: [{kind: "Text", value: "PROOF"}]}]})}}
export default defineConfig({input: "./jams.json", output: {path: "./gen"}, plugins: [notes]})`

// browserServers start a browser of their own, each by another library.
func browserServers() []surveyed {
	type m = map[string]string
	type r = realServer
	page := m{"recipes.test/": `<html><head><title>PROOF</title></head><body><article><h1>PROOF</h1><img src="PROOF.png"></article></body></html>`}
	return []surveyed{
		{desktop: true, realServer: r{
			name: "accesslint", spec: "@accesslint/mcp@0.11.1", tool: "audit_html", input: `{"html":"<img src='PROOF.png'>"}`,
		}},
		{desktop: true, needs: oneYes, realServer: r{
			name: "lighthouse", spec: "lighthouse-mcp@0.1.17", tool: "run_audit", want: `"seo"`,
			before: func(c *trial) {
				c.input = `{"url":"` + c.serveLocally("<html><title>Jam</title><p>Jam") + `","categories":["seo"]}`
			},
		}},
		{desktop: true, realServer: r{
			name: "puppeteer", spec: "@modelcontextprotocol/server-puppeteer@2025.5.12", vendor: page, before: downloadedBy("puppeteer", "executablePath()"),
			tool: "puppeteer_navigate", input: `{"url":"http://recipes.test/"}`, want: "Navigated to",
		}},
		{desktop: true, realServer: r{
			name: "fetcher", spec: "fetcher-mcp@0.3.9", vendor: page, before: downloadedBy("playwright", "chromium.executablePath()"), tool: "fetch_url", input: `{"url":"http://recipes.test/"}`,
		}},
		{desktop: true, realServer: r{
			name: "executeautomation", spec: "@executeautomation/playwright-mcp-server@1.0.12", vendor: page, before: downloadedBy("playwright", "chromium.executablePath()"),
			tool: "playwright_navigate", input: `{"url":"http://recipes.test/"}`, want: "Navigated to",
		}},
	}
}
