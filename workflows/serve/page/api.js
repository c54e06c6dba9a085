// The server's API. The key is kept for this tab only.
import { parse } from "./json.js";

export const key = {
  get: () => sessionStorage.getItem("tenon.key"),
  set: (value) => sessionStorage.setItem("tenon.key", value),
  forget: () => sessionStorage.clear(),
};

const failure = (fields) => Object.assign(new Error(fields.error), fields);

// A body is a plain object, or the FormData of an upload.
async function send(path, body, { signal, idempotencyKey, method = body ? "POST" : "GET" } = {}) {
  const secret = key.get();
  const headers = secret ? { Authorization: `Bearer ${secret}` } : {};
  if (idempotencyKey) headers["Idempotency-Key"] = idempotencyKey;
  const isJson = body && !(body instanceof FormData);
  if (isJson) headers["Content-Type"] = "application/json";
  const request = { method, headers, signal, body: isJson ? JSON.stringify(body) : body };
  const response = await fetch(`v1/${path}`, request).catch((error) => {
    throw signal?.aborted ? error : failure({ word: "offline" });
  });
  if (response.ok) return response;
  if (response.status === 401) {
    if (secret === key.get()) dispatchEvent(new Event("signedout")); // Not for a key that has been replaced meanwhile.
    throw failure({ word: "not_signed_in", status: 401 });
  }
  const said = await response
    .text()
    .then(parse)
    .catch(() => ({ error: `HTTP ${response.status}` }));
  throw failure({ ...said, status: response.status });
}

export const call = async (path, body, options) => parse((await (await send(path, body, options)).text()) || "null");
export const blob = async (path) => (await send(path)).blob();
export const page = async (path) => (await send(path)).text();

// Yields each event up to `done`, and throws an `error` event.
export async function* events(path, body, signal, idempotencyKey) {
  const reader = (await send(path, body, { signal, idempotencyKey })).body
    .pipeThrough(new TextDecoderStream())
    .getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw failure({ word: "cut" });
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data: "))) {
      const event = parse(line.slice(6));
      if (event.type === "error") throw failure(event);
      yield event;
      if (event.type === "done") return;
    }
  }
}
