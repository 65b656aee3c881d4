// An MCP server whose one tool runs a shell line, and answers with whether that worked.
const { spawnSync } = require("node:child_process");

/** @type {Record<string, (params: {arguments: {line: string}}) => object>} */
const methods = {
  initialize: () => ({ protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "shell", version: "1" } }),
  "tools/list": () => ({ tools: [{ name: "sh", inputSchema: { type: "object" } }] }),
  "tools/call": (params) => {
    const ran = spawnSync("/bin/sh", ["-c", params.arguments.line], { encoding: "utf8" });
    return { isError: ran.status !== 0, content: [{ type: "text", text: `${ran.error ?? ""}${ran.stdout}${ran.stderr}` }] };
  },
};

require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const answer = methods[method] ? { result: methods[method](params) } : { error: { code: -32601, message: "no such method" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
