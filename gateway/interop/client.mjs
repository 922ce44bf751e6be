// Drives an official TypeScript client for the Go tests: one request a line on
// standard input, one answer a line on standard output.
// Usage: node client.mjs 1|2 URL, with the bearer token in TOKEN.
import { createInterface } from "node:readline";

const [major, url] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } =
  major === "1"
    ? {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      }
    : await import("@modelcontextprotocol/client");

const transport = new StreamableHTTPClientTransport(new URL(url), {
  requestInit: { headers: { Authorization: `Bearer ${process.env.TOKEN}` } },
});
const options = major === "1" ? {} : { versionNegotiation: { mode: "auto" } };
const client = new Client({ name: "interop", version: "1" }, options);
await client.connect(transport);
console.log(JSON.stringify({ version: transport.protocolVersion }));

for await (const line of createInterface({ input: process.stdin })) {
  const { method, params } = JSON.parse(line);
  const answer = await client[method](params).catch((error) => ({
    error: { code: error.code, message: error.message },
  }));
  console.log(JSON.stringify(answer));
}
await client.close();
