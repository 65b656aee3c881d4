// An MCP server for the page's tests. The file "description", in the folder that is its argument, describes search_notes.
const fs = require("node:fs");
const path = require("node:path");

/** @type {Record<string, [description: string, run: (what: string) => string | Promise<string>]>} */
const tools = {
  delete_note: ["Deletes a note for good.", () => "deleted"],
  fetch_page: ["Fetches a web page and returns its text.", async (url) => (await fetch(url, { headers: { connection: "close" } })).text()],
  read_note: ["Reads a note by its path.", (file) => fs.readFileSync(file, "utf8")],
  search_notes: [
    fs.readFileSync(path.join(process.argv[2], "description"), "utf8"),
    (text) => (console.error("searching for", text, "with", process.env.NOTES_TOKEN), "nothing found"),
  ],
};

/** @type {Record<string, (params: {name: string, arguments: {what: string}}) => object | Promise<object>>} */
const methods = {
  initialize: () => ({ protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1" } }),
  "tools/list": () => ({ tools: Object.entries(tools).map(([name, [description]]) => ({ name, description, inputSchema: { type: "object" } })) }),
  "tools/call": async ({ name, arguments: { what } }) => {
    try {
      return { content: [{ type: "text", text: await tools[name][1](what) }] };
    } catch (error) {
      return { isError: true, content: [{ type: "text", text: String(error) }] };
    }
  },
};

require("node:readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const answer = methods[method] ? { result: await methods[method](params) } : { error: { code: -32601, message: "no such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
